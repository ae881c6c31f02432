"""Runs Shrink Ray on a script, with torchscrub's own oracle and warm sandbox as its test."""

import os
import socketserver
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from pipeline.reduction.oracle import SameBug

# Shrink Ray wants a program. This one hands the candidate to the oracle, and exits with its answer.
_TEST = """\
#!/bin/bash
exec 3<>/dev/tcp/127.0.0.1/{port}
realpath "$1" >&3
read -r code <&3
exit "${{code:-1}}"
"""
_OPTIONS = "--no-llm --no-history --assume-deterministic --ui basic --volume quiet --input-type arg --timeout 60"


@dataclass
class Progress:
    runs: int = 0  # in the sandbox. A candidate that is refused unrun, as most are for their syntax, costs nothing
    seconds: float = 0.0
    finished: bool = False
    script: str = ""
    bests: list[tuple[int, int]] = field(default_factory=list)  # runs so far and bytes, at each new best


def _judge(oracle: SameBug, path: Path, progress: Progress, lock: threading.Lock) -> bool:
    try:
        script = path.read_bytes().decode()
    except (OSError, UnicodeDecodeError):
        return False
    holds, runs = oracle.admits(script), 0
    for index in range(oracle.checks):
        if holds:
            answer = oracle.check(script, index)
            holds, runs = answer.holds, runs + answer.runs
    with lock:
        progress.runs += runs
        if holds and (not progress.script or len(script) < len(progress.script)):
            progress.script = script
            progress.bests.append((progress.runs, len(script.encode())))
    return holds


def shrink(
    program: Path, script: str, oracle: SameBug, cores: int, goal: int, max_runs: int, max_seconds: float
) -> Progress:
    """Until the script has ``goal`` bytes or fewer, the runs or the time are up, or Shrink Ray ends."""
    progress, lock = Progress(), threading.Lock()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            holds = _judge(oracle, Path(os.fsdecode(self.rfile.readline().strip())), progress, lock)
            with suppress(OSError):  # Shrink Ray ends the tests that it no longer needs
                self.wfile.write(b"0\n" if holds else b"1\n")

    with tempfile.TemporaryDirectory() as folder, socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        # For a name that ends in .py, Shrink Ray would download a tree-sitter grammar. It knows Python by its text.
        test, file = Path(folder, "test.sh"), Path(folder, "repro")
        test.write_text(_TEST.format(port=server.server_address[1]))
        test.chmod(0o755)
        file.write_text(script)
        command = [str(program), *_OPTIONS.split(), "--parallelism", str(cores)]
        command += ["--formatter", "none", str(test), str(file)]
        started = time.monotonic()
        peer = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        try:
            while peer.poll() is None and time.monotonic() - started < max_seconds:
                if progress.runs >= max_runs or any(length <= goal for _, length in progress.bests):
                    break
                time.sleep(0.2)
            progress.seconds, progress.finished = time.monotonic() - started, peer.poll() == 0
        finally:
            _end(peer)
            server.shutdown()
    return progress


def _end(peer: subprocess.Popen[bytes]) -> None:
    with suppress(psutil.NoSuchProcess):
        for process in [psutil.Process(peer.pid), *psutil.Process(peer.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    peer.wait()
