"""Makes each eager call, and each comparison, in a fork.

So the script's own process calls nothing twice, draws no more random numbers, and never touches a result.
"""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import signal
import sys
from typing import Any, Callable

from . import clock, errors, results
from .comparison import Comparison, compare, unknown
from .reference import Reference

_SECONDS = 20


def _in_fork(work: Callable[[], bytes]) -> bytes:
    """What ``work`` returns, or nothing if it fails, crashes or hangs."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, 1)
            os.dup2(nowhere, 2)
            sys.modules["torch"].set_num_threads(1)  # the parent's threads are not in the fork
            with open(writer, "wb") as pipe:
                pipe.write(work())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as answer:
        clock.signal_after(_SECONDS, child, signal.SIGKILL, reader)
        data = answer.read()
    return data if os.waitpid(child, 0)[1] == 0 else b""


class ForkedReference(Reference):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._compared: list[Comparison] = []

    def call(self, compiled: Any, eager: Any, line: int, inputs: results.Inputs) -> Any:
        expected = b""
        with contextlib.suppress(OSError):
            expected = _in_fork(lambda: pickle.dumps(results.of_eager(eager, inputs, self.with_gradients)))
        try:
            returned = compiled(*inputs[0], **inputs[1])
        except Exception as error:
            raised = results.Result(error=errors.summary(error))
            self._compare(line, expected, lambda: raised)
            raise
        self._compare(line, expected, lambda: results.of_call(returned, inputs, self.with_gradients))
        return returned

    def _compare(self, line: int, expected: bytes, actual: Callable[[], results.Result]) -> None:
        def work() -> bytes:
            return json.dumps(compare(actual(), pickle.loads(expected), self.reads_uninitialised)).encode()

        answer = b""
        with contextlib.suppress(OSError):
            answer = _in_fork(work) if expected else b""
        found = json.loads(answer) if answer else unknown("the eager call or the comparison did not finish")
        self._compared.append({"line": line, **found})

    def comparisons(self) -> list[Comparison]:
        return self._compared
