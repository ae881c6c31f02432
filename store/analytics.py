"""Reads the analytics views. All that one method returns is from one moment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from datetime import date
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from store.analytics_records import (
    AGES,
    FIX_SPANS,
    Blocker,
    Cell,
    Dimension,
    FixSpan,
    FunnelStage,
    Group,
    GroupBlocker,
    GroupStats,
    Regression,
    ReleaseStats,
    TrackRecord,
    VerdictChange,
)
from store.database import Connection, Database, insert, scalar, staged
from store.finding_tables import Unlock
from store.issues import IssueKey

Record = TypeVar("Record")

_IN_GROUP = "SEMI JOIN (FROM issue_groups WHERE dimension = ? AND name = ?) USING (repo, number)"


@dataclass(frozen=True)
class Progress:
    """How far the backlog is decided, and what holds up the rest."""

    funnel: list[FunnelStage]
    blockers: list[Blocker]
    unlocks: list[Unlock]
    fixed: int  # of the funnel's last stage; the others are still broken
    closed_broken: int  # of those others, the ones that have been closed since


@dataclass(frozen=True)
class GroupHistory:
    """What the releases did to one group of issues."""

    totals: GroupStats | None  # None for a group with no issue
    releases: list[ReleaseStats]  # oldest first
    regressions: list[Regression]
    fix_spans: list[FixSpan]  # shortest first


@dataclass(frozen=True)
class Breakdown:
    groups: list[GroupStats]  # ages from young to old, others with the most decided issues first
    releases: list[ReleaseStats]
    blockers: list[GroupBlocker]  # the largest first


class Analytics:
    def __init__(self, database: Database) -> None:
        self._database = database

    def date_releases(self, released_on: Callable[[str], date | None]) -> None:
        """Gives every swept release its date. Nothing is written when all have the right one."""
        with self._database.connect() as connection:
            query = "SELECT release, released_on FROM ladder LEFT JOIN release_dates USING (release)"
            stored = dict(connection.execute(query).fetchall())
            if (dates := {release: released_on(release) for release in stored}) != stored:
                connection.execute("DELETE FROM release_dates")
                insert(connection, "release_dates", [{"release": r, "released_on": d} for r, d in dates.items() if d])

    def progress(self) -> Progress:
        with self._database.connect() as connection:
            return Progress(
                records(connection, FunnelStage, "funnel ORDER BY stage"),
                records(connection, Blocker, "blockers ORDER BY stage, issues DESC, verdict"),
                records(connection, Unlock, "unlocks ORDER BY issues DESC, need"),
                scalar(connection, "SELECT count(*) FROM counted_findings WHERE verdict = 'fixed'"),
                scalar(connection, "SELECT count(*) FROM issue_facts WHERE closed AND decided AND verdict <> 'fixed'"),
            )

    def releases(self) -> list[ReleaseStats]:
        """Of all issues, oldest release first."""
        with self._database.connect() as connection:
            return records(connection, ReleaseStats, "group_release_stats WHERE dimension = 'all' ORDER BY position")

    def groups(self) -> list[Group]:
        """`EVERYTHING`, then each group that has a decided issue. Empty when the store has no issue."""
        query = """SELECT dimension, name FROM issue_groups LEFT JOIN counted_findings USING (repo, number)
                   WHERE decided OR dimension = 'all' GROUP BY 1, 2 ORDER BY dimension <> 'all', dimension, name"""
        with self._database.connect() as connection:
            return [Group(Dimension(dimension), name) for dimension, name in connection.execute(query).fetchall()]

    def history(self, group: Group) -> GroupHistory:
        chosen = "WHERE dimension = ? AND name = ?"
        regressed = f"regressions JOIN issues USING (repo, number) {_IN_GROUP} ORDER BY number DESC, repo"
        timed = f"(SELECT span, count(*) AS issues FROM fix_times {_IN_GROUP} GROUP BY span)"
        with self._database.connect() as connection:
            return GroupHistory(
                next(iter(records(connection, GroupStats, f"group_stats {chosen}", group)), None),
                records(connection, ReleaseStats, f"group_release_stats {chosen} ORDER BY position", group),
                records(connection, Regression, regressed, group),
                sorted(records(connection, FixSpan, timed, group), key=lambda span: FIX_SPANS.index(span.span)),
            )

    def breakdown(self, dimension: Dimension) -> Breakdown:
        ranked = "group_stats WHERE dimension = ? ORDER BY fixed + broken DESC, issues DESC, name"
        by_release = "group_release_stats WHERE dimension = ? ORDER BY name, position"
        blocking = "group_blockers WHERE dimension = ? ORDER BY issues DESC, name, verdict"
        with self._database.connect() as connection:
            groups = records(connection, GroupStats, ranked, [dimension])
            releases = records(connection, ReleaseStats, by_release, [dimension])
            blockers = records(connection, GroupBlocker, blocking, [dimension])
        if dimension == Dimension.AGE:
            groups.sort(key=lambda stats: AGES.index(stats.name))
        return Breakdown(groups, releases, blockers)

    def matrix(self, keys: Sequence[IssueKey]) -> list[Cell]:
        """The cells of those of ``keys`` that are decided, oldest release first."""
        if not keys:
            return []
        with self._database.connect() as connection, staged(connection, [key._asdict() for key in keys]):
            query = "release_matrix SEMI JOIN staged USING (repo, number) ORDER BY position, repo, number"
            return records(connection, Cell, query)

    def changes(self, sweep: int) -> list[VerdictChange]:
        """The verdicts that one sweep changed, and after them those that it gave for the first time."""
        counted = "SELECT sweep, before, after, count(*) AS issues FROM verdict_changes WHERE sweep = ? GROUP BY ALL"
        with self._database.connect() as connection:
            query = f"({counted}) ORDER BY before IS NULL, issues DESC, before, after"
            return records(connection, VerdictChange, query, [sweep])

    def track_record(self) -> list[TrackRecord]:
        with self._database.connect() as connection:
            return records(connection, TrackRecord, "track_record ORDER BY approved + rejected DESC, action")


def records(
    connection: Connection, record: type[Record], source: str, parameters: Sequence[object] | dict[str, object] = ()
) -> list[Record]:
    """The rows of ``FROM source`` as dataclasses, whose fields name the columns to select."""
    names, adapter = _reader(record)  # type: ignore[arg-type]  # mypy does not know that a class is hashable
    columns = ", ".join(f'"{name}"' for name in names)
    rows = connection.execute(f"SELECT {columns} FROM {source}", parameters).fetchall()
    return [adapter.validate_python(dict(zip(names, row, strict=True))) for row in rows]


@cache
def _reader(record: Any) -> tuple[list[str], TypeAdapter[Any]]:
    return [field.name for field in fields(record)], TypeAdapter(record)
