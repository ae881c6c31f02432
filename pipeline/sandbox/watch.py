"""Watches one run from outside: collects its output, and ends it at a limit."""

import json
import math
import os
import selectors
import socket
import time
from dataclasses import dataclass
from typing import Any

from pipeline.config.sweeping import SandboxConfig
from pipeline.errors import SandboxError
from pipeline.sandbox.inside.clock import Clock
from pipeline.sandbox.memory import Cap
from pipeline.textfiles import tidy
from store.runs import Limit

_LOOK_SECONDS = 0.25
_GRACE_SECONDS = 60  # for the kernel to end a run's processes
_LARGEST_REPORT = 4 << 20


class Stream:
    """The start and the end of what came through a pipe."""

    def __init__(self, kept: int) -> None:
        self.size = 0
        self._half = kept // 2
        self._start = self._end = b""

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = self._half - len(self._start)
        self._start += data[:room]
        self._end = (self._end + data[room:])[-self._half :]

    @property
    def text(self) -> str:
        lost = self.size - len(self._start) - len(self._end)
        gap = f"\n[{lost} bytes left out]\n".encode() if lost else b""
        return tidy((self._start + gap + self._end).decode(errors="replace"))


@dataclass(frozen=True)
class Watched:
    answer: dict[str, Any]  # the supervisor's, which the script cannot touch
    stdout: str
    stderr: str
    report: str  # written by the script's own process, so not to be trusted
    limit: Limit | None
    seconds: float  # without those in which it waited for a core


def watch(
    connection: socket.socket, pipes: list[int], cap: Cap, clock: Clock, seconds: float, config: SandboxConfig
) -> Watched:
    stdout, stderr = Stream(config.kept_output_kb << 10), Stream(config.kept_output_kb << 10)
    report, answer = Stream(_LARGEST_REPORT), Stream(_LARGEST_REPORT)
    looked, stop_by = time.monotonic(), math.inf
    limit = None
    with selectors.DefaultSelector() as selector:
        for descriptor, stream in zip([*pipes, connection.fileno()], (stdout, stderr, report, answer), strict=True):
            selector.register(descriptor, selectors.EVENT_READ, stream)
        over = False
        while (ready := selector.select(0 if over else _LOOK_SECONDS)) or not over:
            for key, _ in ready:
                data = _read(key.fd)
                key.data.add(data)
                if not data:
                    selector.unregister(key.fd)
                over = over or (key.data is answer and (not data or data.endswith(b"\n")))
            now = time.monotonic()
            if now > stop_by:
                raise SandboxError("a run could not be stopped")
            if limit or over:
                continue
            if clock.is_past(seconds):
                limit = Limit.TIME
            elif clock.waited > config.starved_seconds:
                raise SandboxError(f"the machine is too busy: a run waited {clock.waited:.0f} s for a core")
            elif stdout.size + stderr.size + report.size > config.output_mb * 2**20:
                limit = Limit.OUTPUT
            elif now - looked >= _LOOK_SECONDS:
                looked, limit = now, Limit.MEMORY if cap.exceeded() else None
            if limit:
                connection.shutdown(socket.SHUT_WR)
                stop_by = now + _GRACE_SECONDS
    limit = limit or (Limit.MEMORY if cap.killed() else None)
    if not answer.size and not limit:
        raise SandboxError("the fork server died during a run")
    return Watched(json.loads(answer.text or "{}"), stdout.text, stderr.text, report.text, limit, clock.seconds)


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 1 << 16)
    except ConnectionResetError:
        return b""
