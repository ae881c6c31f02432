"""Flattens a run into rows: each thing that it was seen to do, and where. Nothing here knows the report."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache

from pipeline.symptoms import failures, matching
from pipeline.symptoms.lines import MOST_LINES, lines_in
from pipeline.symptoms.matching import Likeness, likeness
from pipeline.symptoms.obstacles import may_be_bug
from store.observations import Chain, Difference, Raised, Twin
from store.runs import Limit, Run

IN_RESULT = (Difference.TYPE, Difference.SHAPE, Difference.DTYPE, Difference.VALUES, Difference.INPUTS)
IN_DETAIL = (Difference.GRADIENTS, Difference.ALIASING, Difference.STRIDES)
_ECHOED = 20  # characters of an error's message, by which a printed line is known to repeat it


class RowKind(StrEnum):
    """Of two rows that the report supports equally, that of the earlier kind describes the bug."""

    ERROR = "error"
    CRASH = "crash"
    LIMIT = "limit"
    CHECK = "check"  # the script's own check fails
    DIFFERENCE = "difference"  # from eager mode
    FINISHED = "finished"  # a statement raises nothing
    GRAPH_BREAK = "graph_break"
    RECOMPILE = "recompile"
    WARNING = "warning"
    PRINTED = "printed"


@dataclass(frozen=True)
class Row:
    kind: RowKind
    text: str  # a printed line as it is, and anything else in a few words
    lines: tuple[int, ...] = ()  # of the script
    chain: Chain = ()  # of an error, a check, a warning or a graph break
    is_caught: bool = False
    eager_error: Raised | None = None  # of an error: what eager mode raises, if that has the same message
    twin: Twin | None = None
    count: int = 0  # of recompiles, or of the times that a statement finished


@lru_cache(maxsize=512)
def rows_of(run: Run) -> tuple[Row, ...]:
    return tuple(row for detector in DETECTORS for row in detector(run))


def _endings(run: Run) -> Iterator[Row]:
    if failures.crash_signal(run):
        yield Row(RowKind.CRASH, failures.describe(run), failures.crash_lines(run))
    if run.limit in (Limit.TIME, Limit.MEMORY):
        yield Row(RowKind.LIMIT, f"it reaches the {run.limit} limit")


def _errors(run: Run) -> Iterator[Row]:
    for chain in filter(may_be_bug, failures.all_errors(run)):
        is_caught = chain != failures.failure(run)
        eager = (error for error in failures.eager_errors(run) if _is_eagers(error, chain))
        lines = failures.script_lines(chain)
        row = Row(RowKind.ERROR, matching.headline(chain), lines, chain, is_caught, next(eager, None))
        if not failures.is_own_assertion(chain):
            yield row
        elif chain[0].type == "AssertionError" or not is_caught:  # a script may raise and catch to make a point
            said = row.text if chain[0].message.strip() else matching.script_line(chain)
            yield replace(row, kind=RowKind.CHECK, text=f"the script's own check fails: {said}")


def _is_eagers(error: Raised, chain: Chain) -> bool:
    known = replace(error, type="RuntimeError") if failures.is_from_interpreter(chain) else error
    return likeness(known, chain, share=1.0) >= Likeness.QUOTED


def _differences(run: Run) -> Iterator[Row]:
    for twin in failures.twins(run):
        if twin.difference == Difference.ONLY_EAGER_RAISED and twin.eager_error:
            text = f"the compiled call returns, where eager mode raises {matching.headline([twin.eager_error])}"
            yield Row(RowKind.DIFFERENCE, text, (twin.line,), twin=twin)
        elif twin.difference in (*IN_RESULT, *IN_DETAIL):
            compiled, eager = (" ".join(side.split())[:80] for side in (twin.compiled, twin.eager))
            text = f"the compiled call differs from eager mode in its {twin.difference}: {compiled} instead of {eager}"
            yield Row(RowKind.DIFFERENCE, text, (twin.line,), twin=twin)


def _warnings(run: Run) -> Iterator[Row]:
    """Any statement that ended may have warned."""
    ended = tuple(statement.line for statement in failures.statements(run) if statement.ended)
    for category, _, message in (text.partition(": ") for text in run.warnings):
        warning = (Raised(category, message),)
        yield Row(RowKind.WARNING, matching.headline(warning), ended, warning)


def _finished(run: Run) -> Iterator[Row]:
    """Not a statement that catches errors, which ends whether or not the call inside it raises."""
    for statement in failures.statements(run):
        if statement.ended and not statement.swallowed:
            yield Row(RowKind.FINISHED, "no error is raised", (statement.line,), count=statement.ended)


def _of_dynamo(run: Run) -> Iterator[Row]:
    if not run.observed or not run.succeeded:
        return
    calls = tuple(dict.fromkeys(twin.line for twin in run.observed.twins))
    for reason in run.observed.graph_breaks:
        text = f"a graph break: {matching.headline([Raised('', reason)]).lstrip(': ')}"
        yield Row(RowKind.GRAPH_BREAK, text, calls, (Raised("Unsupported", reason),))
    if count := run.observed.times_recompiled:
        yield Row(RowKind.RECOMPILE, f"it recompiles {'once' if count == 1 else f'{count} times'}", calls, count=count)


def _printed(run: Run) -> Iterator[Row]:
    """Without the lines that repeat an error which the script caught, since that has a row already."""
    lines = lines_in(run.stdout)
    messages = [chain[0].message.strip() for chain in failures.caught(run) if chain[0].message.strip()]
    for line in lines if run.succeeded and len(lines) <= MOST_LINES else ():
        is_echo = any(said.split("\n")[0][:_ECHOED] in line or line.strip() in said for said in messages)
        if not is_echo:
            printing = (
                statement.line for statement in failures.statements(run) if line in statement.printed.split("\n")
            )
            yield Row(RowKind.PRINTED, line, tuple(printing))


# Each finds one sort of thing in a run. The kind of its rows decides how they are matched, rated and worded.
DETECTORS: list[Callable[[Run], Iterator[Row]]] = [
    _errors, _differences, _warnings, _finished, _endings, _of_dynamo, _printed,
]  # fmt: skip
