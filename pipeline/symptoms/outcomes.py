"""The outcome of a run under a symptom: the bug, a pass, another failure, or no evidence at all."""

from dataclasses import replace

from pipeline.sandbox.fault_texts import fault_in
from pipeline.scripts import checks
from pipeline.symptoms import failures, matching
from pipeline.symptoms.lines import lines_in, without
from pipeline.symptoms.matching import Likeness, likeness
from pipeline.symptoms.obstacles import obstacle, obstacle_in
from pipeline.symptoms.recognising import is_asked_for, is_case, row_kind, symptom_of
from pipeline.symptoms.rows import IN_RESULT, Row, RowKind, rows_of
from pipeline.symptoms.words import rare_words
from store.findings import Outcome
from store.observations import Chain, Difference, Twin
from store.runs import Capability, Run
from store.symptoms import Symptom, SymptomKind

_SEEN_BY = {SymptomKind.GRAPH_BREAK: Capability.GRAPH_BREAKS, SymptomKind.RECOMPILE: Capability.RECOMPILES}
_STILL_ALIKE = 2  # rare words that a warning keeps when it is reworded


def cases(run: Run, symptom: Symptom, text_match: float) -> list[Row]:
    """Each showing of the bug in the run. A fault of the machine is the bug only if the report quotes that fault."""
    if run.fault and not any(fault_in(error.message) == run.fault for error in symptom.errors):
        return []
    found = [row for row in rows_of(run) if is_case(row, symptom, text_match)]
    if row_kind(symptom) != RowKind.PRINTED:
        return found
    if not symptom.right_output:  # any one line of it may be a control
        return found if checks.was_printed("\n".join(symptom.output), run.stdout) else []
    surplus = without(lines_in(run.stdout), symptom.right_output)
    return [row for row in found if row.text in surplus]


def outcome(run: Run, symptom: Symptom, text_match: float) -> Outcome:
    if cases(run, symptom, text_match):
        return Outcome.BUG
    if obstacle(run) or _SEEN_BY.get(symptom.kind) in run.blind:
        return Outcome.CANNOT_RUN
    if shows_instead(run, symptom):
        return Outcome.OTHER_FAILURE
    match row_kind(symptom):
        case RowKind.FINISHED:
            return _raises_properly(run, symptom)
        case RowKind.DIFFERENCE:
            return _agrees_with_eager(run, symptom)
        case RowKind.PRINTED if not symptom.correct_error and _got_past(run, symptom) == Outcome.PASS:
            is_right = symptom.right_output and not without(symptom.right_output, lines_in(run.stdout))
            return Outcome.PASS if is_right else Outcome.OTHER_FAILURE
    return _got_past(run, symptom)


def shows_instead(run: Run, symptom: Symptom) -> str:
    """Another graph break, or a warning about the same things. Either may be the reported one in new words."""
    kind = row_kind(symptom)
    others = [row for row in rows_of(run) if row.kind == kind]
    if kind == RowKind.GRAPH_BREAK:
        return next((row.text for row in others if not is_asked_for(row, symptom.ignored)), "")
    if kind == RowKind.WARNING:
        reported = rare_words(" ".join(matching.lines_of(symptom.errors[0].message)))
        return next(
            (row.text for row in others if len(reported & rare_words(row.chain[0].message)) >= _STILL_ALIKE), ""
        )
    return ""


def _got_past(run: Run, symptom: Symptom) -> Outcome:
    """A pass needs the statements that showed the bug to run to their end, or to raise the correct error."""
    correct, ending = symptom.correct_error, failures.failure(run)

    def is_correct(chain: Chain) -> bool:
        return bool(correct and chain and matching.same_error(correct, chain[0]))

    if (ending or not run.succeeded) and not is_correct(ending):
        return Outcome.OTHER_FAILURE
    if not run.key.observer or not symptom.lines:
        return Outcome.PASS
    if not run.observed:
        return Outcome.CANNOT_RUN
    swallowed = [chain for chain in failures.caught(run) if failures.touches(run, chain, symptom.lines)]
    for chain in swallowed:
        if not is_correct(chain) and not any(matching.same_error(known, chain[0]) for known in symptom.beside):
            return Outcome.CANNOT_RUN if obstacle_in(chain) else Outcome.OTHER_FAILURE
    if any(map(is_correct, (ending, *swallowed))):
        return Outcome.PASS
    statements = (run.observed.statement_at(line) for line in symptom.lines)
    return Outcome.PASS if all(statement.ended for statement in statements if statement) else Outcome.CANNOT_RUN


def _raises_properly(run: Run, symptom: Symptom) -> Outcome:
    raised = [chain for chain in failures.all_errors(run) if failures.touches(run, chain, symptom.lines)]
    statement = run.observed.statement_at(symptom.lines[0]) if run.observed else None
    if not raised or any(map(obstacle_in, raised)):
        return Outcome.CANNOT_RUN if run.succeeded else Outcome.OTHER_FAILURE
    wanted = [error.type for error in symptom.errors]
    is_proper = not any(failures.is_internal_assert(chain[0]) for chain in raised)
    is_wanted = not wanted or any(chain[0].type in wanted for chain in raised)
    return Outcome.PASS if is_proper and is_wanted and statement and not statement.ended else Outcome.OTHER_FAILURE


def _agrees_with_eager(run: Run, symptom: Symptom) -> Outcome:
    """A call that could not be compared passes here, and makes a fix weak."""
    twins = [twin for twin in failures.twins(run) if twin.line in symptom.lines]
    if any(twin.difference in (*IN_RESULT, Difference.ONLY_COMPILED_RAISED) for twin in twins):
        return Outcome.OTHER_FAILURE
    if {twin.line for twin in twins} != set(symptom.lines):
        return Outcome.CANNOT_RUN if run.succeeded else Outcome.OTHER_FAILURE
    raising = [twin for twin in twins if twin.compiled_error]
    if symptom.kind != SymptomKind.MISSING_ERROR or not raising:
        return _got_past(run, symptom)
    return Outcome.PASS if all(map(_raises_alike, raising)) else Outcome.OTHER_FAILURE


def _raises_alike(twin: Twin) -> bool:
    ours, eagers = twin.compiled_error, twin.eager_error
    if not ours or not eagers:
        return False
    return ours.type == eagers.type or likeness(replace(eagers, type=ours.type), [ours], 0.5) >= Likeness.QUOTED


def learn_symptom(run: Run) -> Symptom | None:
    """The symptom that is this run's own failure. None if it passed, or says nothing about torch."""
    endings = [row for row in rows_of(run) if row.kind == RowKind.CRASH and not run.fault]
    if not obstacle(run):
        endings += [row for row in rows_of(run) if row.kind in (RowKind.ERROR, RowKind.CHECK) and not row.is_caught]
    return replace(symptom_of(endings[0]), description=failures.describe(run), reported=False) if endings else None
