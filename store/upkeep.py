"""Keeps a store small, and makes one again from its Parquet export."""

from datetime import datetime
from pathlib import Path

import duckdb

from store.database import FORMAT_VERSION, Connection, Database, StoreError, apply_migrations, scalar, to_column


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


def restore(export: Path, folder: Path) -> None:
    """Makes a store in ``folder`` from what `Store.export` wrote, in this format or an earlier one."""
    database = Database(folder)
    if not (export / "migrations.parquet").is_file():
        raise StoreError(f"{export} is not an export of a store: it has no migrations.parquet.")
    try:
        if not database.create(lambda connection: _load(connection, export)):
            raise StoreError(f"There is already a store in {folder}. Name a new folder with --store.")
    except duckdb.Error as error:
        raise StoreError(f"The export in {export} is damaged: {str(error).splitlines()[0]}") from error
    database.migrate()


def _load(connection: Connection, export: Path) -> None:
    def file(table: str) -> str:
        path = export.absolute() / f"{table}.parquet"
        if not path.is_file():
            raise StoreError(f"The export in {export} lacks {path.name}.")
        return "".join(f"[{each}]" if each in "*?[" else each for each in str(path))  # DuckDB reads a path as a glob

    source = "read_parquet(?, hive_partitioning = false)"
    version = scalar(connection, f"SELECT count(*) FROM {source}", [file("migrations")])
    if version > FORMAT_VERSION:
        raise StoreError(f"The export has format {version}, and this torchscrub reads up to {FORMAT_VERSION}.")
    apply_migrations(connection, version)
    for (table,) in connection.execute("SELECT table_name FROM duckdb_tables()").fetchall():
        connection.execute(f'DELETE FROM "{table}"')  # of the rows that a migration put there
        connection.execute(f'INSERT INTO "{table}" BY NAME FROM {source}', [file(table)])
