"""From the rows of all the scripts of an issue to what the bug is. Pure: recorded runs are all that it needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pipeline.notes import Code
from pipeline.scripts import judging
from pipeline.symptoms import failures, outcomes
from pipeline.symptoms.claims import WORDING, Claims
from pipeline.symptoms.recognising import symptom_of
from pipeline.symptoms.rows import RowKind
from pipeline.verdict.correct import correct_error
from pipeline.verdict.evidence import Hypothesis
from pipeline.verdict.histories import Nearness, ScriptRuns, histories_of
from pipeline.verdict.printed import Printed
from pipeline.verdict.support import Naming, Rated
from store.findings import Outcome
from store.observations import Difference
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

_EXPECTED = {Difference.ROUNDING: Code.ONLY_ROUNDING, Difference.RANDOM_NUMBERS: Code.ONLY_RANDOM_NUMBERS}


@dataclass(frozen=True)
class Ranked:
    """A hypothesis, and the run that gave rise to it."""

    hypothesis: Hypothesis
    script: ScriptRuns
    run: Run


def rate(scripts: Sequence[ScriptRuns], claims: Claims, text_match: float) -> list[Rated]:
    rated = []
    for script in scripts:
        printed = Printed(script, claims)
        rated += [Rated(history, claims, printed, text_match) for history in histories_of(script, text_match)]
    return rated


def rank(rated: Sequence[Rated]) -> list[Ranked]:
    """The best first. What the current release still has comes before what is gone, unless it gives way to that."""
    counted = sorted((row for row in rated if row.counts), key=_order, reverse=True)
    gone = [row for row in counted if not row.history.stays]
    staying = [
        row
        for row in counted
        if row.history.stays and not any(_yields_to(row, other) for other in gone) and not _is_overtaken(row, rated)
    ]
    fixes = [_ranked(row, gone, rated) for row in gone]
    fixes.sort(key=lambda fix: (fix.hypothesis.symptom.reported, _passes_now(fix, rated[0].text_match)), reverse=True)
    return [*(_ranked(row, staying, rated) for row in staying), *fixes]


def _order(row: Rated) -> tuple[object, ...]:
    is_on_topic = row.is_described and row.support.naming != Naming.ANOTHER
    is_quoted_error = row.support.is_quoted and row.history.kind == RowKind.ERROR and not row.may_be_a_control
    is_telling = is_quoted_error or row.support.is_suspect
    return is_on_topic, is_quoted_error, is_telling, -list(RowKind).index(row.history.kind), row.support


def _is_mild(row: Rated) -> bool:
    """Whether it could as well be a control, which scripts show beside the bug."""
    if row.support.is_suspect:
        return False
    return row.history.last.row.is_caught or row.history.kind in (RowKind.PRINTED, RowKind.FINISHED)


def _yields_to(staying: Rated, gone: Rated) -> bool:
    """Whether what has changed says more about the bug than what has stayed."""
    if gone.support.nearness == Nearness.FAR and staying.support.nearness > Nearness.FAR:
        return False
    are_printed = staying.history.kind == gone.history.kind == RowKind.PRINTED
    if are_printed and staying.support.is_quoted and gone.support.nearness < staying.support.nearness:
        return False  # it was gone before the report was made
    if are_printed and not gone.support.is_suspect and staying.printed.as_reported(staying.history.script.now):
        return False  # all that the report shows is still printed
    if gone.support.is_quoted and not staying.support.is_quoted and staying.support.naming < Naming.IN_TITLE:
        return True
    are_two_errors = staying.history.kind == gone.history.kind == RowKind.ERROR
    if _is_mild(staying) and not are_two_errors:
        return gone.is_described or not staying.is_described
    # A clear error that the reporter's release does not raise has taken the place of the bug, quoted or not.
    is_new = staying.support.nearness == Nearness.FAR and gone.support.nearness == Nearness.NEAREST
    is_clear = staying.history.kind == RowKind.ERROR and not staying.support.is_suspect
    return is_new and is_clear and (gone.support.is_suspect or not are_two_errors)


def _is_overtaken(row: Rated, rated: Sequence[Rated]) -> bool:
    """Whether the script no longer behaves as reported: beside this row it has an error that is new since then."""
    return _is_mild(row) and any(
        other.history.script is row.history.script
        and other.history.kind in (RowKind.ERROR, RowKind.CRASH)
        and other.history.stays
        and other.support.nearness < row.support.nearness
        and not other.support.is_quoted
        for other in rated
    )


def _passes_now(ranked: Ranked, text_match: float) -> bool:
    return outcomes.outcome(ranked.script.now, ranked.hypothesis.symptom, text_match) == Outcome.PASS


def _ranked(best: Rated, peers: Sequence[Rated], rated: Sequence[Rated]) -> Ranked:
    """The symptom covers every row of the best's kind in its script that the report supports."""
    history = best.history
    script, showing = history.script, history.last if history.stays else best.quoted_showing or history.last
    group = [row for row in rated if row.counts and row.history.script is script and row.history.kind == history.kind]
    symptom, only_changed = _widened(symptom_of(showing.row), best, group), False
    if history.kind == RowKind.PRINTED:
        wrong = [seen.row for row in group if row in peers for seen in row.history.showings if seen.run is showing.run]
        right, only_changed = best.printed.right_output(wrong, showing.run)
        right = right or ([] if history.stays else _as_without_the_trigger(script, showing.run.release, rated))
        symptom = _of_output(symptom, script, showing.run, {row.text for row in wrong}, right)
    beside = tuple(replace(chain[0], frames=()) for chain in failures.caught(showing.run) if chain != showing.row.chain)
    is_quoted = any(row.support.is_quoted for row in peers if row.history.script is script)
    symptom = replace(symptom, reported=best.is_described, quoted=is_quoted and best.is_described, beside=beside)
    hypothesis = Hypothesis(script.repro, symptom, only_changed and bool(symptom.right_output))
    if history.stays:
        return Ranked(replace(hypothesis, doubt=_doubt(best)), script, showing.run)
    if outcomes.outcome(script.now, symptom, best.text_match) == Outcome.OTHER_FAILURE:
        error, rightness = correct_error(symptom, script, showing.run, best.claims)
        hypothesis = replace(hypothesis, symptom=replace(symptom, correct_error=error), rightness=rightness)
    return Ranked(replace(hypothesis, remaining=tuple(_remaining(hypothesis, script, rated))), script, showing.run)


def _widened(symptom: Symptom, best: Rated, group: Sequence[Rated]) -> Symptom:
    claims, text = best.claims, best.history.script.repro.script
    match best.history.kind:
        case RowKind.ERROR:
            chains = (row.quoted_showing.row.chain for row in group if row.quoted_showing)
            errors = tuple(dict.fromkeys(error for chain in chains for error in best.quotes_of(chain)))
            return replace(symptom, errors=errors, exact=bool(errors) and claims.says(WORDING))
        case RowKind.DIFFERENCE:
            alike = (row.history.symptom for row in group if row.history.symptom.differences == symptom.differences)
            return replace(symptom, lines=tuple(dict.fromkeys(line for other in alike for line in other.lines)))
        case RowKind.FINISHED:
            return replace(symptom, errors=claims.errors_asked_for, count=best.history.symptom.count)
        case RowKind.GRAPH_BREAK:  # where the report quotes none, any break is the bug
            errors = best.quoted_showing.row.chain if best.quoted_showing else ()
            return replace(symptom, errors=errors, ignored=claims.breaks_on_purpose(text))
        case RowKind.RECOMPILE:
            return replace(symptom, count=best.history.symptom.count)
    return symptom


def _as_without_the_trigger(script: ScriptRuns, release: str, rated: Sequence[Rated]) -> list[str]:
    """What the script prints now, if another form of it, such as one without a variable, printed that all along."""
    now = script.steady_lines(script.now)
    forms = {row.history.script for row in rated if row.history.script.candidate == script.candidate} - {script}
    earlier = (form.steady_lines(run) for form in forms if (run := form.on(release)) and run.succeeded)
    return now if script.now.succeeded and now in earlier else []


def _of_output(symptom: Symptom, script: ScriptRuns, run: Run, wrong: set[str], right: Sequence[str]) -> Symptom:
    """The statements that must run again for a pass. A `print` that announces the bug need not: its `if` must."""
    rows = [row for row in script.rows(run) if row.kind == RowKind.PRINTED and row.text in wrong]
    deciding = ((line, judging.deciding_statement(script.repro.script, line)) for row in rows for line in row.lines)
    lines = tuple(dict.fromkeys(statement.lineno if statement else line for line, statement in deciding))
    output = tuple(row.text for row in rows)
    shown = " ".join(" ".join(output).split())
    description = f"it prints {shown[:120]}{'…' * (len(shown) > 120)}"
    return replace(symptom, description=description, lines=lines, output=output, right_output=tuple(right))


def _doubt(best: Rated) -> Code | None:
    """Why a bug that still shows may be none."""
    if best.may_be_a_control:
        return Code.MAY_BE_A_CONTROL
    differences = {twin.difference for twin in failures.twins(best.history.last.run)} - {Difference.NONE}
    is_explained = best.history.kind in (RowKind.CHECK, RowKind.PRINTED) and differences <= _EXPECTED.keys()
    return _EXPECTED[min(differences)] if differences and is_explained else None


def _remaining(fix: Hypothesis, script: ScriptRuns, rated: Sequence[Rated]) -> Iterator[str]:
    """What the script still does that is not known to be a control."""
    raises_rightly = fix.rightness or fix.symptom.kind == SymptomKind.MISSING_ERROR
    for row in rated:
        if row.history.script is not script or not row.history.stays or row.is_control:
            continue
        is_error = row.history.kind == RowKind.ERROR and not raises_rightly
        if row.support.is_suspect or is_error or (row.counts and not _is_mild(row) and not raises_rightly):
            yield symptom_of(row.history.last.row).description
