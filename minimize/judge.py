"""Gets the oracle's answers from the workers, and never asks the same thing twice."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass

from minimize.oracle import CheckResult, Oracle


class OutOfBudget(Exception):
    """Ends the search, which returns the best so far."""


@dataclass(frozen=True)
class Budget:
    runs: int
    seconds: float


class Judge:
    """Idle workers start on the next candidates. That changes how soon an answer is there, and never the result."""

    def __init__(self, oracle: Oracle, workers: Executor, count: int, budget: Budget) -> None:
        self.oracle, self._workers, self._count = oracle, workers, count
        self._runs_left, self._deadline = budget.runs, time.monotonic() + budget.seconds
        self._asked: dict[tuple[str, int], Future[CheckResult]] = {}
        self._observed: dict[str, str] = {}
        self._running: set[Future[CheckResult]] = set()
        self._counted: set[tuple[str, int]] = set()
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
        if script not in self._observed:
            self._observed[script] = self._workers.submit(self.oracle.observe, script).result()

    def output(self, script: str) -> str | None:
        return self._observed.get(script)

    def accepts(self, script: str, checks: int, upcoming: Sequence[str] = (), *, at_once: bool = False) -> bool:
        """Whether it passes the first ``checks``. With ``at_once``, each starts without waiting for the one before."""
        self._spend()
        while self._known(script, checks) is None:
            self._running = {future for future in self._running if not future.done()}
            started = (future for text in (script, *upcoming) for future in self._start(text, checks, at_once))
            while len(self._running) < self._count and (future := next(started, None)):
                self._running.add(future)
            wait(self._running, return_when=FIRST_COMPLETED)
        answers = [future.result() for future in self._settled(script, checks)]
        for index, answer in enumerate(answers):
            if (script, index) not in self._counted:
                self._counted.add((script, index))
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

    def _known(self, script: str, checks: int) -> bool | None:
        """The verdict, if it is in."""
        ended = self._settled(script, checks)
        if ended and not _holds(ended[-1]):
            return False
        return True if len(ended) == checks else None

    def _start(self, script: str, checks: int, at_once: bool) -> Iterator[Future[CheckResult]]:
        if self._known(script, checks) is None:
            due = len(self._settled(script, checks))
            for index in range(due, checks if at_once else due + 1):
                if (script, index) not in self._asked:
                    self._asked[script, index] = self._workers.submit(self.oracle.check, script, index)
                    yield self._asked[script, index]


def _is_in(future: Future[CheckResult]) -> bool:
    return future.done() and not future.exception()


def _holds(future: Future[CheckResult]) -> bool:
    return _is_in(future) and future.result().holds
