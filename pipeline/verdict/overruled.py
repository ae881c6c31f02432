"""Follows a maintainer's ruling on an output: the symptom that it defines, and the hypothesis to put on trial."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.notes import Code
from pipeline.symptoms import failures, outcomes
from pipeline.symptoms.lines import lines_in, without
from pipeline.symptoms.recognising import is_case, symptom_of
from pipeline.symptoms.rows import RowKind, rows_of
from pipeline.verdict.evidence import Hypothesis, Rightness
from store.findings import Outcome
from store.overrulings import Overruling
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

# A script that fails is judged by that, and one that prints by its output. Warnings are the likeliest to be beside it.
_KINDS = (
    RowKind.CRASH, RowKind.LIMIT, RowKind.ERROR, RowKind.CHECK, RowKind.DIFFERENCE, RowKind.PRINTED,
    RowKind.GRAPH_BREAK, RowKind.RECOMPILE, RowKind.WARNING,
)  # fmt: skip


def symptom_of_bug(bug: Sequence[Run], other: Sequence[Run], text_match: float) -> Symptom | None:
    """What sets the runs of one release apart from those of another, or else the most telling thing that they do."""
    found = _difference(bug, other, text_match) or _difference(bug, (), text_match)
    return found if found and outcomes.outcome(bug[0], found, text_match) == Outcome.BUG else None


def symptom_beside_right(
    bug: Sequence[Run], right: Sequence[Run], known: Symptom | None, text_match: float
) -> Symptom | None:
    """One under which the first of ``bug`` has the bug and the first of ``right`` passes. ``known`` is tried first."""
    for symptom in filter(None, (known, _difference(bug, right, text_match))):
        if symptom.output:
            symptom = replace(symptom, right_output=tuple(_steady_lines(right)))
        if symptom.kind != SymptomKind.MISSING_ERROR and (errors := failures.all_errors(right[0])):
            symptom = replace(symptom, correct_error=errors[0][0])
        judged = [outcomes.outcome(runs[0], symptom, text_match) for runs in (bug, right)]
        if judged == [Outcome.BUG, Outcome.PASS]:
            return replace(symptom, reported=True)
    return None


def hypothesis_of(overruling: Overruling, symptom: Symptom, repro: Repro) -> Hypothesis:
    rightness = Rightness.RULED if symptom.correct_error else None
    return Hypothesis(repro, symptom, rightness=rightness, ruling=Code.OVERRULED(by=overruling.by, what=overruling))


def _steady_lines(runs: Sequence[Run]) -> list[str]:
    """What every one of the runs prints. The rest depends on the seed."""
    lines = lines_in(runs[0].stdout)
    for run in runs[1:]:
        lines = without(lines, without(lines, lines_in(run.stdout)))
    return lines


def _difference(bug: Sequence[Run], other: Sequence[Run], text_match: float) -> Symptom | None:
    theirs = rows_of(other[0]) if other else ()
    printed = without(_steady_lines(bug), lines_in(other[0].stdout) if other else ())
    their_error = failures.failure(other[0]) if other else ()
    for kind in _KINDS:
        rows = [row for row in rows_of(bug[0]) if row.kind == kind]
        if kind != RowKind.PRINTED:
            for symptom in map(symptom_of, rows):
                if not any(is_case(row, symptom, text_match) for row in theirs):
                    return symptom
        elif their_error and bug[0].succeeded and (line := failures.first_statement(other[0], their_error)):
            return Symptom(SymptomKind.MISSING_ERROR, "no error is raised", lines=(line,), count=1)
        elif rows := [row for row in rows if row.text in printed]:
            lines = tuple(dict.fromkeys(line for row in rows for line in row.lines))
            return replace(symptom_of(rows[0]), output=tuple(row.text for row in rows), lines=lines)
    return None
