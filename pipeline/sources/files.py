"""Reads issues from a file: JSON in any of its layouts, gzipped or not, or Parquet. The contents tell which."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.sources.jsonstream import Entry, json_entries, too_large
from pipeline.sources.records import RecordError, is_pull, issue_from
from store.issues import Issue

_CHUNK = 1 << 16
_PARQUET_ROWS = 256
# A file that starts with this many bad records is something else, however long it is.
_PATIENCE = 100
_FORMATS = "It should hold GitHub issues as JSON, JSON Lines or Parquet."
_ARCHIVES = {b"PK\x03\x04": "zip", b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
# Where a page that is an object keeps its issues. GitHub's search answers with "items".
_PAGE_KEYS = ("items", "issues", "nodes", "data")


def read_issues(path: Path, config: Config, say: Callable[[str], None]) -> Iterator[Issue]:
    """The issues in the file, one at a time. ``say`` is told of each record that had to be skipped.

    Raises UserError, before the first issue, if the file cannot be read or holds nothing usable.
    """
    usable = pulls = 0
    unsaid: list[str] = []  # held back while the whole file may still turn out to be the problem
    for entry in _unwrapped(_entries(path, int(config.input.record_mb * 2**20))):
        try:
            issue = _issue(entry)
        except RecordError as error:
            unsaid.append(f"{entry.position}: {error}")
            issue = None
        else:
            usable += 1
            pulls += issue is None
        if usable:
            for problem in unsaid:
                say(f"Skipped a record of {path} at {problem}.")
            unsaid.clear()
        elif len(unsaid) >= _PATIENCE:
            raise UserError(f"None of the first {_PATIENCE} records of {path} is an issue. At {unsaid[0]}. {_FORMATS}")
        if issue:
            yield issue
    if unsaid:
        raise UserError(f"{path} holds no usable issue. At {unsaid[0]}. {_FORMATS}")
    if pulls:
        say(f"Left out {pulls} pull request{'s' * (pulls != 1)} in {path}.")


def _issue(entry: Entry) -> Issue | None:
    """None for a pull request."""
    if entry.problem:
        raise RecordError(entry.problem)
    if not isinstance(entry.value, Mapping):
        raise RecordError("it is not a JSON object")
    return None if is_pull(entry.value) else issue_from(entry.value)


def _unwrapped(entries: Iterable[Entry]) -> Iterator[Entry]:
    for entry in entries:
        page = entry.value if isinstance(entry.value, dict) and "number" not in entry.value else {}
        items = next((page[key] for key in _PAGE_KEYS if isinstance(page.get(key), list)), None)
        if items is None:
            yield entry
        else:
            yield from (Entry(f"{entry.position}, item {index}", item) for index, item in enumerate(items, 1))


def _entries(path: Path, largest: int) -> Iterator[Entry]:
    try:
        with path.expanduser().open("rb") as file:
            start = file.peek(8)
            if archive := next((name for magic, name in _ARCHIVES.items() if start.startswith(magic)), None):
                raise UserError(f"{path} is a {archive} archive. Unpack it first; only gzip is read as it is.")
            if start.startswith(b"PAR1"):
                yield from _parquet_entries(path, file, largest)
            else:
                yield from _text_entries(
                    path, gzip.GzipFile(fileobj=file) if start[:2] == b"\x1f\x8b" else file, largest
                )
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error


def _text_entries(path: Path, file: io.BufferedIOBase, largest: int) -> Iterator[Entry]:
    damage: list[Entry] = []

    def chunks() -> Iterator[bytes]:
        blank = True
        try:
            while chunk := file.read1(_CHUNK):
                if blank and chunk.startswith(b"PAR1"):
                    raise UserError(f"{path} is a gzipped Parquet file. Unpack it first.")
                blank = blank and not chunk.strip(b" \t\r\n\0\xef\xbb\xbf\xff\xfe")
                yield chunk
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            damage.append(Entry("its end", problem=f"the gzip data is damaged or cut short ({error})"))
        if blank and not damage:
            raise UserError(f"{path} is empty. {_FORMATS}")

    yield from json_entries(chunks(), largest)
    yield from damage


def _parquet_entries(path: Path, file: io.BufferedReader, largest: int) -> Iterator[Entry]:
    try:
        table = pq.ParquetFile(file, pre_buffer=False, buffer_size=_CHUNK)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is not a complete Parquet file: {error}") from error
    first = 1
    for group in range(table.num_row_groups):
        row, after = first, first + table.metadata.row_group(group).num_rows
        try:
            for batch in table.iter_batches(_PARQUET_ROWS, row_groups=[group], use_threads=False):
                for entry in _rows(batch, row, largest):
                    yield entry
                    row += 1
        except (pa.ArrowException, OSError) as error:
            yield Entry(f"rows {row} to {after - 1}", problem=f"the Parquet data is damaged ({str(error).strip()})")
        first = after


def _rows(batch: pa.RecordBatch, first: int, largest: int) -> Iterator[Entry]:
    heavy = batch.nbytes > largest
    for index in range(batch.num_rows):
        position, row = f"row {first + index}", batch.slice(index, 1)
        if heavy and row.nbytes > largest:
            yield Entry(position, problem=too_large(largest))
            continue
        try:
            yield Entry(position, row.to_pylist()[0])
        except (ValueError, OverflowError) as error:
            yield Entry(position, problem=f"a value cannot be read ({error})")
