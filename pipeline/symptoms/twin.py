"""The bug is that something compiled, scripted, traced or exported does not do what its eager twin does."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.scripts import comparisons
from pipeline.symptoms import failures, matching
from pipeline.symptoms.claims import COMPILER, EXPECTATION, FAILURE
from pipeline.symptoms.way import Basis, Hypothesis, View, Way, got_past, quote
from store.findings import Contrast, Outcome
from store.observations import Difference, Twin
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

IN_RESULT = (Difference.TYPE, Difference.SHAPE, Difference.DTYPE, Difference.VALUES, Difference.INPUTS)
# Compilers are mostly free to differ in these, so each is the bug only in a report that speaks of it.
_ONLY_IF_NAMED = {
    Difference.GRADIENTS: ("gradient", " grad ", "grads", ".grad", "backward"),
    Difference.ALIASING: ("alias", "view", "same tensor", "same object", "storage"),
    Difference.STRIDES: ("stride", "contiguous", "memory format", "memory_format", "channels_last"),
}


def _described(twin: Twin) -> str:
    if twin.eager_error:
        return f"line {twin.line} returns, where eager raises {matching.headline([twin.eager_error])}"
    compiled, eager = (" ".join(side.split())[:80] for side in (twin.compiled, twin.eager))
    return f"line {twin.line} differs from eager in its {twin.difference}: {compiled} instead of {eager}"


class EagerTwin(Way):
    name, kind, mark = "twin", SymptomKind.WRONG_RESULT, comparisons.WRONG_RESULT

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        for twin in failures.twins(view.run):
            basis = self._basis(twin, view)
            if basis is not None:
                differences = IN_RESULT if twin.difference in IN_RESULT else (twin.difference,)
                lines = (other.line for other in failures.twins(view.run) if other.difference in differences)
                kind = SymptomKind.MISSING_ERROR if twin.eager_error else self.kind
                symptom = replace(self.symptom(_described(twin)), kind=kind, differences=differences)
                yield view.hypothesis(replace(symptom, lines=tuple(dict.fromkeys(lines))), basis)

    def _basis(self, twin: Twin, view: View) -> Basis | None:
        claims = view.claims
        if twin.difference == Difference.ONLY_EAGER_RAISED and twin.eager_error:
            if twin.eager_error.type == "NameError":  # TorchScript resolves some names that Python does not
                return None
            is_pasted = any(
                matching.matches(error, [twin.eager_error], view.text_match) for error in claims.telling_errors
            )
            if is_pasted or any(map(claims.words.quotes, matching.lines_of(twin.eager_error.message)[:1])):
                return Basis.QUOTED
            says_eager_fails = self.kind in claims.named and claims.says(FAILURE) and "eager" in claims.prose
            is_named = SymptomKind.MISSING_ERROR in claims.named or says_eager_fails
            return Basis.NAMED if is_named and view.speaks_for_itself and not claims.quotes_exception else None
        if twin.difference in _ONLY_IF_NAMED:
            where = claims.title + claims.prose if twin.difference == Difference.GRADIENTS else claims.title
            is_named = any(word in where for word in _ONLY_IF_NAMED[twin.difference])
            is_named = is_named and (self.kind in claims.named or twin.difference != Difference.GRADIENTS)
            return Basis.NAMED if is_named and self._is_about_results(view) else None
        if twin.difference not in IN_RESULT or not view.candidate.by_reporter:
            return None
        if self._is_about_results(view) and claims.words.quotes_values(twin.compiled):
            return Basis.QUOTED
        if self._is_about_results(view) and self.kind in claims.named:
            return Basis.NAMED
        is_unexplained = not claims.telling_errors and not claims.in_title and view.speaks_for_itself
        is_suspect = claims.says(EXPECTATION) or claims.title_says(COMPILER)
        return Basis.LEARNED if is_unexplained and view.is_near and is_suspect else None

    def _is_about_results(self, view: View) -> bool:
        claims = view.claims
        return self.kind in claims.in_title or not (claims.in_title or claims.quotes_exception)

    def expected(self, view: View) -> Symptom | None:
        if failures.twins(view.run) and view.claims.is_about(self.kind):
            return replace(self.symptom("a wrong result"), differences=IN_RESULT)
        return None

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        return [_described(twin) for twin in failures.twins(run) if twin.difference in symptom.differences]

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        twin = next(twin for twin in failures.twins(run) if twin.difference in symptom.differences)
        if twin.eager_error:
            error = quote(matching.headline([twin.eager_error]))
            return Contrast("the compiled call returns", f"{error}, as in eager mode")
        seen = f"the compiled call differs in its {twin.difference}: {quote(twin.compiled)}"
        return Contrast(seen, f"{quote(twin.eager)}, as in eager mode")

    def without_bug(self, run: Run, symptom: Symptom) -> Outcome:
        """A call that was not compared has not been seen to agree."""
        compared = [twin for twin in failures.twins(run) if twin.line in symptom.lines]
        if any(twin.difference in (*IN_RESULT, Difference.ONLY_COMPILED_RAISED) for twin in compared):
            return Outcome.OTHER_FAILURE
        if {twin.line for twin in compared} != set(symptom.lines):
            return Outcome.CANNOT_RUN if run.succeeded else Outcome.OTHER_FAILURE
        raised = [(twin.compiled_error, twin.eager_error) for twin in compared if twin.compiled_error]
        if symptom.kind != SymptomKind.MISSING_ERROR or not raised:
            return got_past(run, symptom)
        agree = (
            ours and theirs and (ours.type == theirs.type or matching.says_same(theirs.message, ours.message, 0.5))
            for ours, theirs in raised
        )
        return Outcome.PASS if all(agree) else Outcome.OTHER_FAILURE

    def exposed(self, repro: Repro, symptom: Symptom, run: Run) -> Iterator[tuple[Repro, Symptom]]:
        if symptom.differences == IN_RESULT and (checked := self.sample_check(repro)) != repro:
            yield checked, self.checked(symptom)

    def sample_check(self, sample: Repro) -> Repro:
        return comparisons.assert_compiled_matches_eager(sample)
