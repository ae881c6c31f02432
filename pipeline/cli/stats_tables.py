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
    out.print(f"Issues: {totals.issues:,}. Decided: {totals.decided:,}. Still broken: {totals.broken:,}.", end=" ")
    out.print(f"Fixed: {share(totals.fixed, totals.decided)}.")
    _print_releases(stats)
    _print_groups(stats)
    _table("Funnel", ["stage", "issues"], [[each.name, share(each.issues, totals.issues)] for each in stats.funnel])
    stages = {each.stage: each.name for each in stats.funnel}
    blockers = [[stages[each.stage + 1], each.verdict, each.issues] for each in stats.blockers]
    _table("What blocks the rest", ["not", "verdict", "issues"], blockers, text=2, most=None)
    unlocks = [[each.need, each.verdict, each.issues] for each in stats.unlocks]
    _table("What would unlock the most", ["need", "verdict", "issues"], unlocks, text=2)
    changes = [[each.before or "(new)", each.after, each.issues] for each in stats.changes]
    _table("What the last sweep changed", ["from", "to", "issues"], changes, text=2)
    record = [
        [each.action, each.approved, each.rejected, each.posted, each.undone, share(each.reopened, each.closed)]
        for each in stats.track_record
    ]
    _table("Our own record", ["proposal", "approved", "rejected", "posted", "undone", "closures reopened"], record)


def _print_releases(stats: Stats) -> None:
    rows = [
        [
            each.release,
            share(each.fixed, each.affected),
            each.broken,
            each.fixed_inferred + each.broken_inferred,
            each.unknown,
            each.newly_fixed,
            each.newly_broken,
        ]
        for each in stats.releases
    ]
    headers = ["torch", "fixed", "broken", "inferred", "unknown", "it fixed", "it broke"]
    _table("Decided issues by release", headers, rows, most=None)
    regressions = [[f"#{each.number}", each.title, each.fixed_in, each.broke_in] for each in stats.regressions]
    _table("Fixed, then broken again", ["issue", "title", "fixed in", "broke in"], regressions, text=2)
    _table("From report to fix", ["time", "issues"], [[each.span, each.issues] for each in stats.time_to_fix])


def _print_groups(stats: Stats) -> None:
    blocked = Counter[tuple[Dimension, str]]()
    for blocker in stats.group_blockers:
        blocked[blocker.dimension, blocker.name] += blocker.issues
    for dimension in Dimension:
        rows = [
            [
                each.name,
                each.issues,
                share(each.fixed, each.decided),
                each.broken,
                blocked[each.group],
                "" if each.median_days_to_fix is None else round(each.median_days_to_fix),
            ]
            for each in stats.groups
            if each.dimension == dimension and (each.decided or blocked[each.group])
        ]
        _table(f"By {dimension}", [dimension, "issues", "fixed", "broken", "blocked", "median days to fix"], rows)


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
