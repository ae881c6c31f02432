"""All analytics of a store at once, as `torchscrub stats` prints them."""

from dataclasses import dataclass

from pipeline.environments.history import released_on
from store.analytics import Analytics
from store.analytics_records import (
    EVERYTHING,
    Blocker,
    Dimension,
    FixSpan,
    FunnelStage,
    GroupBlocker,
    GroupStats,
    Regression,
    ReleaseStats,
    TrackRecord,
    VerdictChange,
)
from store.finding_tables import Unlock
from store.findings import Sweep
from store.store import Store


@dataclass(frozen=True)
class Stats:
    totals: GroupStats | None  # None when the store has no issue
    funnel: list[FunnelStage]
    blockers: list[Blocker]
    unlocks: list[Unlock]
    releases: list[ReleaseStats]
    regressions: list[Regression]
    time_to_fix: list[FixSpan]
    groups: list[GroupStats]
    group_releases: list[ReleaseStats]
    group_blockers: list[GroupBlocker]
    last_sweep: Sweep | None
    changes: list[VerdictChange]
    track_record: list[TrackRecord]


def date_releases(store: Store) -> None:
    """Copies the release calendar into the store, where the views about time to fix need it."""
    if store.database.writes:  # otherwise the dates are those that the last sweep left
        Analytics(store.database).date_releases(released_on)


def stats(store: Store) -> Stats:
    date_releases(store)
    analytics = Analytics(store.database)
    progress, history = analytics.progress(), analytics.history(EVERYTHING)
    breakdowns = [analytics.breakdown(dimension) for dimension in Dimension if dimension != Dimension.ALL]
    last = next(reversed(store.sweeps.all()), None)
    return Stats(
        history.totals,
        progress.funnel,
        progress.blockers,
        progress.unlocks,
        history.releases,
        history.regressions,
        history.fix_spans,
        [group for breakdown in breakdowns for group in breakdown.groups],
        [release for breakdown in breakdowns for release in breakdown.releases],
        [blocker for breakdown in breakdowns for blocker in breakdown.blockers],
        last,
        analytics.changes(last.id) if last else [],
        analytics.track_record(),
    )


def share(part: int, whole: int) -> str:
    """A rate that keeps its denominator: ``3 of 4 (75%)``."""
    return f"{part:,} of {whole:,} ({part / whole:.0%})" if whole else "-"
