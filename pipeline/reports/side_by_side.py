"""What the reporter's script did on two releases, as lines that a maintainer can compare."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from pipeline.symptoms import failures, matching, outcomes
from pipeline.symptoms.lines import lines_in, without
from pipeline.symptoms.recognising import row_kind
from pipeline.symptoms.rows import IN_DETAIL, IN_RESULT, Row, RowKind, rows_of
from pipeline.verdict.evidence import PRECEDENCE
from store.findings import Finding, Outcome
from store.observations import Difference, Twin
from store.repros import Repro
from store.runs import Run
from store.store import Store
from store.symptoms import Symptom, SymptomKind

_MOST_PRINTED = 400  # lines. The Runs tab has all of them
_MOST_OF_A_KIND = 5
_LINES_OF_A_CHECK = 3
_COMPARED = {
    Difference.NONE: "agrees with eager mode",
    Difference.ROUNDING: "agrees with eager mode, but for rounding",
    Difference.RANDOM_NUMBERS: "draws other random numbers than eager mode",
    Difference.UNKNOWN: "could not be compared with eager mode",
    Difference.ONLY_COMPILED_RAISED: "raises, where eager mode does not",
    Difference.BOTH_RAISED: "raises, as eager mode does",
}


@dataclass(frozen=True)
class Line:
    """One thing that a run did."""

    label: str  # such as "prints" or "raises"
    text: str
    is_bug: bool = False
    is_reference: bool = False  # it is what eager mode gives for the line before it


@dataclass(frozen=True)
class ReleaseOutput:
    runs: tuple[Run, ...]  # all on one release. The first is the one that is shown
    outcome: Outcome | None  # None if nothing tells the bug
    lines: tuple[Line, ...]

    @property
    def release(self) -> str:
        return self.runs[0].release


@dataclass(frozen=True)
class SideBySide:
    repro: Repro  # without the checks that we added
    deciding: frozenset[int]  # numbers of its lines
    callers: frozenset[int]  # the lines that led to an error or a crash at a deciding one
    sides: tuple[ReleaseOutput, ...]  # the older first. Fewer than two if it ran on fewer releases
    symptom: Symptom | None  # tells the bug in these runs


def side_by_side(store: Store, finding: Finding, text_match: float) -> SideBySide | None:
    """None if the finding has no script."""
    if not finding.repro:
        return None
    runs = store.runs.get(finding.measured.runs)
    observed = finding.measured.observed_script and store.runs.script(finding.measured.observed_script)
    return compare(finding, finding.repro, runs, observed or finding.repro.script, text_match)


def symptoms_by_script(finding: Finding) -> dict[str, Symptom | None]:
    """A symptom tells the bug in one script only. That which was observed comes first."""
    measured = finding.measured
    observed = {measured.observed_script: measured.observed_symptom} if measured.observed_script else {}
    return observed | ({finding.repro.digest: finding.symptom} if finding.repro else {})


def compare(finding: Finding, repro: Repro, runs: Sequence[Run], observed: str, text_match: float) -> SideBySide:
    """``observed`` is the text whose runs decided, which may have lines that ``repro`` lacks, or lack some."""
    script, symptom = next(iter(symptoms_by_script(finding).items()))
    by_release: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: not run.observed):
        if run.key.script == script:
            by_release.setdefault(run.release, []).append(run)
    sides = tuple(_side(by_release[release], symptom, text_match) for release in _releases(finding, by_release))
    own = repro.without_checks()
    lines = _moved(_deciding(symptom, sides), observed, own.script)
    deciding = _innermost(symptom, lines)
    return SideBySide(own, frozenset(deciding), frozenset(lines) - set(deciding), sides, symptom)


def _innermost(symptom: Symptom | None, lines: list[int]) -> list[int]:
    """The lines of an error or a crash are a stack, which Python's fault handler prints the other way round."""
    kind = row_kind(symptom) if symptom else None
    return lines[-1:] if kind in (RowKind.ERROR, RowKind.CHECK) else lines[:1] if kind == RowKind.CRASH else lines


def _releases(finding: Finding, ran: Mapping[str, object]) -> list[str]:
    """The current one, after the last that differs in the bug, or else after the oldest."""
    current, judged = finding.measured.current, dict(finding.measured.releases)
    older = [name for name in (*judged, *dict(finding.measured.outputs)) if name in ran and name != current]
    wanted = Outcome.PASS if judged.get(current or "") == Outcome.BUG else Outcome.BUG
    differing = [name for name in older if judged.get(name) == wanted]
    chosen = differing[-1:] or older[:1] or [name for name in ran if name != current][:1]
    return [*chosen, current] if current and current in ran else chosen


def _side(runs: Sequence[Run], symptom: Symptom | None, text_match: float) -> ReleaseOutput:
    if not symptom:
        return ReleaseOutput(tuple(runs), None, tuple(lines_of(runs[0], None, text_match)))
    judged = {run.id: outcomes.outcome(run, symptom, text_match) for run in runs}
    ordered = sorted(runs, key=lambda run: PRECEDENCE.index(judged[run.id]))
    return ReleaseOutput(tuple(ordered), judged[ordered[0].id], tuple(lines_of(ordered[0], symptom, text_match)))


def lines_of(run: Run, symptom: Symptom | None, text_match: float) -> Iterator[Line]:
    """What it printed, what was observed in it that bears on ``symptom``, and how it ended."""
    cases = outcomes.cases(run, symptom, text_match) if symptom else []
    wrong = {case.text for case in cases if case.kind == RowKind.PRINTED}
    printed = run.stdout.rstrip().splitlines()
    yield from (Line("prints", text, text in wrong) for text in printed[:_MOST_PRINTED])
    if unshown := len(printed[_MOST_PRINTED:]):
        yield Line("prints", f"… and {unshown:,} more lines")
    yield from _of_twins(run, symptom, cases)
    yield from _of_logs(run, symptom, cases)
    for chain in failures.caught(run)[:_MOST_OF_A_KIND]:
        yield Line("catches", matching.headline(chain), any(case.chain == chain for case in cases))
    yield _ending(run, cases)


def _of_twins(run: Run, symptom: Symptom | None, cases: Sequence[Row]) -> Iterator[Line]:
    is_about_them = bool(symptom and symptom.differences)
    shown = [
        twin
        for twin in dict.fromkeys(failures.twins(run))
        if twin.difference in IN_RESULT or (is_about_them and symptom and twin.line in symptom.lines)
    ]
    buggy = [case.twin for case in cases]
    for twin in sorted(shown, key=lambda twin: twin not in buggy)[:_MOST_OF_A_KIND]:
        yield from _of_twin(twin, twin in buggy)


def _of_twin(twin: Twin, is_bug: bool) -> Iterator[Line]:
    if twin.difference == Difference.ONLY_EAGER_RAISED and twin.eager_error:
        yield Line("compiled", "raises nothing", is_bug)
        yield Line("eager", matching.headline([twin.eager_error]), is_reference=True)
    elif twin.difference in (*IN_RESULT, *IN_DETAIL):
        part = "" if twin.difference == Difference.VALUES else f"{twin.difference}: "
        yield Line("compiled", part + twin.compiled, is_bug)
        yield Line("eager", part + twin.eager, is_reference=True)
    else:
        yield Line("compiled", _COMPARED.get(twin.difference, twin.difference))


def _of_logs(run: Run, symptom: Symptom | None, cases: Sequence[Row]) -> Iterator[Line]:
    """Graph breaks, recompiles and warnings are common, so each is shown only where it is the symptom."""
    kind = row_kind(symptom) if symptom else None
    label, absent = {
        RowKind.GRAPH_BREAK: ("Dynamo", "no graph break"),
        RowKind.RECOMPILE: ("Dynamo", "no recompile"),
        RowKind.WARNING: ("warns", "no warning"),
    }.get(kind or RowKind.ERROR, ("", ""))
    if not label or not run.observed:
        return
    rows = sorted((row for row in rows_of(run) if row.kind == kind), key=lambda row: row not in cases)
    yield from (Line(label, row.text, row in cases) for row in rows[:_MOST_OF_A_KIND])
    if not rows and run.succeeded:
        yield Line(label, absent)


def _ending(run: Run, cases: Sequence[Row]) -> Line:
    chain = failures.failure(run)
    if run.succeeded and not chain and not failures.crash_signal(run):
        return Line("ends", "with no error", any(case.kind == RowKind.FINISHED for case in cases))
    is_bug = any(case.kind in (RowKind.CRASH, RowKind.LIMIT) or (chain and case.chain == chain) for case in cases)
    if not chain or run.limit or failures.crash_signal(run):
        return Line("ends", failures.describe(run), is_bug)
    if not failures.is_own_assertion(chain):
        return Line("raises", matching.headline(chain), is_bug)
    # Past its first line, the message of a check says by how much it failed.
    message = [line.strip() for line in chain[0].message.split("\n") if line.strip()][:_LINES_OF_A_CHECK]
    return Line("raises", f"{chain[0].type}: " + ("\n".join(message) or matching.script_line(chain)), is_bug)


def _deciding(symptom: Symptom | None, sides: Sequence[ReleaseOutput]) -> list[int]:
    """The symptom's lines, or else those that fail or whose output differs. Any statement may have warned."""
    if symptom and symptom.kind == SymptomKind.WARNING:
        return []
    if symptom and symptom.lines:
        return list(symptom.lines)
    runs = [side.runs[0] for side in sides]
    rows = [row for run in runs for row in rows_of(run)]
    changed = without(lines_in(runs[0].stdout), lines_in(runs[-1].stdout)) if runs else []
    failing = [row for row in rows if row.kind in (RowKind.ERROR, RowKind.CHECK, RowKind.CRASH, RowKind.DIFFERENCE)]
    printing = [row for row in rows if row.kind == RowKind.PRINTED and row.text in changed]
    return [line for row in failing or printing for line in row.lines]


def _moved(lines: Sequence[int], observed: str, own: str) -> list[int]:
    """Their numbers in ``own``. If all are of our check, the line that this replaced or follows stands for them."""
    same, nearest = {}, {}
    matcher = SequenceMatcher(None, observed.split("\n"), own.split("\n"), autojunk=False)
    for change, start, end, own_start, own_end in matcher.get_opcodes():
        for step, line in enumerate(range(start + 1, end + 1), 1):
            if change == "equal":
                same[line] = own_start + step
            nearest[line] = max(own_end, 1)
    return [same[line] for line in lines if line in same] or [nearest[line] for line in lines[:1] if line in nearest]
