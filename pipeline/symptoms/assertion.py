"""The bug is that the script's own check fails."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.environments.versions import series
from pipeline.scripts import judging
from pipeline.symptoms import failures, matching
from pipeline.symptoms.claims import COMPILER
from pipeline.symptoms.obstacles import obstacle_in
from pipeline.symptoms.way import Basis, Hypothesis, View, Way, quote
from store.findings import Contrast
from store.observations import Chain
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

_CHECKS = ("assert", "raise ")
_COMPARISONS = ("assert_close", "allclose", "assertEqual", "torch.equal")
_DESCRIPTION = "the script's own check fails"


class OwnAssertion(Way):
    name, kind = "assertion", SymptomKind.WRONG_RESULT
    holds_for_any_input = False

    def shown_by(self, chain: Chain) -> Symptom:
        return replace(self.symptom(_DESCRIPTION), lines=failures.script_lines(chain), own_assertion=True)

    def _failed(self, run: Run) -> list[Chain]:
        return [
            chain for chain in failures.all_errors(run) if failures.is_own_assertion(chain) and not obstacle_in(chain)
        ]

    def _with_exit_asserted(self, view: View) -> View:
        """A script may say by its exit status alone that its check failed.

        Others exit so when the bug does not show, or a device is missing. The reporter's own release tells which.
        """
        only_exits = view.run.exit_code and not failures.all_errors(view.run)
        reported = view.as_reported() if only_exits else None
        if not reported or reported.exit_code != view.run.exit_code:
            return view
        return replace(view, repro=judging.assert_exit_status(view.repro)).on(view.run.release)

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        view = self._with_exit_asserted(view)
        for chain in self._failed(view.run):
            quoted = any(matching.matches(error, chain, view.text_match) for error in view.claims.telling_errors)
            # A script may well raise and catch errors of its own to make a point.
            is_check = chain[0].type == "AssertionError" or chain not in failures.caught(view.run)
            if quoted and is_check:
                yield view.hypothesis(self.shown_by(chain), Basis.QUOTED, chain[0].message)
            elif is_check and self.expected(view) and not (self._states_the_bug(view) or self._is_unfair(chain, view)):
                yield view.hypothesis(self.shown_by(chain), Basis.NAMED, chain[0].message)

    def _states_the_bug(self, view: View) -> bool:
        """An assertion that holds on the release of the report says what the bug does, and not what is right."""
        if not view.runs.near or view.run.release == view.runs.near[0]:
            return False
        nearest = view.on(view.runs.near[0]).run
        if series(view.run.release) < series(nearest.release) or not nearest.succeeded or self._failed(nearest):
            return False
        # Unless the bug came after that release, in which case the report shows the check failing.
        says_it_fails = "assertionerror" in view.claims.text or self.kind in view.claims.in_title
        return not (says_it_fails and view.runs.predates_report(nearest.release))

    def _is_unfair(self, failed: Chain, view: View) -> bool:
        """Whether a report about a compiler has a check that fails with nothing compiled."""
        eager = view.uncompiled() if view.claims.title_says(COMPILER) else None
        chain = failures.failure(eager) if eager else ()
        return failures.is_own_assertion(chain) and matching.script_line(chain) == matching.script_line(failed)

    def expected(self, view: View) -> Symptom | None:
        script, claims = view.repro.script, view.claims
        checks = any(word in script for word in (_COMPARISONS if view.is_altered else _CHECKS))
        if checks and (not claims.quotes_exception or self.kind in claims.in_title):
            return replace(self.symptom(_DESCRIPTION), own_assertion=True)
        return None

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        return [
            f"{_DESCRIPTION}: {matching.script_line(chain)}"[:200]
            for chain in self._failed(run)
            if chain[0].type == "AssertionError" or chain not in failures.caught(run)
        ]

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        chain = self._failed(run)[0]
        seen = f"{quote(matching.script_line(chain))} fails"
        if chain[0].message.strip():
            seen += f" with {quote(chain[0].message)}"
        return Contrast(seen, "that check holds")
