"""Takes a script through the stages, round after round, until it is time to stop."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice

import libcst as cst

from minimize import order, tidy
from minimize.candidates import Candidates
from minimize.judge import Budget, Judge, OutOfBudget, Upcoming
from minimize.oracle import Oracle
from minimize.passes import Stage
from minimize.schedule import Limits, Position, Schedule, Stop
from minimize.screen import Screen
from minimize.script import ParsedScript
from minimize.search import EditSearch, OpenCandidate
from minimize.tracing import instrument, read_trace
from minimize.values import Trace

# Python takes a few things that libcst does not.
_UNREADABLE = (cst.ParserSyntaxError, RecursionError)
# Each guess rests on those before it, so that a run much further ahead is nearly always wasted.
_GUESSES_PER_WORKER = 4


@dataclass(frozen=True)
class Options:
    budget: Budget
    window: int
    limits: Limits | None = None  # None goes on until no edit helps
    workers: int = 1
    speculate: bool = False  # let idle workers make runs that are not yet known to be needed
    pinned: tuple[str, ...] = ()  # statements, as `ast.unparse` writes them, that must survive as they are
    careful: bool = False  # the oracle cannot tell a wrong result from a wrong question, so keep the meaning
    first_checks: int | None = None  # the oracle's other checks seldom fail, and may wait until a stage has ended


@dataclass(frozen=True)
class Reduction:
    history: tuple[str, ...]  # the original, then the script after each stage that changed it, in the normal form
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
    judge = Judge(oracle, workers, options.workers, options.budget)
    normal = tidy.normalize(script)
    if normal is None:
        return Reduction((script,), Stop.FRAGILE, 0)
    reducer = _Reducer(normal, judge, options, say)
    try:
        stop = reducer.run(vouched=normal == script)
    except OutOfBudget:
        stop = Stop.BUDGET
    except _UNREADABLE:
        stop = Stop.FRAGILE
    return Reduction((script, *reducer.history[1:]), stop, judge.runs, tuple(reducer.runs.items()))


class _Untraced(Exception):
    """A pass wants the trace of a script that has not been run for it."""

    def __init__(self, instrumented: str) -> None:
        self.instrumented = instrumented


class _Reducer:
    def __init__(self, text: str, judge: Judge, options: Options, say: Callable[[str], None]) -> None:
        self._judge, self._options, self._say = judge, options, say
        self._schedule = Schedule(options.limits, options.pinned, options.careful)
        self._screen = Screen(text, options.pinned)
        self._parse = lru_cache(maxsize=4)(lambda source_text: ParsedScript(source_text, self._trace))
        self._instrument = lru_cache(maxsize=4)(instrument)
        self._candidates = lru_cache(maxsize=32)(self._work_out)
        self.history = [text]
        self.runs: Counter[str] = Counter()

    def run(self, vouched: bool) -> Stop:
        position = self._schedule.start(self.history[0])
        if not vouched and not self._passes_all(position.text, position):
            return Stop.FRAGILE
        while not isinstance(following := self._attempt(position), Stop):
            position = following
        return following

    def _passes_all(self, text: str, following: Position | Stop) -> bool:
        def upcoming() -> Iterator[Upcoming]:
            yield Upcoming(text, self._judge.oracle.checks, whole=True)
            yield from self._guesses(following, None) if self._options.speculate else ()

        return self._judge.accepts(text, self._judge.oracle.checks, upcoming)

    def _checks(self, position: Position) -> int:
        """How many each candidate must pass at once."""
        if self._options.first_checks and not position.is_wary:
            return self._options.first_checks
        return self._judge.oracle.checks

    def _trace(self, script: ParsedScript) -> Trace:
        output = self._judge.output(instrumented := self._instrument(script))
        if output is None:
            raise _Untraced(instrumented)
        return read_trace(output)

    def _work_out(self, text: str, stage: Stage) -> Candidates:
        def admits(candidate: str) -> bool:
            return self._screen.passes(candidate) and self._judge.oracle.admits(candidate)

        return Candidates(self._parse(text), stage, self._options.pinned, admits)

    def _search(self, position: Position) -> EditSearch:
        candidates = self._candidates(position.text, position.stage)
        edits = candidates.edits(position.refused)
        return EditSearch(position.text, edits, position.stage.together, candidates.build, self._options.window)

    def _after(self, position: Position, search: EditSearch) -> Position | Stop:
        keys = self._candidates(position.text, position.stage).keys
        return self._schedule.after(position, search.history[-1], {keys[edit] for edit in search.refused})

    def _attempt(self, position: Position) -> Position | Stop:
        used, checks = self._judge.used, self._checks(position)
        try:
            search = self._search(position)
        except _Untraced as lack:
            self._judge.observe(lack.instrumented)
            search = self._search(position)
        try:
            while trial := search.next():
                search.answer(self._judge.accepts(trial.text, checks, partial(self._upcoming, position, search)))
            text, following = search.history[-1], self._after(position, search)
            if text != position.text and not self._passes_all(text, following):
                return position.warily()
        except OutOfBudget:
            if search.history[-1] != position.text and checks == self._judge.oracle.checks:
                self.history.append(search.history[-1])  # it has passed every check, so it need not be lost
            raise
        finally:
            self.runs[position.stage.name] += self._judge.used - used
        if text != position.text:
            self.history.append(text)
            size = order.size(text, self._options.pinned)
            self._say(f"{size} lines after {self._judge.used} runs: {position.stage.name}")
        return following

    def _upcoming(self, position: Position, search: EditSearch) -> Iterator[Upcoming]:
        """The runs to come, the most certain first."""
        checks = self._checks(position)
        if not self._options.speculate:
            yield from (Upcoming(candidate.text, checks) for candidate in search.open)
            return
        ahead = search.fork()
        while ahead.open:  # without the trials that an earlier one, if it wins as expected, will put aside
            yield Upcoming(ahead.open[0].text, checks)
            ahead.answer(self._expected(ahead.open[0], checks))
        yield from self._guesses(position, search.fork())
        yield from (Upcoming(candidate.text, checks, whole=True) for candidate in search.open)

    def _expected(self, trial: OpenCandidate, checks: int) -> bool:
        known = self._judge.known(trial.text, checks)
        return (trial.likely or self._judge.chance(trial.text, checks) > 1 / 2) if known is None else known

    def _guesses(self, position: Position | Stop, search: EditSearch | None) -> Iterator[Upcoming]:
        with suppress(*_UNREADABLE):  # the guess may be wrong, and then the search never meets this script
            try:
                yield from islice(self._play_ahead(position, search), _GUESSES_PER_WORKER * self._options.workers)
            except _Untraced as lack:
                yield Upcoming(lack.instrumented, observed=True)

    def _play_ahead(self, position: Position | Stop, search: EditSearch | None) -> Iterator[Upcoming]:
        """Goes on, through later stages too, with the answers that are in and a guess for each of the others."""
        every = self._judge.oracle.checks
        while not isinstance(position, Stop):
            search, checks = search or self._search(position), self._checks(position)
            while trial := search.next():
                accepted = self._expected(trial, checks)
                if self._judge.known(trial.text, checks) is None:
                    yield Upcoming(trial.text, checks, whole=accepted)
                search.answer(accepted)
            if (text := search.history[-1]) != position.text and self._judge.known(text, every) is None:
                yield Upcoming(text, every, whole=True)
            position, search = self._after(position, search), None
