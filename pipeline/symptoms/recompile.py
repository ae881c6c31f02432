"""The bug is that Dynamo compiles one function again and again."""

import re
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

_LIMIT = 8  # after which Dynamo gives up on a function, so that so many are suspect whatever the report calls them


def _count(run: Run) -> int:
    return run.observed.times_recompiled if run.observed and run.succeeded else 0


def _failed_guards(run: Run) -> Iterator[str]:
    """In lower case, and without the number of the frame before them and the comment after."""
    for reason in run.observed.recompiles if run.observed else ():
        if guard := re.sub(r"^\d+/\d+: ", "", reason).partition("#")[0].strip():
            yield guard.lower()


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
        claims, count = view.claims, _count(view.run)
        if not (count and view.is_near) or claims.quotes_exception:
            return
        symptom = replace(self.symptom("it recompiles"), count=count, lines=compiled_calls(view.run))
        if claims.is_about(self.kind) and any(guard in claims.text for guard in _failed_guards(view.run)):
            yield view.hypothesis(symptom, Basis.QUOTED)
        elif not view.speaks_for_itself or claims.telling_errors:
            return
        elif self.kind in claims.in_title:
            yield view.hypothesis(symptom, Basis.NAMED)
        elif count >= _LIMIT > _count(view.on(view.runs.current).run) and not claims.in_title:
            yield view.hypothesis(replace(symptom, count=_LIMIT), Basis.LEARNED)

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        return [symptom.description] if _count(run) >= symptom.count else []

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        times = "once" if _count(run) == 1 else f"{_count(run)} times"
        return Contrast(f"it recompiles {times}", "fewer recompiles" if symptom.count > 1 else "no recompile")

    def exposed(self, repro: Repro, symptom: Symptom, run: Run) -> Iterator[tuple[Repro, Symptom]]:
        yield checks.assert_few_recompiles(repro, symptom.count), self.checked(symptom)

    def sample_check(self, sample: Repro) -> Repro:
        return checks.assert_few_recompiles(sample, 2)
