"""Checks that a submitted script gives torch the same work on the release that fails and on the one that passes.

However a script tells two releases apart, some value that it computes must differ between them. So it runs once more
on each with every value recorded, and the two records must agree up to the error. Code that a compiler sees cannot be
recorded, so a script that compiles runs a second time with the compilers off.
"""

import ast
import base64
import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pipeline.execution.issue_runs import IssueRuns
from pipeline.notes import Code
from pipeline.proposers.inside.auditor import MARK
from pipeline.proposers.oracles import ASKS_WHO_RUNS
from pipeline.proposers.rewriting import audited
from pipeline.scripts import source
from pipeline.scripts.uncompiled import switches
from pipeline.symptoms import failures, matching
from store.notes import Note
from store.runs import Mode, Run


class Event(NamedTuple):
    line: int
    value: str
    numbers: list[float]

    @property
    def is_error(self) -> bool:
        return self.value == "raised"


@dataclass(frozen=True)
class Record:
    """What the auditor saw in one run."""

    run: Run
    events: tuple[Event, ...] = ()
    texts: str = ""  # every string that the script made
    forbidden: Note | None = None
    gap: str = ""  # why it is not the whole story
    ran: frozenset[tuple[int, int]] = frozenset()  # the line and column of all that was evaluated

    @property
    def error_at(self) -> int:
        """The index of the event with the error that ended the run, or else the end. torch may wrap one in another."""
        errors = [index for index, event in enumerate(self.events) if event.is_error and not self.run.succeeded]
        first = errors.pop() if errors else len(self.events)
        while errors and errors[-1] == first - 1:
            first = errors.pop()
        return first


@dataclass(frozen=True)
class Audit:
    refusal: Note | None = None
    differs_at: int = 0
    gap: str = ""
    texts: str = ""
    called_torch: bool = False  # the expression that raised had something of torch's as callee or operand
    fails_uncompiled: bool = False


def read_record(run: Run) -> Record:
    _, mark, rest = run.stdout.rpartition(f"\n{MARK}")
    try:
        facts = json.loads(zlib.decompress(base64.b64decode(rest.partition("\n")[0]))) if mark else None
    except (ValueError, zlib.error):  # cut short by the cap on stored output
        facts = None
    if not facts:
        return Record(run, gap=f"no record was left on {run.release}")
    gaps = {
        "it runs in several threads or processes": f"{MARK}elsewhere" in run.stdout,
        "it computes too many values": facts["overflows"],
        f"line {facts['registers']} registers something with torch": facts["registers"],
    }
    line, what = facts["forbidden"] or (0, "")
    return Record(
        run,
        tuple(Event(*event) for event in facts["events"]),
        facts["texts"],
        Code.FORBIDDEN(line=line, what=what) if what else None,
        next((gap for gap, applies in gaps.items() if applies), ""),
        frozenset((line, column) for line, column in facts["ran"]),
    )


def _is_same(one: Event, other: Event) -> bool:
    """A release may be unable to give the values of a tensor, and then has no number for them."""
    pairs = zip(one.numbers, other.numbers, strict=False)
    close = (math.isclose(a, b, rel_tol=1e-2, abs_tol=1e-4) or (math.isnan(a) and math.isnan(b)) for a, b in pairs)
    return one[:2] == other[:2] and all(close)


def compare(failing: Record, passing: Record, may_raise: bool = False) -> Audit:
    """With ``may_raise``, the release that passes rightly raises another error."""
    before, end = failing.events[: failing.error_at], Event(0, "the end", [])
    after = (*passing.events, *[end] * len(before))

    def refused(event: Event) -> Audit:
        return Audit(Code.TELLS_RELEASES_APART(line=event.line, one=failing.run.release, other=passing.run.release))

    for index, (one, other) in enumerate(zip(before, after, strict=False)):
        if _is_same(one, other):
            continue
        if one.is_error or other.is_error:  # it caught something on one release alone
            return refused(one if one.is_error else other)
        # A release may call the script back more often than another. A branch needs a value that differs first.
        paths = [[event.line for event in events[index : len(before)]] for events in (failing.events, after)]
        return refused(one) if one.line == other.line and paths[0] != paths[1] else Audit(differs_at=one.line)
    # An error that both releases raise, and that is caught on only one, is no fix.
    swallowed = [event for event in after[len(before) :] if event.is_error and passing.run.succeeded]
    return refused(swallowed[0]) if swallowed and not may_raise else Audit()


def _ends_alike(one: Run, other: Run) -> bool:
    first, second = failures.failure(one), failures.failure(other)
    if not first or not second:
        return one.succeeded == other.succeeded
    return matching.same_error(first[0], second[0]) or matching.matches(first[0], second, 1.0)  # through a wrapper


def _only_when_compiled(script: str, uncompiled: Sequence[Record]) -> str:
    """What the script may do under a compiler that was not recorded without one."""
    if ASKS_WHO_RUNS.search(script):
        return "it asks whether it is being compiled"
    ran = {place for record in uncompiled for place in record.ran}
    calls = (node for node in source.nodes(script) if isinstance(node, ast.Call))
    line = min((call.lineno for call in calls if (call.lineno, call.col_offset) not in ran), default=0)
    return f"line {line} does not run with the compilers off" if line else ""


def _record(text: str, script: str, like: Run, runs: IssueRuns) -> Record:
    job = runs.job(script, like.release, like.key.attempt, cold=like.key.mode == Mode.COLD)
    return read_record(runs.make([replace(job, script=text, observing=False)])[0])


def audit(script: str, failing: Run, passing: Run | None, runs: IssueRuns, *, compares: bool, may_raise: bool) -> Audit:
    """``compares`` is for a bug that is an error. A wrong result is itself a value that differs between releases."""
    originals = [run for run in (failing, passing) if run and not run.limit]
    compilers_off = switches(script)
    forms = [audited(script, everywhere=not compilers_off)]
    if compilers_off:
        forms.append(source.prepend(audited(script, everywhere=True), compilers_off))
    records = [[_record(form, script, run, runs) for run in originals] for form in forms]
    every = [record for of_form in records for record in of_form]
    if not originals or originals[0] != failing:
        return Audit(next((record.forbidden for record in every if record.forbidden), None))
    gaps = [record.gap for record in every]
    for record, original in zip(records[0], originals, strict=True):
        gaps.append("" if _ends_alike(record.run, original) else "it ends otherwise when its values are recorded")
    for record, original in zip(records[-1], originals, strict=True):
        is_whole = record.run.succeeded or _ends_alike(record.run, original)
        gaps.append("" if is_whole else "it does not run with the compilers off")
    gaps.append(_only_when_compiled(script, records[-1]) if compilers_off else "")
    pairs = [of_form for of_form in records if compares and len(of_form) == 2 and not any(gaps)]
    compared = [compare(one, other, may_raise) for one, other in pairs]
    refusals = [record.forbidden for record in every] + [each.refusal for each in compared]
    shown, uncompiled = records[0][0], records[-1][0]
    return Audit(
        next(filter(None, refusals), None),
        next(filter(None, (each.differs_at for each in compared)), 0),
        next(filter(None, gaps), ""),
        " ".join(record.texts for record in every),
        any(event.is_error and event.numbers[0] for event in shown.events[shown.error_at :]),
        not failing.succeeded and _ends_alike(uncompiled.run, failing),
    )
