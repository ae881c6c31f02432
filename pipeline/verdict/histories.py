"""Follows each row of a script's runs across the releases. Nothing here reads the report."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from pipeline.scripts.candidates import Candidate
from pipeline.symptoms.lines import lines_in, without
from pipeline.symptoms.obstacles import Lack, obstacle
from pipeline.symptoms.recognising import is_case, symptom_of
from pipeline.symptoms.rows import Row, RowKind, rows_of
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom

_ALTERING = ("cut_package", "move_to_cpu", "shrink_tensors")


class Nearness(IntEnum):
    """Of a release to the one that the reporter used."""

    FAR = 0
    NEXT = 1  # on the other side of their build, if that lies between two. Every release, if nothing dates the report
    NEAREST = 2  # the nearest that can run the script


@dataclass(frozen=True)
class Ladder:
    outward: tuple[str, ...]  # every release, the one nearest the report first
    current: str
    near: tuple[str, ...] = ()  # the two around the report, if it can be dated
    reported: str | None = None  # that of the reporter's own series


@dataclass(frozen=True, eq=False)
class ScriptRuns:
    """One form of one script, with the runs that have been made of it."""

    repro: Repro
    candidate: Candidate
    ladder: Ladder
    runs: tuple[Run, ...]  # a release's first run comes before its others
    eager: Mapping[str, Run] = field(default_factory=dict)  # by release, with the compilers switched off
    reseeded: Mapping[str, Run] = field(default_factory=dict)  # by release, if another seed could change its output
    is_guess: bool = False  # we made up how to call the reporter's code

    def on(self, release: str) -> Run | None:
        return next((run for run in self.runs if run.release == release), None)

    @cached_property
    def now(self) -> Run:
        return next(run for run in self.runs if run.release == self.ladder.current)

    @property
    def is_altered(self) -> bool:
        """Whether it lost a part, a size or a device to run here. It may then fail, or pass, for that reason alone."""
        return any(repair.name in _ALTERING for repair in self.repro.repairs)

    @property
    def is_the_reporters(self) -> bool:
        return self.candidate.by_reporter and not self.is_altered and not self.is_guess

    @cached_property
    def nearest(self) -> Run | None:
        made = filter(None, map(self.on, self.ladder.outward if self.ladder.near else ()))
        stopped = ((run, obstacle(run)) for run in made)
        return next((run for run, lack in stopped if not lack or lack.lack == Lack.LIMIT), None)

    def nearness(self, release: str) -> Nearness:
        if self.nearest and self.nearest.release == release:
            return Nearness.NEAREST
        is_known = self.nearest and self.nearest.release == self.ladder.reported
        is_next = not self.ladder.near or (release in self.ladder.near and not is_known)
        return Nearness.NEXT if is_next else Nearness.FAR

    def steady_lines(self, run: Run) -> list[str]:
        """What it prints whatever the seed."""
        lines, again = lines_in(run.stdout), self.reseeded.get(run.release)
        return without(lines, without(lines, lines_in(again.stdout))) if again else lines

    def eager_lines(self, release: str) -> list[str] | None:
        eager = self.eager.get(release)
        return lines_in(eager.stdout) if eager and eager.succeeded else None

    def rows(self, run: Run) -> list[Row]:
        """Without the printed lines that vary between seeds."""
        steady = self.steady_lines(run) if run is self.on(run.release) else []
        return [row for row in rows_of(run) if row.kind != RowKind.PRINTED or row.text in steady]


@dataclass(frozen=True)
class Showing:
    run: Run
    row: Row


@dataclass(frozen=True, eq=False)
class History:
    """One thing that a script does, and the runs in which it does it."""

    script: ScriptRuns
    symptom: Symptom
    showings: tuple[Showing, ...]  # the one nearest the report first

    @property
    def kind(self) -> RowKind:
        return self.showings[0].row.kind

    @property
    def stays(self) -> bool:
        """Whether the current release has it."""
        return self.last.run.release == self.script.ladder.current

    @cached_property
    def last(self) -> Showing:
        """On the current release, or else on the one nearest the report."""
        current = self.script.ladder.current
        return next((showing for showing in self.showings if showing.run.release == current), self.showings[0])

    @cached_property
    def nearness(self) -> Nearness:
        return max(self.script.nearness(showing.run.release) for showing in self.showings)


def histories_of(script: ScriptRuns, text_match: float) -> Iterator[History]:
    outward = sorted(script.runs, key=lambda run: script.ladder.outward.index(run.release))
    showings = [Showing(run, row) for run in outward for row in script.rows(run)]
    unclaimed = list(showings)
    while unclaimed:
        first = unclaimed.pop(0)
        symptom = symptom_of(first.row)
        same = [showing for showing in unclaimed if _goes_on(first.row, symptom, showing.row, text_match)]
        yield History(script, symptom, (first, *same))
        # A count is too high only by the measure of the release nearest the report.
        same += [other for other in unclaimed if first.row.count and _subject(other.row) == _subject(first.row)]
        claimed = set(map(id, same))
        unclaimed = [showing for showing in unclaimed if id(showing) not in claimed]


def _subject(row: Row) -> tuple[RowKind, tuple[int, ...]]:
    return row.kind, () if row.kind == RowKind.RECOMPILE else row.lines


def _goes_on(first: Row, symptom: Symptom, row: Row, text_match: float) -> bool:
    """A symptom takes any failed check, or any wrong value, for the bug. A history follows one statement."""
    if first.kind in (RowKind.CHECK, RowKind.DIFFERENCE) and first.lines != row.lines:
        return False
    return is_case(row, symptom, text_match)
