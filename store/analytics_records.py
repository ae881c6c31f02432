"""The rows of the analytics views. Each field is named after its column."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from store.findings import Verdict
from store.issues import IssueKey

AGES = ("under 6 months", "6 to 12 months", "1 to 2 years", "2 to 4 years", "over 4 years", "undated")
FIX_SPANS = ("before the report", "under 3 months", "3 to 6 months", "6 to 12 months", "1 to 2 years", "over 2 years")


class Dimension(StrEnum):
    ALL = "all"
    MODULE = "module"
    ONCALL = "oncall"
    AGE = "age"
    SYMPTOM = "symptom"


class Group(NamedTuple):
    """The issues that share a label, an age or a symptom."""

    dimension: Dimension
    name: str


EVERYTHING = Group(Dimension.ALL, "all")


class ReleaseState(StrEnum):
    """How a decided issue stands on one release."""

    BROKEN = "broken"
    FIXED = "fixed"
    UNAFFECTED = "unaffected"  # it passes, and no older release is known to have the bug
    UNKNOWN = "unknown"


class RateBasis(StrEnum):
    MEASURED = "measured"
    INFERRED = "inferred"
    UNKNOWN = "unknown"


class ReleaseChange(StrEnum):
    FIXED = "fixed"
    FIXED_FOR_A_WHILE = "fixed_for_a_while"  # a later release has the bug again
    BROKE = "broke"


@dataclass(frozen=True)
class FunnelStage:
    stage: int
    name: str
    issues: int


@dataclass(frozen=True)
class Blocker:
    stage: int  # the last one that these issues reached
    verdict: Verdict
    issues: int


@dataclass(frozen=True)
class GroupBlocker:
    dimension: Dimension
    name: str
    verdict: Verdict
    issues: int


@dataclass(frozen=True)
class GroupStats:
    dimension: Dimension
    name: str
    issues: int
    fixed: int
    broken: int
    fixed_rate: float | None  # of fixed + broken
    regressed: int
    timed_fixes: int  # the fixes that have both dates, and came after their report
    median_days_to_fix: float | None

    @property
    def group(self) -> Group:
        return Group(self.dimension, self.name)

    @property
    def decided(self) -> int:
        return self.fixed + self.broken


@dataclass(frozen=True)
class ReleaseStats:
    dimension: Dimension
    name: str
    release: str
    decided: int
    fixed_measured: int
    fixed_inferred: int
    broken_measured: int
    broken_inferred: int
    unaffected_measured: int
    unaffected_inferred: int
    unknown: int
    affected: int  # fixed or broken
    fixed_rate: float | None  # of affected
    newly_fixed: int
    newly_broken: int
    inexact_changes: int  # those that may have come in an earlier release
    fixed_for_a_while: int

    @property
    def fixed(self) -> int:
        return self.fixed_measured + self.fixed_inferred

    @property
    def broken(self) -> int:
        return self.broken_measured + self.broken_inferred


@dataclass(frozen=True)
class Cell:
    repo: str
    number: int
    release: str
    state: ReleaseState
    basis: RateBasis


@dataclass(frozen=True)
class Regression:
    repo: str
    number: int
    title: str
    fixed_in: str
    broke_in: str

    @property
    def key(self) -> IssueKey:
        return IssueKey(self.repo, self.number)


@dataclass(frozen=True)
class FixSpan:
    span: str
    issues: int


@dataclass(frozen=True)
class VerdictChange:
    sweep: int
    before: Verdict | None  # None for issues that were swept for the first time
    after: Verdict
    issues: int


@dataclass(frozen=True)
class TrackRecord:
    """How one action type has fared."""

    kind: str
    action: str  # the kind, or for a proposal that only changes labels, that change
    approved: int
    rejected: int
    posted: int
    undone: int
    closed: int
    reopened: int  # of closed, by anyone but our own undo
