"""Sometimes raising is the fix."""

from enum import StrEnum

from pipeline.symptoms import failures, matching
from pipeline.symptoms.missing_error import ASKS_FOR_ERROR
from pipeline.symptoms.obstacles import obstacle_in
from pipeline.symptoms.way import View, touches
from store.observations import Raised
from store.symptoms import Symptom, SymptomKind

_STILL_ALIKE = 0.5  # a message that keeps this share of the words that were complained of has only been touched up


class Rightness(StrEnum):
    """Why an error is taken for the correct behaviour."""

    AS_EAGER = "as_eager"
    ASKED_FOR = "asked_for"
    BETTER_THAN_A_CRASH = "better_than_a_crash"
    REWORDED = "reworded"


def correct_error(symptom: Symptom, then: View, now: View) -> tuple[Raised, Rightness] | None:
    """The error that the current release rightly raises where ``then`` showed the bug."""
    for chain in failures.all_errors(now.run):
        error = chain[0]
        if failures.is_own_assertion(chain) or failures.is_internal(error) or obstacle_in(chain):
            continue
        if any(matching.same_error(known, error) for known in symptom.beside):
            continue
        if _eager_raises(error, then) and _eager_raises(error, now):
            return error, Rightness.AS_EAGER
        if not touches(now.run, chain, symptom.lines):
            continue
        if symptom.exact and not any(matching.matches(old, chain, _STILL_ALIKE) for old in symptom.errors):
            return error, Rightness.REWORDED
        if error.type in matching.GRAPH_BREAKS:
            continue
        was_internal = any(map(failures.is_internal_assert, symptom.seen))
        was_never_right = symptom.kind == SymptomKind.CRASH or was_internal
        if now.claims.says(ASKS_FOR_ERROR) and (was_never_right or symptom.kind == SymptomKind.WRONG_RESULT):
            return error, Rightness.ASKED_FOR
        if was_never_right:
            return error, Rightness.BETTER_THAN_A_CRASH
    return None


def _eager_raises(error: Raised, view: View) -> bool:
    raised = failures.eager_errors(view.run)
    if not failures.twins(view.run) and (eager := view.uncompiled()):
        raised = list(failures.failure(eager)[:1])
    return any(matching.same_error(other, error) for other in raised)
