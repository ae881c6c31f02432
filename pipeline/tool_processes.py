"""Runs the MCP server's long calls in processes of their own, since only a process can be stopped at any moment.

A process is kept for the next call, with its environments warm. Killing one is as safe as killing a sweep: its runs
and its Ray end with it, and the store stays whole.
"""

import asyncio
import multiprocessing
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from multiprocessing.connection import Connection
from typing import Any

from pipeline.errors import SandboxError, UserError
from store.database import StoreError

EXPECTED_ERRORS = (UserError, StoreError, SandboxError)
_AT_ONCE = 4  # each call uses every core by itself
_SPAWN = multiprocessing.get_context("spawn")  # a fork would copy the server's threads and its client's pipes

OpenTools = Callable[[], AbstractContextManager[object]]


class ToolProcesses:
    """Each process calls ``open_tools`` once, and then the methods of what that gives."""

    def __init__(self, open_tools: OpenTools) -> None:
        self._open_tools = open_tools
        self._idle: list[tuple[multiprocessing.process.BaseProcess, Connection]] = []
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def call(self, method: str, arguments: Mapping[str, Any]) -> Any:
        """Cancelling this kills the process."""
        async with self._slots:
            process, connection = self._idle.pop() if self._idle else self._start()
            try:
                connection.send((method, arguments))
                answer = await asyncio.to_thread(connection.recv)
            except (EOFError, OSError) as error:
                raise SandboxError(f"The process for {method} ended without an answer. See the log.") from error
            except asyncio.CancelledError:
                process.kill()
                raise
            self._idle.append((process, connection))
        if isinstance(answer, EXPECTED_ERRORS):
            raise answer
        return answer

    def _start(self) -> tuple[multiprocessing.process.BaseProcess, Connection]:
        ours, theirs = _SPAWN.Pipe()
        process = _SPAWN.Process(target=_answer_calls, args=(self._open_tools, theirs), daemon=True)
        process.start()
        theirs.close()
        return process, ours

    def close(self) -> None:
        for process, connection in self._idle:
            connection.close()
            process.join()


def _answer_calls(open_tools: OpenTools, connection: Connection) -> None:
    threading.Thread(target=_end_with_server, daemon=True).start()
    with open_tools() as tools, suppress(EOFError):
        while True:
            method, arguments = connection.recv()
            try:
                answer = getattr(tools, method)(**arguments)
            except EXPECTED_ERRORS as error:
                answer = error
            connection.send(answer)


def _end_with_server() -> None:
    """Clients often end a server by a signal, which leaves it no time to stop a call."""
    server = multiprocessing.parent_process()
    assert server
    server.join()
    os._exit(1)
