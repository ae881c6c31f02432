"""Gets the oracle's answers from the workers, and never asks the same thing twice."""

import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass

from minimize.oracle import Answer, Oracle


class OutOfBudget(Exception):
    """Ends the search, which returns the best so far."""


@dataclass(frozen=True)
class Budget:
    runs: int
    seconds: float


class Judge:
    """Idle workers look ahead. That changes how soon an answer is there, but never which answers are used."""

    def __init__(self, oracle: Oracle, workers: Executor, count: int, budget: Budget, speculate: bool) -> None:
        self.oracle, self._workers, self._count, self._speculate = oracle, workers, count, speculate
        self._runs_left, self._deadline = budget.runs, time.monotonic() + budget.seconds
        self._asked: dict[tuple[str, int], Future[Answer]] = {}
        self._running: set[Future[Answer]] = set()
        self._verdicts: dict[str, bool] = {}
        self._observed: dict[str, str] = {}
        self.used = 0  # the runs that one worker would have made

    @property
    def runs(self) -> int:
        """All the runs that were made or begun."""
        finished = (each.result().runs if each.done() and not each.exception() else 1 for each in self._asked.values())
        return sum(finished) + len(self._observed)

    def _spend(self) -> None:
        if self.used >= self._runs_left or time.monotonic() > self._deadline:
            raise OutOfBudget

    def observe(self, script: str) -> str:
        if script not in self._observed:
            self._spend()
            self._observed[script] = self._workers.submit(self.oracle.observe, script).result()
            self.used += 1
        return self._observed[script]

    def accepts(self, script: str, upcoming: Sequence[str] = ()) -> bool:
        """``upcoming`` are the scripts that will probably be asked about next, in order."""
        if script not in self._verdicts:
            self._spend()
            while (answers := self._settled(script)) is None:
                self._dispatch([script, *upcoming])
                wait(self._running, return_when=FIRST_COMPLETED)
            self.used += sum(each.runs for each in answers)
            self._verdicts[script] = all(each.holds for each in answers)
        return self._verdicts[script]

    def _settled(self, script: str) -> list[Answer] | None:
        """The answers up to the first no, once they are all in."""
        answers = []
        for index in range(self.oracle.checks):
            future = self._asked.get((script, index))
            if not future or not future.done():
                return None
            answers.append(future.result())
            if not answers[-1].holds:
                break
        return answers

    def _dispatch(self, scripts: list[str]) -> None:
        self._running = {each for each in self._running if not each.done()}
        needed: list[tuple[str, int]] = []
        guessed: list[tuple[str, int]] = []
        for script in dict.fromkeys(scripts):
            waiting = False
            for index in range(self.oracle.checks):
                future = self._asked.get((script, index))
                if not future:
                    (guessed if waiting else needed).append((script, index))
                if not future or not future.done():
                    waiting = True
                elif future.exception() or not future.result().holds:
                    break
        for key in (needed + guessed * self._speculate)[: self._count - len(self._running)]:
            self._asked[key] = self._workers.submit(self.oracle.check, *key)
            self._running.add(self._asked[key])
