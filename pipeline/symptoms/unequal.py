"""The bug is that two results differ which the script computes as `actual` and `expected`, and never compares."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.scripts import comparisons
from pipeline.symptoms import failures
from pipeline.symptoms.way import Basis, Hypothesis, View, Way, quote
from pipeline.text.cues import Cue
from store.findings import Contrast
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind


class UnequalNames(Way):
    name, kind, mark = "unequal", SymptomKind.WRONG_RESULT, comparisons.WRONG_RESULT
    holds_for_any_input = False
    cue = Cue(
        "a result is wrong",
        r"\b(wrong\w*|incorrect\w*|mismatch\w*|discrepanc\w+|inconsisten\w+|differs?|differen(t|ce)\b|silently"
        r"|instead of|diverg\w+|inaccura\w+|nans?\b|garbage|stale|falsely|ignor(es|ed)|disagree\w*"
        r"|not (equal|match|the same|correct|preserve|respect|propagat)|as expected"
        r"|expected (result|output|value)|should (be (?!able|\w+ed\b)|return|print|give|equal))",
        ("The output doesn't match eager", "It returns 3 instead of 4"),
        ("It raises a KeyError", "Sets should be supported"),
    )

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        if view.run.succeeded and (symptom := self.expected(view)):
            checked = comparisons.assert_actual_is_expected(view.repro)
            run = view.runs.run(checked.script, view.run.release)
            if failures.check_failed(run, self.mark):
                lines = failures.script_lines(failures.failure(run))[:1]
                yield Hypothesis(checked, replace(symptom, lines=lines), Basis.NAMED)

    def expected(self, view: View) -> Symptom | None:
        if view.candidate.by_reporter and view.claims.is_about(self.kind):
            has_both = comparisons.assert_actual_is_expected(view.repro) != view.repro
            return self.checked(self.symptom("a wrong result")) if has_both else None
        return None

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        message = failures.failure(run)[0].message.removeprefix(f"{self.mark}: ")
        actual, _, expected = message.partition(", but expected ")
        return Contrast(f"the result is {quote(actual)}", quote(expected))

    def sample_check(self, sample: Repro) -> Repro:
        return comparisons.assert_compiled_matches_eager(sample)
