"""The DuckDB file: locking, migrations and bulk writes.

DuckDB locks its file against every other process, readers too. So every use is a short connection
under one exclusive file lock, which is never held across a run, a network call or a page render.
"""

import fcntl
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa

Connection = duckdb.DuckDBPyConnection
Row = Mapping[str, object]

_MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("[0-9]*.sql"))
FORMAT_VERSION = len(_MIGRATIONS)

# Extensions would be downloaded on first use. The memory limit keeps the driver small; DuckDB spills past it.
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "memory_limit": "1GB",
}
# A write rewrites a group of rows whole, in memory. At DuckDB's 122,880 rows, a group of issues takes a gigabyte.
# The size is no part of the file's format: groups of any size may stand side by side.
_ROWS_PER_GROUP = 8192
# A full disk or a damaged file, as opposed to a mistake in a query.
_FAULTS = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException, duckdb.SerializationException)


class StoreError(Exception):
    """The store cannot be opened or written. The message names the cause."""


def _literal(path: Path) -> str:
    return "'{}'".format(str(path).replace("'", "''"))


@contextmanager
def _open(file: Path) -> Iterator[Connection]:
    with duckdb.connect(config=_SETTINGS | {"temp_directory": f"{file}.tmp"}) as connection:
        connection.execute(f"ATTACH {_literal(file)} AS torchscrub (ROW_GROUP_SIZE {_ROWS_PER_GROUP}); USE torchscrub")
        yield connection


class Database:
    def __init__(self, folder: Path) -> None:
        if "?" in str(folder):  # DuckDB takes it for the start of a URL's query, and puts its log in another folder
            raise StoreError(f"Cannot use {folder} as a store: DuckDB needs a path without a question mark.")
        self.folder = folder
        self.file = folder / "torchscrub.duckdb"

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """One transaction. It is committed on leaving, and lost whole if the process dies first."""
        with self._lock():
            try:
                with _open(self.file) as connection:
                    connection.begin()
                    yield connection
                    connection.commit()
            except _FAULTS as error:
                raise StoreError(f"Could not use the store in {self.folder}: {error}") from error

    @contextmanager
    def _lock(self) -> Iterator[None]:
        # flock wakes a waiter at once, where a polling lock would let a busy sweep starve a maintainer's click.
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.folder / "lock", os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise StoreError(f"Cannot use {self.folder} as a store: {error.strerror}.") from error
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    @contextmanager
    def _draft(self) -> Iterator[Connection]:
        """A new file that becomes the store's once it is whole. Half of one would never open. Needs the lock."""
        draft = self.file.with_suffix(".new")
        leftovers = (draft, draft.with_suffix(".new.wal"))
        try:
            for path in leftovers:
                path.unlink(missing_ok=True)
            with _open(draft) as connection:
                yield connection
                connection.execute("CHECKPOINT")
            draft.replace(self.file)
        except _FAULTS as error:
            raise StoreError(f"Could not write the store in {self.folder}: {error}") from error
        finally:
            for path in leftovers:
                path.unlink(missing_ok=True)

    def create(self, fill: Callable[[Connection], None] = lambda _: None) -> bool:
        """Makes the file, with all that ``fill`` puts in it or not at all. False if there already is one."""
        with self._lock():
            if self.file.exists():
                return False
            with self._draft() as connection:
                fill(connection)
        return True

    def compact(self) -> None:
        """Writes the file anew. DuckDB reuses the room of deleted rows, but does not give it back."""
        with self._lock(), self._draft() as connection:
            connection.execute(f"ATTACH {_literal(self.file)} AS old; COPY FROM DATABASE old TO torchscrub")
            connection.execute("CHECKPOINT old; DETACH old")  # or its log would be replayed into the new file

    def migrate(self) -> None:
        """Brings the file to this release's format, in one transaction."""
        self.create()
        with self.connect() as connection:
            if (version := apply_migrations(connection, FORMAT_VERSION)) > FORMAT_VERSION:
                raise StoreError(
                    f"The store in {self.folder} has format {version}, and this torchscrub reads up to "
                    f"{FORMAT_VERSION}. Upgrade torchscrub."
                )


def apply_migrations(connection: Connection, up_to: int) -> int:
    """Applies those that are missing, and returns the format that it found."""
    connection.execute("CREATE TABLE IF NOT EXISTS migrations (version INTEGER, name VARCHAR)")
    version = scalar(connection, "SELECT coalesce(max(version), 0) FROM migrations")
    for number, migration in enumerate(_MIGRATIONS[version:up_to], version + 1):
        connection.execute(migration.read_text(encoding="utf-8"))
        connection.execute("INSERT INTO migrations VALUES (?, ?)", [number, migration.stem])
    return version


def scalar(connection: Connection, query: str, parameters: Sequence[object] = ()) -> int:
    return int(connection.execute(query, parameters).fetchall()[0][0])


@contextmanager
def staged(connection: Connection, rows: Sequence[Row]) -> Iterator[None]:
    """Shows ``rows`` to SQL as the table ``staged``. Through Arrow that is far faster than parameters."""
    connection.register("staged", pa.Table.from_pylist(list(rows)))
    try:
        yield
    finally:
        connection.unregister("staged")


def insert(connection: Connection, table: str, rows: Sequence[Row], *, unique: str | None = None) -> None:
    """Appends ``rows``. With ``unique``, a row whose value in that column is already there is dropped."""
    if unique:
        rows = list({row[unique]: row for row in rows}.values())
    if rows:
        fresh = f"ANTI JOIN {table} USING ({unique})" if unique else ""
        with staged(connection, rows):
            connection.execute(f"INSERT INTO {table} BY NAME SELECT staged.* FROM staged {fresh}")


def to_column(moment: datetime | None) -> datetime | None:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment else None


def from_column(moment: datetime | None) -> datetime | None:
    return moment.replace(tzinfo=UTC) if moment else None
