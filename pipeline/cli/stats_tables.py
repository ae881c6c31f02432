"""The analytics as tables for a terminal."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table

from pipeline.cli.common import out
from pipeline.stats import Stats, share
from pipeline.textfiles import printable
from store.analytics_records import Dimension

# PyTorch has hundreds of labels. --json has them all.
_MOST_ROWS = 15


def print_stats(stats: Stats) -> None:
    if not stats.totals:
        out.print("The store has no issues yet. Fill it with torchscrub sweep.")
        return
    totals = stats.totals
    out.print(f"Issues: {totals.issues:,}. Decided: {totals.decided:,}. Reproduces: {totals.broken:,}.", end=" ")
    out.print(f"Fixed: {share(totals.fixed, totals.decided)}.")
    _print_releases(stats)
    _print_groups(stats)
    _table("Funnel", ["stage", "issues"], [[stage.name, share(stage.issues, totals.issues)] for stage in stats.funnel])
    stages = {stage.stage: stage.name for stage in stats.funnel}
    blockers = [[stages[blocker.stage + 1], blocker.verdict, blocker.issues] for blocker in stats.blockers]
    _table("What blocks the rest", ["not", "verdict", "issues"], blockers, text=2, most=None)
    unlocks = [[unlock.need, unlock.verdict, unlock.issues] for unlock in stats.unlocks]
    _table("What would unlock the most", ["need", "verdict", "issues"], unlocks, text=2)
    changes = [[change.before or "(new)", change.after, change.issues] for change in stats.changes]
    _table("What the last sweep changed", ["from", "to", "issues"], changes, text=2)
    record = [
        [
            record.action,
            record.approved,
            record.rejected,
            record.posted,
            record.undone,
            share(record.reopened, record.closed),
        ]
        for record in stats.track_record
    ]
    _table("Our own record", ["proposal", "approved", "rejected", "posted", "undone", "closures reopened"], record)


def _print_releases(stats: Stats) -> None:
    rows = [
        [
            release.release,
            share(release.fixed, release.affected),
            release.broken,
            release.fixed_inferred + release.broken_inferred,
            release.unknown,
            release.newly_fixed,
            release.newly_broken,
        ]
        for release in stats.releases
    ]
    headers = ["torch", "fixed", "reproduces", "inferred", "unknown", "it fixed", "it broke"]
    _table("Decided issues by release", headers, rows, most=None)
    regressions = [
        [f"#{regression.number}", regression.title, regression.fixed_in, regression.broke_in]
        for regression in stats.regressions
    ]
    _table("Fixed, then came back", ["issue", "title", "fixed in", "came back in"], regressions, text=2)
    _table("From report to fix", ["time", "issues"], [[span.span, span.issues] for span in stats.time_to_fix])


def _print_groups(stats: Stats) -> None:
    blocked = Counter[tuple[Dimension, str]]()
    for blocker in stats.group_blockers:
        blocked[blocker.dimension, blocker.name] += blocker.issues
    for dimension in Dimension:
        rows = [
            [
                group.name,
                group.issues,
                share(group.fixed, group.decided),
                group.broken,
                blocked[group.group],
                "" if group.median_days_to_fix is None else round(group.median_days_to_fix),
            ]
            for group in stats.groups
            if group.dimension == dimension and (group.decided or blocked[group.group])
        ]
        _table(f"By {dimension}", [dimension, "issues", "fixed", "reproduces", "blocked", "median days to fix"], rows)


def _table(
    title: str, headers: Sequence[str], rows: Sequence[Iterable[object]], text: int = 1, most: int | None = _MOST_ROWS
) -> None:
    """The first ``text`` columns are words, and the others figures."""
    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, header in enumerate(headers):
        table.add_column(header, justify="left" if index < text else "right")
    for row in rows[:most]:
        table.add_row(*(f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in row))
    out.print(f"\n{title}", style="bold")
    out.print(table)
    if most and len(rows) > most:
        out.print(f"and {len(rows) - most:,} more, which --json lists")
