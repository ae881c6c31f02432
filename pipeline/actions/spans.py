"""Between which releases a bug began or ended, and which release would narrow that."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from packaging.version import Version

from pipeline.environments import history
from pipeline.environments.versions import series
from store.findings import Finding, Outcome, Verdict


@dataclass(frozen=True)
class ChangeSpan:
    """Two releases that were run and differ, with none between them that showed the bug or passed."""

    before: str
    after: str

    @property
    def words(self) -> str:
        if history.follows(self.before, self.after):
            return f"in {self.after}"
        return f"between {self.before} and {self.after}"


def last_before(finding: Finding, outcome: Outcome, release: str | None) -> str | None:
    """The newest release with ``outcome`` that is older than ``release``, or than any if that is None."""
    found = [name for name, seen in finding.measured.releases if seen == outcome]
    return next((name for name in reversed(found) if not release or Version(name) < Version(release)), None)


def change_of(finding: Finding) -> ChangeSpan | None:
    """Where a fixed bug ended, or where one that is still there began."""
    is_fixed = finding.verdict == Verdict.FIXED
    after = finding.span.fixed_in if is_fixed else finding.span.introduced_in
    before = last_before(finding, Outcome.BUG if is_fixed else Outcome.PASS, after)
    return ChangeSpan(before, after) if before and after and finding.verdict.decided else None


def narrowing(findings: Iterable[Finding], installed: Collection[str]) -> Counter[str]:
    """For each untried release, how many findings it would narrow. An installed one is preferred to its series."""
    counts = Counter[str]()
    for finding in findings:
        if not (change := change_of(finding)):
            continue
        tried = {series(release) for release, _ in finding.measured.releases}
        skipped = [name for name in history.series_between(change.before, change.after) if series(name) not in tried]
        at_hand = [release for name in skipped for release in installed if series(release) == series(name)]
        if choices := at_hand or skipped:
            counts[choices[len(choices) // 2]] += 1
    return counts
