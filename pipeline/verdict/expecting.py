"""What a report leads one to look for in a script, although no run has shown it."""

from pipeline.scripts import comparisons, demands, judging
from pipeline.symptoms import failures, matching
from pipeline.symptoms.claims import FAILURE, WORDING, Claims
from pipeline.symptoms.lines import holding, lines_in
from pipeline.symptoms.pasted import read_pasted
from pipeline.symptoms.recognising import kind_of_error
from pipeline.symptoms.rows import IN_RESULT
from pipeline.verdict.histories import ScriptRuns
from store.symptoms import Symptom, SymptomKind

_CHECKS = ("assert", "raise ")


def expected_symptom(script: ScriptRuns, claims: Claims) -> Symptom | None:
    text, errors = script.repro.script, claims.telling_errors
    if claims.wants_error(text):
        line = judging.line_that_should_raise(text)
        if line and script.is_the_reporters and not failures.eager_errors(script.now):
            return Symptom(SymptomKind.MISSING_ERROR, "no error is raised", lines=(line,), count=1)
    elif errors:
        description = matching.headline(errors[-1:]).removeprefix(": ")
        return Symptom(kind_of_error(errors[-1]), description, errors=errors, exact=claims.says(WORDING))
    if SymptomKind.CRASH in claims.named:
        return Symptom(SymptomKind.CRASH, "a crash")
    if claims.warnings and claims.is_about(SymptomKind.WARNING):
        return Symptom(SymptomKind.WARNING, matching.headline(claims.warnings[:1]), errors=claims.warnings[:1])
    return _wrong_result(script, claims) or (_in_title(script, claims) if script.is_the_reporters else None)


def _wrong_result(script: ScriptRuns, claims: Claims) -> Symptom | None:
    """Only if something could have told it."""
    kind, repro = SymptomKind.WRONG_RESULT, script.repro
    if any(word in repro.script for word in _CHECKS) and (not claims.quotes_exception or kind in claims.in_title):
        return Symptom(kind, "the script's own check fails", own_assertion=True)
    if claims.is_about(kind) and failures.twins(script.now):
        return Symptom(kind, "a wrong result", differences=IN_RESULT)
    if claims.is_about(kind) and comparisons.assert_actual_is_expected(repro) != repro:
        return Symptom(kind, "a wrong result", check=comparisons.WRONG_RESULT)
    pasted = read_pasted(script.candidate, claims)
    right = holding(pasted.right, lines_in(script.now.stdout))
    if pasted.wrong and right:
        return Symptom(kind, "a wrong output", output=tuple(lines_in(pasted.wrong)), right_output=tuple(right))
    return None


def _in_title(script: ScriptRuns, claims: Claims) -> Symptom | None:
    text = script.repro.script
    for kind, description in (SymptomKind.HANG, "it hangs"), (SymptomKind.MEMORY, "it runs out of memory"):
        if kind in claims.in_title:
            return Symptom(kind, description)
    if SymptomKind.GRAPH_BREAK in claims.in_title and demands.compiles(text):
        return Symptom(SymptomKind.GRAPH_BREAK, "a graph break", ignored=claims.breaks_on_purpose(text))
    says_it_fails = claims.title_says(FAILURE) or claims.classes_in_title
    if says_it_fails and not claims.in_title and not script.candidate.undefined:
        return Symptom(SymptomKind.EXCEPTION, "it fails", reported=False)
    return None
