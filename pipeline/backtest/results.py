"""What a backtest found, and how far that bounds the rate of wrong closures. Pure."""

import math
from collections import Counter
from dataclasses import dataclass

from pipeline.backtest.cases import FixedIssue, Unusable
from pipeline.environments.history import came_out_on
from store.findings import Finding, Verdict

_CONFIDENCE = 0.95
_HALVINGS = 40  # far more digits than are shown


@dataclass(frozen=True)
class BacktestedIssue:
    case: FixedIssue
    before: Finding  # on the releases that lack the fix
    after: Finding  # on all

    @property
    def may_be_cherry_picked(self) -> bool:
        """Whether the newest release that branched before the fix came out after it."""
        came_out = came_out_on(self.case.releases_before[-1])
        return not came_out or came_out > self.case.fixed_at.date()


@dataclass(frozen=True)
class Backtest:
    releases: tuple[str, ...]
    tested: tuple[BacktestedIssue, ...]
    left_out: Counter[Unusable]

    @property
    def closed_too_early(self) -> list[BacktestedIssue]:
        return [issue for issue in self.tested if issue.before.verdict == Verdict.FIXED]

    @property
    def broken_after_fix(self) -> list[BacktestedIssue]:
        return [issue for issue in self.tested if issue.after.verdict.still_broken]

    @property
    def seen_before(self) -> int:
        return sum(issue.before.verdict.still_broken for issue in self.tested)

    @property
    def fixed_after(self) -> int:
        return sum(issue.after.verdict == Verdict.FIXED for issue in self.tested)

    @property
    def bound_issues(self) -> int:
        """Those that could have been closed too early. On a single release nothing is ever called fixed."""
        return sum(len(issue.case.releases_before) > 1 for issue in self.tested)

    @property
    def bound(self) -> float:
        return upper_bound(len(self.closed_too_early), self.bound_issues)


def upper_bound(failures: int, trials: int) -> float:
    """The one-sided Clopper-Pearson bound: the rate at which so few failures would be seen in only 5% of samples."""
    if failures >= trials:
        return 1.0
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS):
        rate = (low + high) / 2
        if sum(_binomial(count, trials, rate) for count in range(failures + 1)) > 1 - _CONFIDENCE:
            low = rate
        else:
            high = rate
    return high


def _binomial(count: int, trials: int, rate: float) -> float:
    """By logarithms, since the number of combinations can overflow a float."""
    return math.exp(math.log(math.comb(trials, count)) + count * math.log(rate) + (trials - count) * math.log1p(-rate))
