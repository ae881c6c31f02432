"""Gets the oracle's answers from the workers, and never asks the same thing twice."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from typing import Any

from minimize.oracle import CheckResult, Oracle


class OutOfBudget(Exception):
    """Ends the search, which returns the best so far."""


@dataclass(frozen=True)
class Budget:
    runs: int
    seconds: float


@dataclass(frozen=True)
class Upcoming:
    """A script that will probably be asked about."""

    script: str
    checks: int = 0  # how many of the oracle's it must pass
    whole: bool = False  # start its later checks without waiting for its first
    observed: bool = False  # it is its output that is wanted, and no verdict


class Judge:
    """Idle workers look ahead. That changes how soon an answer is there, but never which answers are used."""

    def __init__(self, oracle: Oracle, workers: Executor, count: int, budget: Budget) -> None:
        self.oracle, self._workers, self._count = oracle, workers, count
        self._runs_left, self._deadline = budget.runs, time.monotonic() + budget.seconds
        self._asked: dict[tuple[str, int], Future[CheckResult]] = {}
        self._observed: dict[str, Future[str]] = {}
        self._running: set[Future[Any]] = set()
        self._counted: set[tuple[str, int]] = set()
        self._held: list[list[bool]] = [[] for _ in range(oracle.checks)]
        self.used = 0  # the runs of candidates that one worker would have made

    @property
    def runs(self) -> int:
        """All the runs that were made or begun."""
        return sum(future.result().runs if _is_in(future) else 1 for future in self._asked.values()) + len(
            self._observed
        )

    def _spend(self) -> None:
        if self.used >= self._runs_left or time.monotonic() > self._deadline:
            raise OutOfBudget

    def observe(self, script: str) -> None:
        """Waits until `output` has that of ``script``."""
        self._spend()
        while script not in self._observed:
            self._dispatch([Upcoming(script, observed=True)])
            wait(self._running, return_when=FIRST_COMPLETED)
        self._observed[script].result()

    def output(self, script: str) -> str | None:
        future = self._observed.get(script)
        return future.result() if future and _is_in(future) else None

    def accepts(self, script: str, checks: int, upcoming: Callable[[], Iterable[Upcoming]]) -> bool:
        """Whether it passes the first ``checks``. ``upcoming`` begins with it, and is read while workers are idle."""
        self._spend()
        while self.known(script, checks) is None:
            self._dispatch(upcoming())
            wait(self._running, return_when=FIRST_COMPLETED)
        answers = [future.result() for future in self._settled(script, checks)]
        for index, answer in enumerate(answers):
            if (script, index) not in self._counted:
                self._counted.add((script, index))
                self._held[index].append(answer.holds)
                self.used += answer.runs
        return answers[-1].holds

    def _settled(self, script: str, checks: int) -> list[Future[CheckResult]]:
        """Its checks that have ended, up to the first that has not, or has said no."""
        ended = []
        for index in range(checks):
            future = self._asked.get((script, index))
            if not future or not future.done():
                break
            ended.append(future)
            if not _holds(future):
                break
        return ended

    def known(self, script: str, checks: int) -> bool | None:
        """The verdict, if it is in."""
        ended = self._settled(script, checks)
        if ended and not _holds(ended[-1]):
            return False
        return True if len(ended) == checks else None

    def chance(self, script: str, checks: int) -> float:
        """That it passes the checks which are still to come, going by earlier scripts."""
        to_come = self._held[len(self._settled(script, checks)) : checks]
        return math.prod((sum(held) + 1) / (len(held) + 2) for held in to_come)

    def _dispatch(self, upcoming: Iterable[Upcoming]) -> None:
        self._running = {future for future in self._running if not future.done()}
        started = (future for wanted in upcoming for future in self._start(wanted))
        while len(self._running) < self._count and (future := next(started, None)):
            self._running.add(future)

    def _start(self, wanted: Upcoming) -> Iterator[Future[Any]]:
        script = wanted.script
        if wanted.observed and script not in self._observed:
            self._observed[script] = self._workers.submit(self.oracle.observe, script)
            yield self._observed[script]
        elif not wanted.observed and self.known(script, wanted.checks) is None:
            due = len(self._settled(script, wanted.checks))
            for index in range(due, wanted.checks if wanted.whole else due + 1):
                if (script, index) not in self._asked:
                    self._asked[script, index] = self._workers.submit(self.oracle.check, script, index)
                    yield self._asked[script, index]


def _is_in(future: Future[Any]) -> bool:
    return future.done() and not future.exception()


def _holds(future: Future[CheckResult]) -> bool:
    return _is_in(future) and future.result().holds
