"""Reads and writes bisections below a release, and comparisons of two builds."""

from collections.abc import Mapping
from datetime import UTC, datetime

from pydantic import TypeAdapter

from store.checks import Check
from store.culprits import Culprit
from store.database import Database, insert, to_column
from store.issues import IssueKey

_CULPRIT = TypeAdapter(Culprit)
_CHECK = TypeAdapter(Check)


class CulpritTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, key: IssueKey, identity: str, culprit: Culprit) -> None:
        row = {"id": identity, **key._asdict(), "record": _CULPRIT.dump_json(culprit).decode()}
        with self._database.connect() as connection:
            connection.execute("DELETE FROM culprits WHERE id = ? AND repo = ? AND number = ?", [identity, *key])
            insert(connection, "culprits", [row])

    def all(self) -> Mapping[tuple[IssueKey, str], Culprit]:
        """By issue and identity."""
        with self._database.connect() as connection:
            rows = connection.execute("SELECT repo, number, id, record FROM culprits").fetchall()
        return {
            (IssueKey(repo, number), identity): _CULPRIT.validate_json(record)
            for repo, number, identity, record in rows
        }


class CheckTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, check: Check, at: datetime) -> None:
        record = _CHECK.dump_json(check).decode()
        row = {"base": check.base, "build": check.build, "checked_at": to_column(at), "record": record}
        with self._database.connect() as connection:
            connection.execute("DELETE FROM checks WHERE base = ? AND build = ?", [check.base, check.build])
            insert(connection, "checks", [row])

    def pairs(self) -> list[tuple[str, str]]:
        """The base and the build of each, the latest first."""
        with self._database.connect() as connection:
            return connection.execute("SELECT base, build FROM checks ORDER BY checked_at DESC").fetchall()

    def get(self, base: str, build: str) -> tuple[Check, datetime] | None:
        query = "SELECT record, checked_at FROM checks WHERE base = ? AND build = ?"
        with self._database.connect() as connection:
            row = connection.execute(query, [base, build]).fetchone()
        return (_CHECK.validate_json(row[0]), row[1].replace(tzinfo=UTC)) if row else None
