"""The bug is that the script reaches one of our limits. That can have other causes, so the title must name it."""

from collections.abc import Iterator
from typing import ClassVar

from pipeline.symptoms.way import Basis, Hypothesis, View, Way
from pipeline.text.cues import Cue
from store.findings import Contrast
from store.runs import Limit, Run
from store.symptoms import Symptom, SymptomKind


class _AtLimit(Way):
    limit: ClassVar[Limit]
    has_neighbours = False

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        if view.run.limit == self.limit and (symptom := self.expected(view)):
            yield view.hypothesis(symptom, Basis.NAMED)

    def expected(self, view: View) -> Symptom | None:
        is_named = self.kind in view.claims.in_title and view.speaks_for_itself
        return self.symptom(f"it reaches the {self.limit} limit") if is_named else None

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        return [symptom.description] if run.limit == self.limit else []

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        return Contrast(f"it is stopped at our {self.limit} limit", "it finishes")


class Hang(_AtLimit):
    name, kind, limit = "hang", SymptomKind.HANG, Limit.TIME
    cue = Cue(
        "it never ends",
        r"\b(hangs?|hanging|hung|deadlocks?|freezes|infinite loop|never (returns|finishes|terminates|ends)"
        r"|(gets?|is) stuck)\b",
        ("The loader hangs", "It never returns"),
        ("jit.freeze changes the result",),
    )


class Memory(_AtLimit):
    name, kind, limit = "memory", SymptomKind.MEMORY, Limit.MEMORY
    cue = Cue(
        "it takes too much memory",
        r"memory leak|leaks? memory|out.of.memory|\boom\b|memory (usage|consumption|blow|grow|explo)|too much memory",
        ("Out of memory in cdist",),
        ("A wrong memory format",),
    )
