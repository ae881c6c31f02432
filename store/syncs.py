"""How far the copy of a repository's backlog has got."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter

from store.database import Database


@dataclass(frozen=True)
class Sync:
    server: str  # the API's address. What was copied from one server says nothing about another
    complete_at: datetime | None = None  # every change before this moment is in the store
    counted_at: datetime | None = None  # when the store's open issues were last compared with the server's
    # The rest describes a pass that is under way.
    started_at: datetime | None = None
    api: str = ""  # which API the cursor belongs to
    cursor: str | None = None
    seen: tuple[int, ...] = ()


_SYNC = TypeAdapter(Sync)


class SyncTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, repo: str) -> Sync | None:
        with self._database.connect() as connection:
            row = connection.execute("SELECT record FROM syncs WHERE repo = ?", [repo]).fetchone()
        return _SYNC.validate_json(row[0]) if row else None

    def save(self, repo: str, sync: Sync) -> None:
        with self._database.connect() as connection:
            connection.execute("DELETE FROM syncs WHERE repo = ?", [repo])
            connection.execute("INSERT INTO syncs VALUES (?, ?)", [repo, _SYNC.dump_json(sync).decode()])
