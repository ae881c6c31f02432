"""Writes a store as a folder of Parquet files, whole or not at all, and checks such a folder before it is loaded.

The files are written in a hidden folder, with a manifest of their checksums. Renaming that folder is the moment at
which the export exists. Its files then move up, and until the last has, each is read from wherever it is.
"""

import hashlib
import json
import shutil
from pathlib import Path

import duckdb

from store.database import FORMAT_VERSION, Connection, Database, StoreError, apply_migrations, scalar
from store.files import copy_permissions, sync
from store.locks import locked

_MANIFEST, _WRITING, _WRITTEN = "manifest.json", ".export-writing", ".export-written"
_FIRST_WITH_MANIFEST = 9  # the format
# A row group is held in memory whole, and the default is large enough for every body of a backlog.
_PARQUET = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 4096"
# DuckDB keeps all that it reads until it meets its limit, and an export reads everything.
_LEAN = "SET threads = 1; SET memory_limit = '128MB'"


def write(database: Database, folder: Path) -> list[Path]:
    """Every table and view, all from one moment. Each file has the permissions of the one that it replaces."""
    staging = folder / _WRITING
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            _move_up(folder)  # what a killed export left
            shutil.rmtree(staging, ignore_errors=True)
            try:
                staging.mkdir(0o700)
                files = _stage(database, staging)
                staging.rename(folder / _WRITTEN)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
            sync(folder)
            _move_up(folder)
    except OSError as error:
        raise StoreError(f"Cannot export to {folder}: {error.strerror}.") from error
    return [folder / file.name for file in files]


def _stage(database: Database, staging: Path) -> list[Path]:
    try:
        files = _copy_tables(database, staging, lean=True)
    except duckdb.OutOfMemoryException:  # thousands of very long texts in a row
        files = _copy_tables(database, staging, lean=False)
    (staging / _MANIFEST).write_text(json.dumps({file.name: _checksum(file) for file in files}, indent=1), "utf-8")
    folder = staging.parent
    for file in (*files, staging / _MANIFEST):
        models = (folder / file.name, folder / "migrations.parquet", database.folder / database.file.name)
        copy_permissions(next(model for model in models if model.exists()), file)
        sync(file)
    copy_permissions(folder, staging)
    sync(staging)
    return files


def _copy_tables(database: Database, staging: Path, *, lean: bool) -> list[Path]:
    files = []
    with database.connect() as connection:
        if lean:
            connection.execute(_LEAN)
        for (name,) in connection.execute("SELECT table_name FROM information_schema.tables ORDER BY 1").fetchall():
            files.append(staging / f"{name}.parquet")
            connection.execute(f'COPY "{name}" TO ? ({_PARQUET})', [str(files[-1])])
    return files


def _move_up(folder: Path) -> None:
    if (written := folder / _WRITTEN).is_dir():
        for file in list(written.iterdir()):
            file.replace(folder / file.name)
        sync(folder)
        written.rmdir()


def find(export: Path, name: str) -> Path | None:
    """The export's file of this name."""
    return next((file for file in (export / _WRITTEN / name, export / name) if file.is_file()), None)


def load(export: Path, connection: Connection) -> None:
    """Fills an empty database, which gets the export's format."""

    def require(name: str) -> Path:
        if not (file := find(export, name)):
            raise StoreError(f"The export in {export} lacks {name}.")
        return file

    def pattern(table: str) -> str:
        path = str(require(f"{table}.parquet").absolute())
        return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in path)  # DuckDB reads it as a glob

    source = "read_parquet(?, hive_partitioning = false)"
    with locked(export, shared=True):
        version = scalar(connection, f"SELECT count(*) FROM {source}", [pattern("migrations")])
        if version > FORMAT_VERSION:
            raise StoreError(f"The export has format {version}, and this torchscrub reads up to {FORMAT_VERSION}.")
        has_manifest = version >= _FIRST_WITH_MANIFEST or find(export, _MANIFEST)
        checksums = _read_manifest(require(_MANIFEST)) if has_manifest else None
        apply_migrations(connection, version)
        for (table,) in connection.execute("SELECT table_name FROM duckdb_tables()").fetchall():
            file = require(f"{table}.parquet")
            if checksums is not None and checksums.get(file.name) != _checksum(file):
                raise StoreError(f"The export in {export} is damaged: {file.name} is not the file that was exported.")
            connection.execute(f'DELETE FROM "{table}"')  # of the rows that a migration put there
            connection.execute(f'INSERT INTO "{table}" BY NAME FROM {source}', [pattern(table)])


def _read_manifest(file: Path) -> dict[str, str]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise StoreError(f"The export is damaged: {file} cannot be read.") from error


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
