"""Sometimes raising is the fix."""

from pipeline.symptoms import failures, matching
from pipeline.symptoms.claims import ASKS_FOR_ERROR, Claims
from pipeline.symptoms.matching import Likeness, likeness
from pipeline.symptoms.obstacles import obstacle_in
from pipeline.verdict.evidence import Rightness
from pipeline.verdict.histories import ScriptRuns
from store.observations import Raised
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

_STILL_ALIKE = 0.5  # a message that keeps this share of the words that were complained of has only been touched up


def correct_error(
    symptom: Symptom, script: ScriptRuns, then: Run, claims: Claims
) -> tuple[Raised, Rightness] | tuple[None, None]:
    """The error that the current release rightly raises where ``then`` showed the bug."""
    now = script.now
    for chain in failures.all_errors(now):
        error = chain[0]
        is_old = any(matching.same_error(known, error) for known in symptom.beside)
        if is_old or not failures.is_clear(chain) or obstacle_in(chain):
            continue
        if _eager_raises(error, script, then) and _eager_raises(error, script, now):
            return error, Rightness.AS_EAGER
        if not failures.touches(now, chain, symptom.lines):
            continue
        if symptom.exact and all(likeness(old, chain, _STILL_ALIKE) < Likeness.QUOTED for old in symptom.errors):
            return error, Rightness.REWORDED
        if error.type in matching.GRAPH_BREAKS:
            continue
        was_never_right = symptom.kind == SymptomKind.CRASH or any(map(failures.is_internal_assert, symptom.seen))
        if claims.says(ASKS_FOR_ERROR) and (was_never_right or symptom.kind == SymptomKind.WRONG_RESULT):
            return error, Rightness.ASKED_FOR
        if was_never_right:
            return error, Rightness.BETTER_THAN_A_CRASH
    return None, None


def _eager_raises(error: Raised, script: ScriptRuns, run: Run) -> bool:
    raised = failures.eager_errors(run)
    if not failures.twins(run) and (eager := script.eager.get(run.release)):
        raised = list(failures.failure(eager)[:1])
    return any(matching.same_error(other, error) for other in raised)
