"""The bug is a warning that the report quotes."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.scripts import checks
from pipeline.symptoms import matching
from pipeline.symptoms.way import Basis, Hypothesis, View, Way, got_past, quote
from pipeline.symptoms.words import rare_words
from pipeline.text.cues import Cue
from store.findings import Contrast, Outcome
from store.observations import Raised
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

_STILL_ALIKE = 2  # rare words


def _warnings(run: Run) -> list[Raised]:
    return [Raised(category, message) for category, _, message in (text.partition(": ") for text in run.warnings)]


def _ended(run: Run) -> tuple[int, ...]:
    """Any of these statements may have warned."""
    return tuple(statement.line for statement in run.observed.statements if statement.ended) if run.observed else ()


class Warned(Way):
    name, kind, mark = "warning", SymptomKind.WARNING, checks.WARNING
    is_easily_faked = False
    cue = Cue("it warns", r"(?<!or )(?<!no )\bwarn(s|ings?)?\b", ("A needless warning",), ("No error or warning",))

    def _is_the_point(self, view: View) -> bool:
        """Logs are full of warnings that have nothing to do with the bug."""
        return view.claims.is_about(self.kind) and (self.kind in view.claims.in_title or not view.claims.errors)

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        for warning in _warnings(view.run) if self._is_the_point(view) else ():
            quoted = (
                matching.says_same(said.message, warning.message, view.text_match) for said in view.claims.warnings
            )
            if any(quoted) or any(map(view.claims.words.quotes, matching.lines_of(warning.message)[:1])):
                symptom = replace(self.symptom(matching.headline([warning])), errors=(warning,), lines=_ended(view.run))
                yield view.hypothesis(symptom, Basis.QUOTED, warning.message)

    def expected(self, view: View) -> Symptom | None:
        quoted = view.claims.warnings[:1] if self._is_the_point(view) else ()
        return replace(self.symptom(matching.headline(quoted)), errors=quoted) if quoted else None

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        wanted = symptom.errors[0].message
        same = (warning for warning in _warnings(run) if matching.says_same(wanted, warning.message, text_match))
        return [matching.headline([warning]) for warning in same]

    def without_bug(self, run: Run, symptom: Symptom) -> Outcome:
        return Outcome.OTHER_FAILURE if self.shows_instead(run, symptom) else got_past(run, symptom)

    def shows_instead(self, run: Run, symptom: Symptom) -> str:
        """A warning about the same things, which may be the reported one in new words."""
        reported = rare_words(" ".join(matching.lines_of(symptom.errors[0].message)))
        alike = (each for each in _warnings(run) if len(reported & rare_words(each.message)) >= _STILL_ALIKE)
        return next((matching.headline([warning]) for warning in alike), "")

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        return Contrast(f"it warns {quote(case)}", "no such warning")

    def exposed(self, repro: Repro, symptom: Symptom, run: Run) -> Iterator[tuple[Repro, Symptom]]:
        yield checks.assert_no_warning(repro, symptom.errors[0]), replace(self.checked(symptom), errors=symptom.errors)

    def sample_check(self, sample: Repro) -> Repro:
        return checks.assert_no_warning(sample, Raised("UserWarning", ""))
