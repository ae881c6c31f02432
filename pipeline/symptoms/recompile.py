"""The bug is that Dynamo compiles one function again and again."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.scripts import checks
from pipeline.symptoms.failures import compiled_calls
from pipeline.symptoms.way import Basis, Hypothesis, View, Way
from pipeline.text.cues import Cue
from store.findings import Contrast
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind


def _count(run: Run) -> int:
    return len(run.observed.recompiles) if run.observed and run.succeeded else 0


class Recompile(Way):
    name, kind, mark = "recompile", SymptomKind.RECOMPILE, checks.RECOMPILE
    has_neighbours = False
    cue = Cue(
        "it recompiles",
        r"(?<!not )(?<!no )(?<!not see )(?<!not cause )(?<!not trigger )\b(re-?compil\w+|always speciali[sz]\w+)",
        ("Each call recompiles",),
        ("It doesn't recompile when the flag changes",),
    )

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        """How many are too many is taken from a release near the report."""
        is_named = self.kind in view.claims.in_title and not view.claims.telling_errors
        if is_named and view.speaks_for_itself and view.is_near and _count(view.run):
            symptom = replace(self.symptom("it recompiles"), count=_count(view.run), lines=compiled_calls(view.run))
            yield view.hypothesis(symptom, Basis.NAMED)

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        return [symptom.description] if _count(run) >= symptom.count else []

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        times = "once" if _count(run) == 1 else f"{_count(run)} times"
        return Contrast(f"it recompiles {times}", "fewer recompiles" if symptom.count > 1 else "no recompile")

    def exposed(self, repro: Repro, symptom: Symptom, run: Run) -> Iterator[tuple[Repro, Symptom]]:
        yield checks.assert_few_recompiles(repro, symptom.count), self.checked(symptom)

    def sample_check(self, sample: Repro) -> Repro:
        return checks.assert_few_recompiles(sample, 2)
