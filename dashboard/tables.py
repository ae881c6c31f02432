"""Tables of figures that more than one page shows."""

from collections.abc import Sequence

from markupsafe import Markup

from dashboard.links import to_issue, to_issues
from dashboard.markup import html, quiet, table, whole
from dashboard.words import spoken, verdict_pill, when
from pipeline.stats import share
from store.analytics_records import TrackRecord, VerdictChange
from store.browse import IssueFilter
from store.proposals import AuditEntry


def tile(name: str, figure: int | str, detail: str, address: str) -> Markup:
    shown = f"{figure:,}" if isinstance(figure, int) else figure
    template = '<a class="tile" href="{}" target="_self"><span>{}</span><b>{}</b>{}</a>'
    return html(template, address, name, shown, quiet(detail))


def count_link(count: int, behind: IssueFilter) -> Markup:
    return to_issues(count, behind) if count else quiet(0)


def changes_table(changes: Sequence[VerdictChange]) -> Markup:
    rows = [
        [
            verdict_pill(change.before) if change.before else quiet("not swept"),
            verdict_pill(change.after),
            to_issues(
                change.issues, IssueFilter(sweep=change.sweep, before=change.before or "new", after=change.after)
            ),
        ]
        for change in changes
    ]
    return table(["From", "To", "Issues"], rows, figures=[2]) if rows else quiet("It changed no verdict.")


def record_table(record: Sequence[TrackRecord]) -> Markup:
    rows = [
        [
            spoken(row.action),
            row.approved,
            row.rejected,
            row.posted,
            row.undone,
            share(row.reopened, row.closed),
        ]
        for row in record
    ]
    headers = ["Proposal", "Approved", "Rejected", "Posted", "Undone", "Closures reopened"]
    return table(headers, rows, figures=range(1, 6)) if rows else quiet("No proposal has been decided yet.")


def audit_table(entries: Sequence[AuditEntry]) -> Markup:
    """The latest first."""
    rows = [
        [
            to_issue(entry.key),
            html('<span class="whole">{}</span>', when(entry.at)),
            spoken(entry.event),
            entry.actor,
            whole(entry.detail),
        ]
        for entry in reversed(entries)
    ]
    headers = ["Issue", "When", "Event", "By", ""]
    return table(headers, rows, sentences=True) if rows else quiet("Nothing has been edited, decided or posted yet.")
