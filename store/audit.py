"""Filters the audit log, and pages through it."""

from dataclasses import dataclass
from datetime import UTC, datetime

from store.database import Database, to_column
from store.issues import IssueKey
from store.proposals import AuditEntry, Event


@dataclass(frozen=True)
class AuditFilter:
    """An entry must meet every field that is set."""

    repo: str | None = None
    number: int | None = None
    events: tuple[Event, ...] = ()
    actor: str | None = None
    since: datetime | None = None
    search: str | None = None  # in the detail, whatever its case


@dataclass(frozen=True)
class AuditPage:
    entries: list[AuditEntry]  # oldest first
    total: int  # that match, on all pages


_CONDITIONS = {
    "repo": "repo = $repo",
    "number": "number = $number",
    "events": "list_contains($events, event)",
    "actor": "lower(actor) = lower($actor)",
    "since": "logged_at >= $since",
    "search": "contains(lower(detail), lower($search))",
}


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, chosen: AuditFilter, size: int | None = None, page: int = 1) -> AuditPage:
        """The first page has the latest entries. With no size it has all."""
        values = {**vars(chosen), "events": list(chosen.events) or None, "since": to_column(chosen.since)}
        given = {name: value for name, value in values.items() if value is not None}
        where = " AND ".join(_CONDITIONS[name] for name in given) or "true"
        query = f"""SELECT logged_at, proposal, repo, number, event, actor, detail FROM audit_log
                    WHERE {where} ORDER BY id DESC LIMIT $size OFFSET $skipped"""
        with self._database.connect() as connection:
            ((total,),) = connection.execute(f"SELECT count(*) FROM audit_log WHERE {where}", given).fetchall()
            skipped = min(total, (page - 1) * (size or total))
            rows = connection.execute(query, {**given, "size": size, "skipped": skipped}).fetchall()
        entries = [
            AuditEntry(at.replace(tzinfo=UTC), proposal, IssueKey(repo, number), Event(event), actor, detail)
            for at, proposal, repo, number, event, actor, detail in reversed(rows)
        ]
        return AuditPage(entries, total)

    def actors(self) -> list[str]:
        query = "SELECT DISTINCT actor FROM audit_log WHERE actor <> '' ORDER BY 1"
        with self._database.connect() as connection:
            return [actor for (actor,) in connection.execute(query).fetchall()]
