"""Reads the records in JSON of any length, one at a time, with ``json``.

Only JSON Lines can go on after broken JSON, because only there is it known where the next record begins.
ijson is of no use here: it refuses the NaN that Python writes, and garbles the text after half a surrogate pair.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator

from pipeline.sources.entries import NOT_UTF8, REST_UNREAD, UNDECODED, InputEntry, too_large
from pipeline.textfiles import DEEPEST, NestingError, check_nesting

_CHUNK = 1 << 16
_DECODER = json.JSONDecoder()
# Files that were joined with `cat` each bring their byte order mark.
_NO_SEPARATOR = re.compile(r"[^\s,\ufeff]")
# Where the text ends within a word such as -Infinity, or within an escape, json reports the start of that.
_LONGEST_TOKEN = 12


class _UnreadableError(Exception):
    """The message is a clause about the record."""


def is_json_lines(start: str, largest: int) -> bool:
    """Whether the first line is one object, or else the second: the first record may be a bad one."""
    return any(_is_one_object(line, largest) for line in start.lstrip().split("\n", 2)[:2] if line.startswith("{"))


def _is_one_object(line: str, largest: int) -> bool:
    try:
        _, end = _DECODER.raw_decode(line)
    except (ValueError, RecursionError):
        return len(line) > largest  # then we have only its start
    return not line[end:].strip()


def json_lines_entries(lines: Iterable[str], largest: int) -> Iterator[InputEntry]:
    """A line past the limit comes in several parts."""
    number, continues = 0, False
    for line in lines:
        if not continues:
            number += 1
            yield from _line_entries(f"line {number}", line.removesuffix("\n"), largest)
        continues = not line.endswith("\n")


def _line_entries(position: str, line: str, largest: int) -> Iterator[InputEntry]:
    try:
        if len(line) > largest:
            raise _UnreadableError(too_large(largest))
        for value, problem in _records(line, lambda _: "", largest):
            yield InputEntry(position, value, problem)
    except (NestingError, _UnreadableError) as error:
        yield InputEntry(position, problem=str(error))


def json_stream_entries(start: str, read: Callable[[int], str], largest: int) -> Iterator[InputEntry]:
    """``read`` gives the text that follows ``start``."""
    number = 1
    try:
        for value, problem in _records(start, read, largest):
            yield InputEntry(f"record {number}", value, problem)
            number += 1
    except (NestingError, _UnreadableError) as error:
        yield InputEntry(f"record {number}", problem=f"{error}; {REST_UNREAD}")


def _records(text: str, read: Callable[[int], str], largest: int) -> Iterator[tuple[object, str]]:
    """Every value that is not a list, however the lists around it are nested or joined, and any problem with it."""
    position = open_lists = 0
    while True:
        found = _NO_SEPARATOR.search(text, position)
        if not found:
            text, position = read(_CHUNK), 0
            if not text:
                break
        elif found[0] in "[]":
            position = found.end()
            open_lists += 1 if found[0] == "[" else -1
            if open_lists > DEEPEST:
                raise NestingError
            if open_lists < 0:
                raise _UnreadableError("it is not valid JSON (a list ends that has not begun)")
        else:
            value, text, start, position = _decode(text, found.start(), read, largest)
            check_nesting(value, DEEPEST - open_lists)
            if position - start > largest:
                raise _UnreadableError(too_large(largest))
            yield value, NOT_UTF8 if UNDECODED.search(text, start, position) else ""
    if open_lists:
        raise _UnreadableError("the text ends before its list does, so it may have been cut short")


def _decode(text: str, start: int, read: Callable[[int], str], largest: int) -> tuple[object, str, int, int]:
    """The value at ``start``; the text, with more of it read if the value needed that; and the value's span in it."""
    while True:
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            is_unfinished = error.msg.startswith("Unterminated") or error.pos >= len(text) - _LONGEST_TOKEN
            if is_unfinished and len(text) - start > largest:
                raise _UnreadableError(too_large(largest)) from error
            # Doubling the text keeps the time for a long record linear.
            more = read(max(_CHUNK, len(text) - start)) if is_unfinished else ""
            if not more:
                near = " ".join(text[max(start, error.pos - 30) : error.pos + 30].split())
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                raise _UnreadableError(f"it is not valid JSON ({cause}, near {near!r})") from error
            text, start = text[start:] + more, 0
        except ValueError as error:  # a number of thousands of digits
            raise _UnreadableError(f"it is not valid JSON ({error})") from error
        except RecursionError as error:
            raise NestingError from error
        else:
            return value, text, start, end
