"""What one build of torch fixes and breaks, compared with another."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from store.findings import Outcome
from store.issues import IssueKey


@dataclass(frozen=True)
class Checked:
    """One issue's script on the two builds."""

    repo: str
    number: int
    title: str
    url: str
    closed: bool
    before: Outcome
    after: Outcome
    was: str = ""  # how each run ended, in a line
    now: str = ""
    lost: bool = False  # the base could judge it, and the build cannot

    @property
    def key(self) -> IssueKey:
        return IssueKey(self.repo, self.number)


@dataclass(frozen=True)
class Check:
    build: str
    base: str  # empty for each issue's own current release
    fixes: tuple[Checked, ...] = ()
    breaks: tuple[Checked, ...] = ()
    changes: tuple[Checked, ...] = ()  # it fails on both, in different ways
    unjudged: tuple[Checked, ...] = ()  # one of the builds cannot run it, or repeats disagree
    unchanged: tuple[Checked, ...] = ()
    notes: tuple[str, ...] = ()  # about the build as a whole

    def among(self, keys: Collection[IssueKey]) -> "Check":
        def kept(issues: tuple[Checked, ...]) -> tuple[Checked, ...]:
            return tuple(issue for issue in issues if issue.key in keys)

        return replace(
            self,
            fixes=kept(self.fixes),
            breaks=kept(self.breaks),
            changes=kept(self.changes),
            unjudged=kept(self.unjudged),
            unchanged=kept(self.unchanged),
        )

    @property
    def lost(self) -> tuple[Checked, ...]:
        return tuple(issue for issue in self.unjudged if issue.lost)

    @property
    def judged(self) -> int:
        return len(self.fixes) + len(self.breaks) + len(self.changes) + len(self.unchanged)

    @property
    def is_conclusive(self) -> bool:
        """Whether an empty `breaks` means anything."""
        return self.judged > 0 and not self.lost

    @cached_property
    def repos(self) -> set[str]:
        return {issue.repo for issue in (*self.fixes, *self.breaks, *self.changes, *self.unjudged, *self.unchanged)}
