"""The DuckDB file: locking, migrations and bulk writes.

DuckDB locks its file against every other process, readers too. So every use is a short connection
under one exclusive file lock, which is never held across a run, a network call or a page render.
"""

import fcntl
import json
import os
import re
import shlex
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from store.engine import Connection as Connection
from store.engine import attached, literal

Row = Mapping[str, object]

_MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("[0-9]*.sql"))
FORMAT_VERSION = len(_MIGRATIONS)

# A full disk or a damaged file, as opposed to a mistake in a query.
_FAULTS = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException, duckdb.SerializationException)
# DuckDB has no exception for damage alone: a full disk and a file cut short are both an IOException.
_DAMAGE = re.compile(
    "not a valid DuckDB database|corrupt database|could not read (enough|all) bytes|serialization error|replaying WAL",
    re.IGNORECASE,
)


class StoreError(Exception):
    """The store cannot be opened or written. The message names the cause."""


def _first_error(error: duckdb.Error) -> duckdb.Error:
    """Tidying up after a failed statement fails too, and says only that the transaction is aborted."""
    while isinstance(error.__context__, duckdb.Error):
        error = error.__context__
    return error


class Database:
    def __init__(self, folder: Path) -> None:
        if "?" in str(folder):  # DuckDB takes it for the start of a URL's query, and puts its log in another folder
            raise StoreError(f"Cannot use {folder} as a store: DuckDB needs a path without a question mark.")
        self.folder = folder
        self.file = folder / "torchscrub.duckdb"
        self.writes = True
        self._holder: int | None = None  # the thread that has the lock

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """One transaction. It is committed on leaving, and lost whole if the process dies first."""
        with self.locked():
            try:
                with attached(self.file, writing=self.writes) as connection:
                    connection.begin()
                    yield connection
                    connection.commit()
            except duckdb.Error as error:
                first = _first_error(error)
                if _DAMAGE.search(str(first)):
                    raise self._damaged(first) from error
                if isinstance(error, _FAULTS):
                    raise StoreError(f"Could not use the store in {self.folder}: {first}") from error
                raise

    def _damaged(self, error: duckdb.Error) -> StoreError:
        export = self.folder / "parquet"
        if (export / "migrations.parquet").is_file():
            remedy = f"Make a new store from its last sweep's export: torchscrub restore {shlex.quote(str(export))}"
        else:
            remedy = "If you have an export, make a new store from it: torchscrub restore EXPORT"
        cause = str(error).splitlines()[0]
        return StoreError(f"The database in {self.folder} is damaged ({cause}). {remedy} --store NEW")

    def is_read_only(self) -> bool:
        present = [path for path in (self.folder, self.file, self._lock_file) if os.path.exists(path)]
        return self.file in present and not all(os.access(path, os.W_OK) for path in present)

    @property
    def is_copy(self) -> bool:
        return self.file.parent != self.folder

    def leave_untouched(self) -> None:
        """From now on writes nothing in the folder. What others write there shows, unless it needs migrating."""
        self.writes = False
        with self.connect() as connection:
            version = scalar(connection, "SELECT coalesce(max(version), 0) FROM migrations")
        if version != FORMAT_VERSION:
            self.work_on_copy()
            self.writes = True

    def work_on_copy(self) -> None:
        """From now on uses a temporary copy of the file, where a log can be replayed and a migration applied."""
        try:
            folder = Path(tempfile.mkdtemp(prefix="torchscrub-store-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            with ExitStack() as stack:
                if self._lock_file.exists():  # its owner may be sweeping
                    fcntl.flock(stack.enter_context(self._lock_file.open("rb")), fcntl.LOCK_SH)
                for path in (self.file, self.file.with_suffix(".duckdb.wal")):
                    if path.exists():
                        shutil.copyfile(path, folder / path.name)
        except OSError as error:
            raise StoreError(f"Cannot copy the read-only store in {self.folder} to read it: {error}") from error
        self.file = folder / self.file.name

    @property
    def _lock_file(self) -> Path:
        return self.file.with_name("lock")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps all other threads and processes out, so that several transactions can act as one step."""
        if self._holder == threading.get_ident():
            yield
            return
        # flock wakes a waiter at once, where a polling lock would let a busy sweep starve a maintainer's click.
        try:
            if self.writes:
                self.folder.mkdir(parents=True, exist_ok=True)
                descriptor = os.open(self._lock_file, os.O_RDWR | os.O_CREAT, 0o666)
            else:  # a store with no lock file is a copy that nobody has opened for writing
                descriptor = os.open(self._lock_file if self._lock_file.exists() else self.folder, os.O_RDONLY)
        except OSError as error:
            raise StoreError(f"Cannot use {self.folder} as a store: {error.strerror}.") from error
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            self._holder = threading.get_ident()
            try:
                yield
            finally:
                self._holder = None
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
            with attached(draft) as connection:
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
        with self.locked():
            if self.file.exists():
                return False
            with self._draft() as connection:
                fill(connection)
        return True

    def compact(self) -> None:
        """Writes the file anew. DuckDB reuses the room of deleted rows, but does not give it back."""
        with self.locked(), self._draft() as connection:
            connection.execute(f"ATTACH {literal(self.file)} AS old; COPY FROM DATABASE old TO torchscrub")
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
def staged(connection: Connection, keys: Sequence[Row]) -> Iterator[None]:
    """Shows ``keys``, rows of texts and integers, to SQL as the table ``staged``.

    One JSON text is far faster than a parameter for each, and spares a reader the import of Arrow.
    """
    shape = [{column: "VARCHAR" if isinstance(value, str) else "BIGINT" for column, value in keys[0].items()}]
    rows = f"unnest(from_json(?, '{json.dumps(shape)}'), recursive := true)"
    connection.execute(f"CREATE TEMP TABLE staged AS SELECT {rows}", [json.dumps(keys)])
    yield
    connection.execute("DROP TABLE staged")  # after an error, the transaction's end does that


def insert(connection: Connection, table: str, rows: Sequence[Row], *, unique: str | None = None) -> None:
    """Appends ``rows``. With ``unique``, a row whose value in that column is already there is dropped."""
    if unique:
        rows = list({row[unique]: row for row in rows}.values())
    if not rows:
        return
    import pyarrow  # far faster than parameters, but half a second to import, with the pandas that it brings

    fresh = f"ANTI JOIN {table} USING ({unique})" if unique else ""
    connection.register("new_rows", pyarrow.Table.from_pylist(list(rows)))
    connection.execute(f"INSERT INTO {table} BY NAME SELECT new_rows.* FROM new_rows {fresh}")
    connection.unregister("new_rows")


def to_column(moment: datetime | None) -> datetime | None:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment else None


def from_column(moment: datetime | None) -> datetime | None:
    return moment.replace(tzinfo=UTC) if moment else None
