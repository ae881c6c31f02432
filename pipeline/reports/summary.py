"""The tables that end a sweep."""

from collections.abc import Collection, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pipeline.reports.escaping import one_line
from pipeline.reports.wording import Overview, build_overviews, overviews
from store.findings import Verdict
from store.issues import IssueKey
from store.store import Store

COLOURS = {
    Verdict.FIXED: "green",
    Verdict.REPRODUCES: "red",
    Verdict.FLAKY: "red",
    Verdict.NEEDS_REVIEW: "yellow",
    Verdict.ERROR: "magenta",
}


def print_summary(console: Console, store: Store, keys: Sequence[IssueKey] | None = None, most: int = 3) -> None:
    """Counts by verdict, fixes by release and the ``most`` wanted unlocks of each sort, for ``keys`` or all issues."""
    found = overviews(store.findings.tallies(keys), store.findings.unlocks(keys), most)
    if not found:
        console.print("No findings.")
    _print_overviews(console, found)


def print_builds(console: Console, store: Store, keys: Sequence[IssueKey], only: Collection[str] | None = None) -> None:
    """What nightlies and own builds showed: all that the store has, or ``only`` these."""
    compared = [found for found in store.builds.compared(keys) if only is None or found.release in only]
    _print_overviews(console, build_overviews(compared))


def _print_overviews(console: Console, found: Sequence[Overview]) -> None:
    for overview in found:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for column, cell in zip(overview.columns, overview.rows[0], strict=True):
            table.add_column(column, justify="right" if isinstance(cell, int) else "left", overflow="fold")
        for row in overview.rows:
            table.add_row(*map(_cell, row))
        console.print(Text(f"\n{overview.title}", "bold"))
        console.print(table)


def _cell(value: str | int) -> Text:
    if isinstance(value, int):
        return Text(f"{value:,}")
    return Text(one_line(value), COLOURS.get(value, "") if isinstance(value, Verdict) else "")
