"""Chooses the issues that a backtest can use, and the releases that lack each one's fix. Pure."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from enum import StrEnum

from pipeline.environments.history import branch_window
from store.issues import Issue


class Unusable(StrEnum):
    NO_FIX = "no_fix"
    FILED_AFTER_FIX = "filed_after_fix"
    FIX_TOO_OLD = "fix_too_old"
    FIX_TOO_NEW = "fix_too_new"


_REASONS = {
    Unusable.NO_FIX: "with no known fix",
    Unusable.FILED_AFTER_FIX: "filed after the fix",
    Unusable.FIX_TOO_OLD: "whose fix the oldest release may already have",
    Unusable.FIX_TOO_NEW: "whose fix the newest release may not have yet",
}


@dataclass(frozen=True)
class FixedIssue:
    issue: Issue  # as it stood just before the fix
    pull: int
    fixed_at: datetime
    releases_before: tuple[str, ...]  # those that left main before the fix landed, oldest first


def choose(
    issues: Iterable[Issue], releases: Sequence[str], limit: int | None
) -> tuple[list[FixedIssue], Counter[Unusable]]:
    """The first ``limit`` usable issues, and a count of those that were passed over. It reads no more than that."""
    chosen: list[FixedIssue] = []
    left_out: Counter[Unusable] = Counter()
    for issue in issues:
        case = _case(issue, releases)
        if isinstance(case, Unusable):
            left_out[case] += 1
        else:
            chosen.append(case)
        if len(chosen) == limit:
            break
    return chosen, left_out


def earliest_fix(releases: Sequence[str]) -> datetime:
    """No issue that was fixed before then is usable."""
    return datetime.combine(branch_window(releases[0]).latest, time(), UTC)


def describe(left_out: Counter[Unusable]) -> str:
    return ", ".join(f"{count:,} {_REASONS[reason]}" for reason, count in left_out.most_common())


def _case(issue: Issue, releases: Sequence[str]) -> FixedIssue | Unusable:
    """Where several pull requests make up a fix, a release must lack the first or have the last."""
    landings = sorted((pull.landed_at, pull.number) for pull in issue.pulls if pull.closes and pull.landed_at)
    if not landings:
        return Unusable.NO_FIX
    (first_at, pull), (last_at, _) = landings[0], landings[-1]
    if issue.created_at and issue.created_at > first_at:
        return Unusable.FILED_AFTER_FIX
    before = tuple(release for release in releases if branch_window(release).latest <= first_at.date())
    if not before:
        return Unusable.FIX_TOO_OLD
    if last_at.date() >= branch_window(releases[-1]).earliest:
        return Unusable.FIX_TOO_NEW
    return FixedIssue(_as_it_stood(issue, first_at), pull, first_at, before)


def _as_it_stood(issue: Issue, moment: datetime) -> Issue:
    """A comment with no date is hidden too, since it may tell of the fix."""
    comments = tuple(comment for comment in issue.comments if comment.created_at and comment.created_at < moment)
    return replace(
        issue, closed=False, locked=False, updated_at=None, comments=comments, comment_count=len(comments), pulls=()
    )
