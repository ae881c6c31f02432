"""The fork server. It reads no request itself, so its memory holds nothing of any run.

For each connection it forks a supervisor, which forks process 1 of a new cell, which forks the script::

    client <- socket -> supervisor -> init -> script -> pipes -> client

The supervisor says "ready", and the client learns its process id from that. The client sends the request,
with the pipes. The supervisor answers with one line of JSON once no process of the run is left.
Anything more from the client, its death included, ends the run.
"""

from __future__ import annotations

import array
import json
import os
import select
import shutil
import signal
import socket
import sys
import tempfile
import traceback
from typing import Any, Callable

from . import cell, errors, kernels, linux, script, warmup

_PACKAGE_PARENT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_COLD = f"import sys; sys.path[0] = {_PACKAGE_PARENT!r}; from inside.script import run; sys.exit(run(%d, %r))"


def _say(descriptor: int, **message: Any) -> None:
    with open(descriptor, "wb", closefd=False) as file:
        file.write(json.dumps(message).encode() + b"\n")


def _fork(work: Callable[[], None], faults: int) -> int:
    """Does ``work`` in a child. A failure of ours in there is reported to ``faults``."""
    child = os.fork()
    if child == 0:
        try:
            work()
        except Exception:  # noqa: BLE001 (a child must never return into its parent's loop)
            _say(faults, fault=traceback.format_exc())
        finally:
            os._exit(0)
    return child


def _receive(connection: socket.socket) -> tuple[dict[str, Any], list[int]]:
    descriptors = array.array("i")
    data, extras, _, _ = connection.recvmsg(1 << 16, socket.CMSG_SPACE(4 * descriptors.itemsize))
    descriptors.frombytes(extras[0][2])
    while not data.endswith(b"\n"):
        more = connection.recv(1 << 20)
        if not more:
            raise EOFError("the client left")
        data += more
    return json.loads(data), list(descriptors)


def _script(request: dict[str, Any], pipes: list[int], status: int) -> None:
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    linux.die_with_parent()
    os.environ.update(request["variables"])
    os.environ["PYTHONPATH"] = os.pathsep.join(request["layers"])  # for a cold run, and for the script's children
    sys.path[1:1] = request["layers"]
    os.environ["HOME"] = work = os.path.join(os.environ["TMPDIR"], "work")
    os.makedirs(work, exist_ok=True)
    os.chdir(work)
    with open(errors.NAME, "w", encoding="utf-8") as file:
        file.write(request["script"])
    if request["compiles"]:
        cell.seed_inductor_cache()
    cell.confine(request)
    kernels.unpack(request["kernels"] or {})
    for pipe, target in zip(pipes, (1, 2, script.REPORT, script.EXPORT)):
        os.dup2(pipe, target)
        os.close(pipe)
    if request["cold"]:
        os.execv(sys.executable, [sys.executable, "-s", "-c", _COLD % (request["seed"], request["observing"])])
    os.close(status)
    code = 1
    try:
        code = script.run(request["seed"], request["observing"])
    finally:
        script.leave(code)


def _init(request: dict[str, Any], pipes: list[int], status: int) -> None:
    # The script is not process 1 itself, since signals would then pass it by.
    linux.die_with_parent()
    if request["isolated"]:
        cell.furnish()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # with no handler, no signal from the script reaches process 1
    child = _fork(lambda: _script(request, pipes, status), status)
    while True:
        ended, how = os.wait()
        if ended == child:
            break
    code = -os.WTERMSIG(how) if os.WIFSIGNALED(how) else os.WEXITSTATUS(how)
    if request["kernels"] is not None and not linux.has_children():
        _say(status, kernels=kernels.pack())
    _say(status, code=code, disk_full=request["isolated"] and cell.disk_is_full())


def _supervise(connection: socket.socket, listener: socket.socket) -> None:
    listener.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    connection.sendall(b"R")
    request, pipes = _receive(connection)
    if request["isolated"]:
        cell.enter(request)
    else:
        linux.adopt_orphans()
        os.environ["TMPDIR"] = tempfile.mkdtemp(dir=os.environ["TMPDIR"])
    status_reader, status = os.pipe()

    def init() -> None:
        connection.close()
        os.close(status_reader)
        _init(request, pipes, status)

    child = _fork(init, status)
    for descriptor in (status, *pipes):
        os.close(descriptor)
    heard, client = b"", connection.fileno()
    while b'{"code"' not in heard and client not in select.select([client, status_reader], [], [])[0]:
        more = os.read(status_reader, 1 << 16)
        if not more:
            break
        heard += more
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)  # returns only when the kernel has ended all else in the cell
    answer = {key: value for line in heard.split(b"\n")[:-1] for key, value in json.loads(line).items()}
    if not request["isolated"]:
        linux.end_descendants()
        shutil.rmtree(os.environ["TMPDIR"], ignore_errors=True)
    _say(client, **answer)


def main() -> None:
    listener = socket.socket(fileno=int(sys.argv[1]))
    listener.set_inheritable(False)
    backends = json.loads(sys.argv[2])  # null for a server that only starts new interpreters
    if backends is not None:
        if backends:
            cell.seed_inductor_cache()
        warmup.warm_up(backends)
    sys.stdout.flush()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        connection, _ = listener.accept()
        with connection:
            _fork(lambda: _supervise(connection, listener), connection.fileno())  # noqa: B023 (called at once)


if __name__ == "__main__":
    main()
