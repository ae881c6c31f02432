"""`decisions.jsonl`: a copy, outside the database, of all that people decided and all that was posted.

A transaction that decides something appends one numbered entry with the rows that it wrote, and syncs it to the disk
before it commits. The database notes the number. So whatever lacks entries gets them back in the same way, be it an
export, an older copy of the file, or a database whose process was killed before the commit. If it is the journal that
lacks something, it gets one entry with everything.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from store.database import FORMAT_VERSION, Connection, Database, StoreError, apply_migrations, scalar
from store.files import copy_permissions, sync
from store.issues import digest

FIRST_FORMAT = 9  # of the stores that have a journal

Rows = dict[str, list[dict[str, Any]]]  # by table


@dataclass(frozen=True)
class _Table:
    name: str
    key: tuple[str, ...]  # a row of the journal replaces the stored one with the same values in these columns
    chosen: str  # which of its rows an entry takes, as SQL


_SUBMISSION = "hash(repo, number, id, withdrawn_by)"
_ABOUT_A_FINDING = ("edited", "approved", "rejected")  # events of the audit log
_PARTS = f"""
    logged AS (FROM audit_log WHERE id > $audit),
    decided AS (SELECT repo, number FROM logged WHERE event IN {_ABOUT_A_FINDING}),
    evidence AS (FROM findings WHERE id IN (SELECT max(id) FROM findings SEMI JOIN decided USING (repo, number)
                                            GROUP BY repo, number)),
    its_runs AS (FROM runs WHERE id IN (SELECT unnest(record ->> '$.runs[*]') FROM evidence))"""
_DECISIONS = (
    _Table("audit_log", ("id",), "id > $audit"),
    _Table("proposals", ("id",), "id IN (SELECT proposal FROM logged)"),
    _Table("guidance", ("id",), "id > $guidance"),
    _Table("submissions", ("repo", "number", "id"), f"NOT list_contains($submissions::UBIGINT[], {_SUBMISSION})"),
)
# What a decision was about. It may be newer than the last export, as in the middle of a sweep.
_SUBJECTS = (
    _Table("issues", ("repo", "number"), "(repo, number) IN (FROM decided)"),
    _Table("comments", ("repo", "number", "position"), "(repo, number) IN (FROM decided)"),
    _Table("findings", ("id",), "id IN (SELECT id FROM evidence)"),
    _Table("repros", ("finding",), "finding IN (SELECT id FROM evidence)"),
    _Table("outcomes", ("finding", "release"), "finding IN (SELECT id FROM evidence)"),
    _Table("sweeps", ("id",), "id IN (SELECT sweep FROM evidence)"),
    _Table("runs", ("id",), "id IN (SELECT id FROM its_runs)"),
    _Table("environments", ("id",), "id IN (SELECT environment FROM its_runs)"),
)
_KEYS = {table.name: table.key for table in (*_DECISIONS, *_SUBJECTS)}


@dataclass(frozen=True)
class _Mark:
    """Where the tables stood before a transaction. The default is before everything."""

    audit: int = 0
    guidance: int = 0
    submissions: tuple[int, ...] = ()


@contextmanager
def recording(database: Database) -> Iterator[Connection]:
    """A transaction whose new guidance, submissions and audit entries, with their proposals, go into the journal."""
    with database.locked():
        size = None
        try:
            with database.connect() as connection:
                catch_up(database, connection)
                mark = _mark(connection)
                yield connection
                size = database.journal.stat().st_size if database.journal.exists() else 0
                _append(database, connection, mark)
        except StoreError:
            if size is not None:  # the caller is told that it failed, so it must not come back later
                with suppress(OSError):
                    os.truncate(database.journal, size)
            raise


def catch_up(database: Database, connection: Connection) -> None:
    """Gives the database and the journal what either lacks of the other."""
    if database.is_copy or not database.writes:
        return
    try:
        if _ends_with(database.journal, _position(connection)):
            return
        if database.journal.exists():
            replay(database.journal, connection)
            with database.journal.open("r+b") as file:  # a kill may have left half a line
                file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))
        if not _ends_with(database.journal, _position(connection)) and _mark(connection) != _Mark():
            _append(database, connection, _Mark())
    except OSError as error:
        raise StoreError(f"Cannot use the journal {database.journal}: {error.strerror}.") from error


def replay(journal: Path, connection: Connection) -> int:
    """Applies the entries that the database lacks. Returns how many lines among them are too damaged to read."""
    position, damaged = _position(connection), 0
    latest: dict[int, dict[str, dict[tuple[object, ...], object]]] = defaultdict(lambda: defaultdict(dict))
    with journal.open("rb") as file:
        for line in file:
            if not (entry := _read(line)):
                damaged += line.endswith(b"\n")  # half a line was never committed
                continue
            if entry["entry"] <= position or entry["whole"]:
                damaged = 0
            if entry["entry"] > position:
                position = entry["entry"]
                for table, rows in entry["rows"].items():
                    latest[entry["format"]][table] |= {tuple(row[name] for name in _KEYS[table]): row for row in rows}
    for version, tables in sorted(latest.items()):
        if version > FORMAT_VERSION:
            raise StoreError(f"{journal} has format {version}, and this torchscrub reads up to {FORMAT_VERSION}.")
        apply_migrations(connection, version)
        for table, rows in tables.items():
            _overwrite(connection, table, list(rows.values()))
    if latest:
        connection.execute(
            """UPDATE proposals SET state = 'superseded'
               WHERE state IN ('proposed', 'nothing') AND id NOT IN (SELECT id FROM current_proposals);
               DELETE FROM standings; INSERT INTO standings FROM standings_of('findings')"""
        )
        connection.execute("UPDATE journal SET entry = ?", [position])
    return damaged


def _mark(connection: Connection) -> _Mark:
    query = f"""SELECT (SELECT coalesce(max(id), 0) FROM audit_log), (SELECT coalesce(max(id), 0) FROM guidance),
                       (SELECT coalesce(list({_SUBMISSION}), []) FROM submissions)"""
    [(audit, guidance, submissions)] = connection.execute(query).fetchall()
    return _Mark(audit, guidance, tuple(submissions))


def _position(connection: Connection) -> int:
    return scalar(connection, "SELECT entry FROM journal")


def _ends_with(journal: Path, number: int) -> bool:
    ending = f'"entry": {number}}}\n'.encode()
    with suppress(FileNotFoundError), journal.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(ending)))
        return file.read() == ending
    return False


def _rows(connection: Connection, tables: tuple[_Table, ...], mark: _Mark) -> Rows:
    selects = (f"SELECT '{table.name}', to_json(t) FROM {table.name} t WHERE {table.chosen}" for table in tables)
    query = f"WITH {_PARTS} {' UNION ALL '.join(selects)}"
    parameters = {name: value for name, value in asdict(mark).items() if f"${name}" in query}
    found: Rows = defaultdict(list)
    for table, row in connection.execute(query, parameters).fetchall():
        found[table].append(json.loads(row))
    return dict(found)


def _append(database: Database, connection: Connection, since: _Mark) -> None:
    if not (rows := _rows(connection, _DECISIONS, since)):
        return
    if any(logged["event"] in _ABOUT_A_FINDING for logged in rows.get("audit_log", ())):
        rows |= _rows(connection, _SUBJECTS, since)
    number, version = _position(connection) + 1, scalar(connection, "SELECT max(version) FROM migrations")
    content = {"format": version, "whole": since == _Mark(), "rows": rows}
    # The number comes last, where `_ends_with` finds it without reading the line.
    line = json.dumps({**content, "checksum": digest(content, number), "entry": number})
    try:
        if not database.journal.exists():
            database.journal.touch(0o600)
            copy_permissions(database.file, database.journal)
            sync(database.folder)
        with database.journal.open("a", encoding="ascii") as file:
            file.write(f"{line}\n")
        sync(database.journal)
    except OSError as error:
        raise StoreError(f"Cannot write the journal {database.journal}: {error.strerror}.") from error
    connection.execute("UPDATE journal SET entry = ?", [number])


def _read(line: bytes) -> dict[str, Any] | None:
    with suppress(ValueError, KeyError, TypeError):
        entry: dict[str, Any] = json.loads(line)
        content = {name: entry[name] for name in ("format", "whole", "rows")}
        if line.endswith(b"\n") and digest(content, entry["entry"]) == entry["checksum"]:
            return entry
    return None


def _overwrite(connection: Connection, table: str, rows: list[object]) -> None:
    types = {column: kind for column, kind, *_ in connection.execute(f"DESCRIBE {table}").fetchall()}
    source = f"unnest(from_json(?, '{json.dumps([types])}'), max_depth := 2)"
    connection.execute(f"CREATE TEMP TABLE replayed AS SELECT {source}", [json.dumps(rows)])
    key = ", ".join(f'"{column}"' for column in _KEYS[table])
    if table == "proposals":  # what is proposed next depends on how these ended
        connection.execute("DELETE FROM drafts WHERE (repo, number) IN (SELECT repo, number FROM replayed)")
    connection.execute(
        f"""DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM replayed);
            INSERT INTO {table} BY NAME FROM replayed; DROP TABLE replayed"""
    )
