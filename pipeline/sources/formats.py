"""Opens a file of issues with the reader of its format. The contents tell which, whatever the file's name."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.sources.csvtable import DELIMITERS, csv_entries, find_header
from pipeline.sources.entries import UNDECODED, Entry
from pipeline.sources.jsonstream import json_entries
from pipeline.sources.parquet import parquet_entries
from pipeline.sources.references import is_reference
from pipeline.textfiles import encoding_of

FORMATS = "It should hold GitHub issues as JSON, JSON Lines, CSV or Parquet."
_CHUNK = 1 << 16
_ARCHIVES = {b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_LISTED_WORD = re.compile(r"[^\s,;\[\]\"']+")

codecs.register_error("torchscrub-mark", lambda error: (UNDECODED, getattr(error, "end", 0)))


class _Gunzipped(io.RawIOBase):
    """Ends where the data is damaged, so that the records before that are still read."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = gzip.GzipFile(fileobj=file)
        self.damage = ""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return 0 if self.damage else self._file.readinto1(buffer)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            self.damage = f"the gzip data is damaged or cut short ({error})"
            return 0


def file_entries(path: Path, largest: int) -> Iterator[Entry]:
    try:
        with path.expanduser().open("rb") as file:
            start = file.peek(8)
            if start.startswith(b"PK\x03\x04"):
                raise UserError(f"{path} is a zip archive or an Excel workbook. Unpack it, or save it as CSV.")
            if archive := next((name for magic, name in _ARCHIVES.items() if start.startswith(magic)), None):
                raise UserError(f"{path} is a {archive} archive. Unpack it first; only gzip is read as it is.")
            if start.startswith(b"PAR1"):
                yield from parquet_entries(path, file, largest)
            elif start.startswith(b"\x1f\x8b"):
                yield from _gzip_entries(path, file, largest)
            else:
                yield from _text_entries(path, file, largest)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error


def _gzip_entries(path: Path, file: io.BufferedReader, largest: int) -> Iterator[Entry]:
    gunzipped = _Gunzipped(file)
    unpacked = io.BufferedReader(gunzipped)
    start = unpacked.peek(4)
    if start.startswith(b"PAR1"):
        raise UserError(f"{path} is a gzipped Parquet file. Unpack it first.")
    if start or not gunzipped.damage:
        yield from _text_entries(path, unpacked, largest)
    if gunzipped.damage:
        yield Entry("its end", problem=gunzipped.damage)


def _text_entries(path: Path, file: "io.BufferedReader[Any]", largest: int) -> Iterator[Entry]:
    text = io.TextIOWrapper(file, encoding_of(file.peek(4)), errors="torchscrub-mark")
    start = text.read(_CHUNK)
    if header := find_header(start):
        # A line is cut only past the limit, where its row is refused anyway.
        read_line = partial(text.readline, 2 * largest)
        return csv_entries(chain(io.StringIO(start + read_line()), iter(read_line, "")), header, largest)
    _refuse_other_text(path, start)
    return json_entries(chain([start], iter(partial(text.read, _CHUNK), "")), largest)


def _refuse_other_text(path: Path, start: str) -> None:
    """Names the files that are often taken for an export of issues."""
    if "{" in start:
        return
    if not start.strip() and len(start) < _CHUNK:
        raise UserError(f"{path} is empty. {FORMATS}")
    words = _LISTED_WORD.findall(start)
    inner_words = words[1:-1] or words[-1:]  # the first may be a heading, and the last may be cut
    if words and all(map(is_reference, inner_words)):
        raise UserError(
            f"{path} is a list of issue numbers or URLs, without the issues' text. To fetch them, use "
            "--repo OWNER/NAME with --issue N for each."
        )
    first_line = start.lstrip().partition("\n")[0]
    if not first_line.startswith("[") and any(delimiter in first_line for delimiter in DELIMITERS):
        raise UserError(
            f'If {path} is a CSV file, it needs a header with "number" or "url" and fields such as "title" and '
            f'"body". Its first line is {first_line[:80]!r}. {FORMATS}'
        )
