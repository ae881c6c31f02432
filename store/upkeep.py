"""Keeps a store small, and makes one again from its Parquet export and its journal."""

import os
import stat
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import duckdb

from store import exports, journal
from store.database import Connection, Database, StoreError, apply_migrations, scalar, to_column
from store.store import Store


def prune_logs(database: Database, before: datetime) -> int:
    """Deletes the output of runs from sweeps begun ``before``, but for those that a current finding rests on.

    Their rows in `runs` stay. A run without its output is made again if a sweep needs it. Returns how many went.
    """
    with database.connect() as connection:
        pruned = scalar(
            connection,
            """DELETE FROM run_logs WHERE id IN (
                   SELECT runs.id FROM runs JOIN sweeps ON sweeps.id = runs.sweep WHERE started_at < ?
                   EXCEPT SELECT unnest(json_extract_string(record, '$.runs[*]')) FROM current_findings)""",
            [to_column(before)],
        )
    if pruned:
        database.compact()
    return pruned


@dataclass(frozen=True)
class Restored:
    had_export: bool
    had_journal: bool
    damaged_entries: int  # of the journal, which may have held decisions that are now lost


def restore(export: Path, folder: Path) -> Restored:
    """Makes a store in ``folder`` from an export of this format or an earlier one.

    A store's own export also brings what its journal has. It may be restored in place, if the database is gone.
    """
    export, database = Path(os.path.abspath(export)), Database(folder)
    source = Database(export.parent) if export.name == database.export.name else None
    decisions = source.journal if source and source.journal.is_file() else None
    tables = exports.find(export, "migrations.parquet")
    if not (model := tables or decisions):
        raise StoreError(f"{export} is not an export of a store: it has no migrations.parquet.")
    taken = StoreError(f"There is already a store in {folder}. Name a new folder with --store.")
    if database.has_backup and not (source and source.folder.samefile(folder)):
        raise taken
    damaged = 0

    def fill(connection: Connection) -> None:
        nonlocal damaged
        if tables:
            try:
                exports.load(export, connection)
            except duckdb.Error as error:
                raise StoreError(f"The export in {export} is damaged: {str(error).splitlines()[0]}") from error
        apply_migrations(connection, journal.FIRST_FORMAT)
        damaged = journal.replay(decisions, connection) if decisions else 0

    try:
        if not database.create(fill, stat.S_IMODE(model.stat().st_mode) | stat.S_IWUSR):
            raise taken
    except OSError as error:
        raise StoreError(f"Cannot restore from {error.filename}: {error.strerror}.") from error
    Store(folder).export()  # so that the new store can be restored in its turn
    return Restored(bool(tables), bool(decisions), damaged)
