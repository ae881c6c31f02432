"""Starts one server and ends it when the sandbox's owner is gone. Unlike its neighbours, it runs on the host.

The owner holds a lock on the lease file. The kernel frees that however the owner dies, so a server
outlives the worker that started it, and never the sweep.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from typing import Any

from . import linux

_NOBODY = 65534


def _stage(sources: list[str], needs_proc: bool) -> dict[str, str]:
    """Shows root's private folders where an ordinary user can reach them, in a mount namespace of our own."""
    try:
        linux.unshare(linux.NEW_MOUNT)
    except PermissionError:
        return {}  # root in a container that withholds the right: folders that all can read still work
    linux.mount("none", "/", flags=linux.RECURSIVE | linux.PRIVATE)
    opened = {source: os.open(source, os.O_PATH) for source in sources}
    linux.mount("tmpfs", "/tmp", "tmpfs", options="mode=755")
    for index, descriptor in enumerate(opened.values()):
        linux.bind(descriptor, f"/tmp/{index}")
    if needs_proc:  # see ../procfs.py. No script sees this one
        os.mkdir("/tmp/proc")
        with contextlib.suppress(PermissionError):
            linux.mount("proc", "/tmp/proc", "proc", linux.NOSUID | linux.NODEV | linux.NOEXEC)
    return {source: f"/tmp/{index}" for index, source in enumerate(opened)}


def _become_server(plan: dict[str, Any], launcher: int) -> None:
    command = plan["command"]
    if plan["isolated"] and os.geteuid() == 0:
        # Under root, RLIMIT_NPROC is ignored, a fresh /proc fails, and kernel settings look writable.
        program = command[0]
        prefix = os.path.dirname(os.path.dirname(program))  # conda's build finds its libraries beside it
        bound = [path for option, path in zip(command, command[1:]) if option == "--ro-bind"]
        staged = _stage([prefix, *bound], plan["needs_proc"])
        command = [staged.get(prefix, prefix) + program[len(prefix) :]] + [
            staged.get(word, word) if option == "--ro-bind" else word for option, word in zip(command, command[1:])
        ]
        os.setgroups(plan["groups"])
        os.setgid(_NOBODY)
        os.setuid(_NOBODY)
    linux.die_with_parent()
    if os.getppid() == launcher:  # or it was killed before it could take us with it
        os.execve(command[0], command, plan["variables"])


def main() -> None:
    plan = json.loads(sys.argv[1])
    if os.fork():
        return  # Ray ends a worker's children with the worker
    os.setsid()
    os.umask(0o022)
    # Ray's workers block signals, and nohup ignores some. Scripts must not inherit either.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    os.write(plan["alive"], str(os.getpid()).encode())
    lease = os.open(plan["lease"], os.O_RDONLY)
    launch = [sys.executable, "-S", "-m", "inside.launcher", sys.argv[1], str(os.getpid())]
    linux.adopt_orphans()
    server = subprocess.Popen(launch, pass_fds=[plan["listener"]])
    os.close(plan["listener"])
    signal.signal(signal.SIGTERM, lambda *_: server.kill())
    abandoned = threading.Event()

    def outlast_the_owner() -> None:
        fcntl.flock(lease, fcntl.LOCK_SH)
        abandoned.set()
        server.kill()

    threading.Thread(target=outlast_the_owner, daemon=True).start()
    server.wait()
    linux.end_descendants()
    if abandoned.is_set():
        shutil.rmtree(os.path.dirname(plan["lease"]), ignore_errors=True)


if __name__ == "__main__":
    _become_server(json.loads(sys.argv[1]), int(sys.argv[2])) if sys.argv[2:] else main()
