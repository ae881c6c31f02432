"""The DuckDB engine, to which a store's file is attached for one transaction at a time.

Starting an engine takes five times as long as attaching a file, so the last one is kept for the next transaction.
An idle engine holds no file, and so no lock.
"""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb

Connection = duckdb.DuckDBPyConnection

# The memory limit keeps the driver small; DuckDB spills past it. An export changes both for its own transaction.
_LIMITS = "SET memory_limit = '1GB'; RESET threads"
# A write rewrites a group of rows whole, in memory. At DuckDB's 122,880 rows, a group of issues takes a gigabyte.
# The size is no part of the file's format: groups of any size may stand side by side.
_ROWS_PER_GROUP = 8192
# That of the oldest DuckDB that pyproject.toml allows. By default, a newer one may write files that it cannot open.
_STORAGE_VERSION = "v2.0.0"


@dataclass(frozen=True)
class _Engine:
    root: Connection
    spill: str  # DuckDB makes this folder only when it spills, and removes it when the engine ends


_idle: dict[tuple[int, Path, bool], _Engine] = {}  # by process, file and whether it writes


def literal(path: Path) -> str:
    return "'{}'".format(str(path).replace("'", "''"))


def _start(file: Path, writing: bool) -> _Engine:
    spill = f"{file}.tmp" if writing else f"{tempfile.gettempdir()}/torchscrub-spill-{uuid.uuid4().hex}"
    # Extensions would be downloaded on first use.
    return _Engine(duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": spill}), spill)


@contextmanager
def attached(file: Path, *, writing: bool = True) -> Iterator[Connection]:
    """A connection to ``file``, which is closed again on leaving. The caller holds the store's lock."""
    key = (os.getpid(), file, writing)
    engine = _idle.pop(key, None) or _start(file, writing)
    options = f"TYPE duckdb, ROW_GROUP_SIZE {_ROWS_PER_GROUP}" if writing else "TYPE duckdb, READ_ONLY"
    options += "" if file.exists() else f", STORAGE_VERSION '{_STORAGE_VERSION}'"
    with ExitStack() as ending:
        ending.callback(engine.root.close)
        with engine.root.cursor() as connection:
            connection.execute(f"{_LIMITS}; ATTACH {literal(file)} AS torchscrub ({options}); USE torchscrub")
            yield connection
        # What was committed is safe in the log, even if a full disk now stops the checkpoint.
        with suppress(duckdb.Error):
            engine.root.execute("DETACH torchscrub")
            if not os.path.exists(engine.spill):  # other processes spill there too, once the lock is free
                ending.pop_all()
                _idle.clear()
                _idle[key] = engine
