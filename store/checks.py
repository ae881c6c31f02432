"""What one build of torch fixes and breaks, compared with another."""

from dataclasses import dataclass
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

    @cached_property
    def repos(self) -> set[str]:
        return {issue.repo for issue in (*self.fixes, *self.breaks, *self.changes, *self.unjudged, *self.unchanged)}
