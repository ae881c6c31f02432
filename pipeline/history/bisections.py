"""One change of one bug between two releases, on its way to a culprit."""

from dataclasses import dataclass, replace

from pipeline.environments.versions import is_release
from pipeline.history.proven import Proven
from pipeline.notes import worded
from pipeline.verdict.binary_search import Side
from store.culprits import Culprit, culprit_id
from store.findings import Outcome
from store.notes import Note
from store.runs import Environment, Run


@dataclass(eq=False)
class Bisection:
    proven: Proven
    culprit: Culprit  # what is known so far
    is_cut_short: bool = False  # by something that may pass, so the next search tries again

    @property
    def id(self) -> str:
        symptom, culprit = self.proven.symptom, self.culprit
        return culprit_id(self.proven.script, symptom.kind, symptom.description, culprit.before, culprit.after)

    def side_of(self, run: Run) -> Side:
        before, after = (Outcome.PASS, Outcome.BUG) if self.culprit.began else (Outcome.BUG, Outcome.PASS)
        return {before: Side.BEFORE, after: Side.AFTER}.get(self.proven.outcome(run), Side.NEITHER)

    def note(self, note: Note) -> None:
        self.culprit = replace(self.culprit, notes=tuple(dict.fromkeys((*self.culprit.notes, worded(note)))))

    def count_build(self) -> None:
        self.culprit = replace(self.culprit, builds=self.culprit.builds + 1)


def bisections_of(proven: Proven) -> list[Bisection]:
    """Where the bug began, and where it ended, as far as releases on both sides are known."""
    span, measured = proven.finding.span, proven.finding.measured.releases
    bisections = []
    for began, after, earlier in ((True, span.introduced_in, Outcome.PASS), (False, span.fixed_in, Outcome.BUG)):
        names = [release for release, _ in measured]
        older = measured[: names.index(after)] if after in names else ()
        before = next((release for release, outcome in reversed(older) if outcome == earlier), None)
        if before and after and is_release(before) and is_release(after):
            bisections.append(Bisection(proven, Culprit(began, before, after)))
    return bisections


def urgency(bisection: Bisection) -> tuple[bool, bool, bool]:
    """Smallest first: bugs that came back, then other regressions that are still there, then fixes."""
    finding = bisection.proven.finding
    return not finding.span.regressed, not finding.verdict.still_broken, bisection.culprit.began


def with_layers_of(layered: Environment, build: Environment) -> Environment:
    """``build`` with the packages that were added to a release of the same Python."""
    identity = build.base_id + layered.id.removeprefix(layered.base_id)
    return replace(
        build, id=identity, packages=layered.packages, layers=layered.layers, early_layers=layered.early_layers
    )
