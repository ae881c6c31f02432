"""Tells a process that is starved from one that hangs, by not counting the time in which it waits for a core."""

from __future__ import annotations

import contextlib
import os
import select
import time

_LOOK_SECONDS = 0.5
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class Clock:
    """The seconds that a process and its descendants would have had on an idle machine.

    While all their threads sleep, it goes as the wall clock does. While some want to run, it goes by the CPU time that
    they get. They are owed no more than ``cores``, so a script gains nothing by crowding itself out.
    """

    def __init__(self, process: int, cores: int = 1) -> None:
        self._process, self._cores = process, cores
        self._started = self._looked = time.monotonic()
        self._cpu_seconds = _usage(process)[0]
        self._waited = 0.0

    @property
    def waited(self) -> float:
        """For a core, up to the last look."""
        return max(0.0, self._waited)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started - self.waited

    def is_past(self, seconds: float) -> bool:
        """Call this several times a second, since the clock knows only what it sees when it looks."""
        if time.monotonic() - self._looked < _LOOK_SECONDS and self.seconds <= seconds:
            return False
        self._look()
        return self.seconds > seconds

    def _look(self) -> None:
        now = time.monotonic()
        cpu_seconds, runnable = _usage(self._process)
        used = max(0.0, cpu_seconds - self._cpu_seconds)
        wanted = now - self._looked if runnable else 0.0
        # This is negative for one that ran and now sleeps, which evens out those that slept and now run.
        self._waited += wanted - used / max(1, min(runnable, self._cores))
        self._looked, self._cpu_seconds = now, self._cpu_seconds + used


def _usage(root: int) -> tuple[float, int]:
    """The CPU seconds of a tree of processes, ended ones too, and how many of its threads run or are in the queue."""
    ticks = runnable = 0
    processes = [str(root)]
    while processes:
        process = processes.pop()
        with contextlib.suppress(OSError):  # it has just ended
            ticks += sum(map(int, _status(f"/proc/{process}")[11:15]))  # user and system, its own and its children's
            for thread in os.listdir(f"/proc/{process}/task"):
                folder = f"/proc/{process}/task/{thread}"
                with contextlib.suppress(OSError):
                    runnable += _status(folder)[0] == b"R"
                    with open(f"{folder}/children") as children:
                        processes += set(children.read().split()) - {str(os.getpid())}  # we always run when we look
    return ticks / _TICKS_PER_SECOND, runnable


def _status(folder: str) -> list[bytes]:
    """The fields of `stat` that follow the program's name, which may hold anything."""
    with open(f"{folder}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()


def signal_after(seconds: float, process: int, number: int, done: int) -> None:
    """Sends ``process`` a signal once its clock is past ``seconds``, unless descriptor ``done`` can be read before."""
    clock, poll = Clock(process), select.poll()
    poll.register(done, select.POLLIN)
    while not poll.poll(_LOOK_SECONDS * 1000):
        if clock.is_past(seconds):
            os.kill(process, number)
            return
