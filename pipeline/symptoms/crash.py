"""The bug is a death by a signal, of the script or of one of its workers."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.symptoms import failures
from pipeline.symptoms.claims import FAILURE
from pipeline.symptoms.way import Basis, Hypothesis, View, Way
from pipeline.text.cues import Cue
from store.findings import Contrast
from store.runs import Run
from store.symptoms import Symptom, SymptomKind


class Crash(Way):
    name, kind = "crash", SymptomKind.CRASH
    is_easily_faked = False
    cue = Cue(
        "the process dies",
        r"seg(mentation)? ?fault|sig(segv|abrt|fpe|bus|ill)\b|core dump|floating point exception|\baborted\b|bus error"
        r"|illegal instruction|double free|exit code -?(139|134|136|11)\b|free\(\): invalid|heap.buffer.overflow"
        r"|(kernel|interpreter) (die|crash)",
        ("Segfault in unfold", "The notebook's kernel dies", "Aborted (core dumped)"),
        ("It crashes with a KeyError",),
    )

    def shown_by(self, run: Run) -> Symptom:
        return replace(
            self.symptom("a crash"), lines=failures.crash_lines(run), signal=failures.crash_signal(run) or ""
        )

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        claims = view.claims
        if not failures.crash_signal(view.run):
            return
        if self.kind in claims.named or ("crash" in claims.title and not claims.quotes_exception):
            yield view.hypothesis(self.shown_by(view.run), Basis.NAMED)
        elif any(claims.words.quotes(line) for line in view.run.stderr.split("\n")[:20] if "what()" in line):
            yield view.hypothesis(self.shown_by(view.run), Basis.QUOTED)  # a C++ exception that nothing caught
        elif view.is_near and view.speaks_for_itself and claims.says(FAILURE) and not claims.quotes_exception:
            yield view.hypothesis(self.shown_by(view.run), Basis.LEARNED)

    def expected(self, view: View) -> Symptom | None:
        return self.symptom("a crash") if self.kind in view.claims.named else None

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        return [failures.describe(run)] if failures.crash_signal(run) else []

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        return Contrast(f"it is {case}", "a result, or an ordinary error")
