"""Opens a file of issues with the reader of its format. The contents tell which, whatever the file's name."""

import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from pipeline.errors import UserError
from pipeline.sources.csvtable import csv_entries, find_header
from pipeline.sources.entries import REST_UNREAD, InputEntry
from pipeline.sources.jsonstream import is_json_lines, json_lines_entries, json_stream_entries
from pipeline.sources.parquet import parquet_entries
from pipeline.textfiles import encoding_of

FORMATS = (
    'It should hold GitHub issues as JSON, JSON Lines, Parquet, or CSV with a header that has "number" or "url" and '
    'fields such as "title". Unpack any archive but gzip, and save an Excel workbook as CSV. For a list of issue '
    "numbers or URLs, use --repo OWNER/NAME with --issue N."
)
_PARQUET, _GZIP = b"PAR1", b"\x1f\x8b"
_START = 1 << 16  # characters: enough to hold a table's header


def file_entries(path: Path, largest: int) -> Iterator[InputEntry]:
    try:
        with path.expanduser().open("rb") as file:
            if file.peek(4).startswith(_PARQUET):
                yield from parquet_entries(path, file, largest)
            else:
                data = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
                text = io.TextIOWrapper(data, encoding_of(data.peek(4)), "surrogateescape")
                yield from _text_entries(path, text, largest)
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
        yield InputEntry("its end", problem=f"the data is damaged or cut short ({error}); {REST_UNREAD}")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error


def _text_entries(path: Path, text: io.TextIOWrapper, largest: int) -> Iterator[InputEntry]:
    # A line is cut only past the limit, where its record is refused anyway.
    read_line = partial(text.readline, largest + 1)
    start = text.read(_START)
    if not start.lstrip().startswith("["):  # an array may be one line of any length
        start += read_line() + read_line()
        lines = chain(io.StringIO(start), iter(read_line, ""))
        if header := find_header(start):
            return csv_entries(lines, header, largest)
        if is_json_lines(start, largest):
            return json_lines_entries(lines, largest)
    if not start.lstrip().startswith(("{", "[")):
        first_line = start.lstrip()[:60].partition("\n")[0]
        raise UserError(f"{path} {f'begins with {first_line!r}' if first_line else 'is empty'}. {FORMATS}")
    return json_stream_entries(start, text.read, largest)
