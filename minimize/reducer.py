"""Takes a script through the stages, round after round, until it is time to stop."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import chain

import libcst as cst

from minimize import order, tidy
from minimize.edits import Edit, apply
from minimize.judge import Budget, Judge, OutOfBudget
from minimize.oracle import Oracle
from minimize.passes import CAREFUL_STAGES, CLOSING_STAGES, STAGES, Stage
from minimize.screen import Screen
from minimize.script import Script
from minimize.search import Search
from minimize.tracing import instrument, read_trace
from minimize.values import Trace


class Stop(StrEnum):
    MINIMAL = "it was already minimal"
    FRAGILE = "the bug depends on its comments or layout"
    SMALL = "it is small enough"
    IDLE = "rounds had stopped making it shorter"
    EXHAUSTED = "no edit makes it simpler"
    BUDGET = "the budget ran out"


@dataclass(frozen=True)
class Limits:
    minimal_lines: int
    enough_lines: int
    idle_rounds: int


@dataclass(frozen=True)
class Options:
    budget: Budget
    window: int
    limits: Limits | None = None  # None goes on until no edit helps
    workers: int = 1
    speculate: bool = False  # let idle workers start a script's later checks before its first has passed
    pinned: tuple[str, ...] = ()  # statements, as `ast.unparse` writes them, that must survive as they are
    careful: bool = False  # the oracle cannot tell a wrong result from a wrong question, so keep the meaning


@dataclass(frozen=True)
class Reduction:
    history: tuple[str, ...]  # the original, then each accepted script in the normal form
    stop: Stop
    runs: int
    runs_by_stage: tuple[tuple[str, int], ...] = ()

    @property
    def script(self) -> str:
        return self.history[-1]


def is_minimal(script: str, options: Options) -> bool:
    return bool(options.limits and order.size(script, options.pinned) <= options.limits.minimal_lines)


def reduce(
    script: str, oracle: Oracle, workers: Executor, options: Options, say: Callable[[str], None] = lambda _: None
) -> Reduction:
    """The caller vouches that the oracle accepts ``script``."""
    if is_minimal(script, options):
        return Reduction((script,), Stop.MINIMAL, 0)
    judge = Judge(oracle, workers, options.workers, options.budget, options.speculate)
    normal = tidy.normalize(script)
    if normal is None:
        return Reduction((script,), Stop.FRAGILE, 0)
    reducer = _Reducer(normal, judge, options, say)
    try:
        stop = reducer.run() if normal == script or judge.accepts(normal) else Stop.FRAGILE
    except OutOfBudget:
        stop = Stop.BUDGET
    except (cst.ParserSyntaxError, RecursionError):
        stop = Stop.FRAGILE  # Python takes a few things that libcst does not
    return Reduction((script, *reducer.history[1:]), stop, judge.runs, tuple(reducer.runs.items()))


class _Reducer:
    def __init__(self, text: str, judge: Judge, options: Options, say: Callable[[str], None]) -> None:
        self._judge, self._options, self._say = judge, options, say
        self._screen = Screen(text, options.pinned)
        self._parse = lru_cache(maxsize=1)(lambda each: Script(each, self._record))
        self._refused: set[str] = set()
        self.history = [text]
        self.runs: Counter[str] = Counter()

    def _record(self, script: Script) -> Trace:
        return read_trace(self._judge.observe(instrument(script)))

    def _size(self) -> int:
        return order.size(self.history[-1], self._options.pinned)

    def run(self) -> Stop:
        limits, idle = self._options.limits, 0
        while True:
            text, size, remembered = self.history[-1], self._size(), bool(self._refused)
            self._round(CAREFUL_STAGES if self._options.careful else STAGES)
            idle = idle + 1 if self._size() >= size else 0
            if limits and (self._size() <= limits.enough_lines or idle >= limits.idle_rounds):
                self._round(() if self._options.careful else CLOSING_STAGES)
                return Stop.SMALL if self._size() <= limits.enough_lines else Stop.IDLE
            if self.history[-1] == text:
                if not remembered:
                    return Stop.EXHAUSTED
                self._refused.clear()  # what failed in another context gets one more chance

    def _round(self, stages: Sequence[Stage]) -> None:
        for stage in stages:
            while self._attempt(stage) and stage.repeats:
                pass

    def _attempt(self, stage: Stage) -> bool:
        used = self._judge.used
        script = self._parse(self.history[-1])
        spared = tidy.unused_keys(script.text)
        complexity = lru_cache(maxsize=8)(order.complexity)

        def build(edits: list[Edit], best: str) -> str | None:
            text = tidy.normalize(apply(script.text, chain(*edits)), spared, stage.sweeps)
            simpler = text and complexity(text) < complexity(best)
            return text if text and simpler and self._screen.passes(text) and self._judge.oracle.admits(text) else None

        edits = dict.fromkeys(edit for each in stage.passes for edit in each(script))
        pinned = [script.span(each) for each in script.statements if script.code(each) in self._options.pinned]
        open_edits = [
            edit
            for edit in edits
            if _key(script, edit) not in self._refused
            and not any(
                start <= each.start < end and each.start < each.end <= end for start, end in pinned for each in edit
            )
        ]
        search = Search(script.text, build, self._judge, self._options.window)
        try:
            search.run(open_edits, stage.together)
        finally:
            self.history += search.history[1:]
            self.runs[stage.name] += self._judge.used - used
        self._refused.update(_key(script, edit) for edit in search.refused)
        if len(search.history) > 1:
            self._say(f"{self._size()} lines after {self._judge.used} runs: {stage.name}")
        return len(search.history) > 1


def _key(script: Script, edit: Edit) -> str:
    """Knows an edit again in a later version of the script, for as long as its lines stay the same."""
    text, parts = script.text, []
    for change in edit:
        start, end = text.rfind("\n", 0, change.start) + 1, text.find("\n", change.end)
        parts += [text[start:end].strip(), apply(text, [change], start, end).strip()]
    return "\0".join(parts)
