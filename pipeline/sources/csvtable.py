"""Reads the rows of a CSV file whose header names GitHub's fields."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from pipeline.sources.entries import NOT_UTF8, REST_UNREAD, UNDECODED, InputEntry, too_large
from pipeline.sources.records import FIELDS

_DELIMITERS = ",;\t|"
# A spreadsheet may have a title and a note above its header.
_LINES_ABOVE_HEADER = 10
_LONGEST_HEADER = 20_000
_NAMES_THE_ISSUE = frozenset({"number", "html_url", "url", "issue_url"})


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


_FIELD_OF = {_plain(field): field for field in FIELDS} | {"description": "body"}


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    fields: tuple[str, ...]  # of each column up to the last that has a name; empty for one that is not read


def find_header(start: str) -> Header | None:
    """The first line with a column for the issue's number or URL, and one for another field."""
    for number, line in enumerate(start.split("\n")[: _LINES_ABOVE_HEADER + 1], 1):
        if line.lstrip().startswith(("{", "[")):
            return None
        for delimiter in _DELIMITERS:
            names = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True))
            while names and not names[-1].strip():
                names.pop()
            fields = tuple(name if name in FIELDS else _FIELD_OF.get(_plain(name), "") for name in names)
            known = set(filter(None, fields))
            if known & _NAMES_THE_ISSUE and known - _NAMES_THE_ISSUE:
                return Header(number, delimiter, fields)
    return None


def csv_entries(lines: Iterable[str], header: Header, largest: int) -> Iterator[InputEntry]:
    csv.field_size_limit(largest)
    rows = csv.reader(islice(lines, header.line, None), delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        position = f"line {header.line + rows.line_num + 1}"
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            # Where the row ends is now unknown, and lines of an issue's body must not be taken for rows.
            cause = too_large(largest) if "field limit" in str(error) else f"it is not valid CSV ({error})"
            yield InputEntry(position, problem=f"{cause}; {REST_UNREAD}")
            return
        if any(cell.strip() for cell in cells):
            yield _entry(position, cells, header, largest)


def _entry(position: str, cells: list[str], header: Header, largest: int) -> InputEntry:
    if sum(map(len, cells)) > largest:
        return InputEntry(position, problem=too_large(largest))
    if any(UNDECODED.search(cell) for cell in cells):
        return InputEntry(position, problem=NOT_UTF8)
    if len(cells) < len(header.fields) or any(cell.strip() for cell in cells[len(header.fields) :]):
        return InputEntry(position, problem=f"it has {len(cells)} cells, and the header has {len(header.fields)}")
    record: dict[str, str] = {}
    for field, cell in zip(header.fields, cells, strict=False):
        if field and not record.get(field):
            record[field] = cell
    return InputEntry(position, record)
