"""Splits JSON of any length into records: arrays, concatenated pages and JSON Lines alike.

Brackets and commas between records count as white space, which is what makes the three one format.
After a syntax error the reading goes on at the next record.
"""

import codecs
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from pipeline.textfiles import encoding_of

# Decoding yields no lone surrogate of its own, so one can mark the bytes that it could not read.
_UNDECODED = "\udc80"
codecs.register_error("torchscrub-mark", lambda error: (_UNDECODED, getattr(error, "end", 0)))

_BETWEEN = re.compile(r"[\s,\[\]\ufeff\x1a\x1e]*")
_NEXT_OBJECT = re.compile(r'[,\[}\n]\s{0,80}(?=\{\s{0,80}")')
# Longer than any match that we search for, and than any token that the end of the buffer can cut short.
_MARGIN = 256
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class Entry:
    """A record, or else the problem that stands in its place."""

    position: str
    value: object = None
    problem: str = ""


class _UnreadableError(Exception):
    pass


def json_entries(chunks: Iterator[bytes], largest: int) -> Iterator[Entry]:
    """The records in ``chunks``. No more than about twice ``largest`` characters are held at a time."""
    return _Scanner(_decoded(chunks), largest).entries()


def too_large(largest: int) -> str:
    return f"it is larger than the limit of {largest / 2**20:g} MB (input.record_mb)"


def _decoded(chunks: Iterator[bytes]) -> Iterator[str]:
    start = b""
    while len(start) < 4 and (more := next(chunks, b"")):
        start += more
    characters = codecs.getincrementaldecoder(encoding_of(start))("torchscrub-mark")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    yield from map(decoder.decode, chain([start], chunks))
    yield decoder.decode(b"", final=True)


class _Scanner:
    def __init__(self, chunks: Iterator[str], largest: int) -> None:
        self._chunks = chunks
        self._largest = largest
        self._text = ""
        self._at = 0
        self._line = 1
        self._column = 0
        self._first_on_line = True
        self._open_lists = 0

    def entries(self) -> Iterator[Entry]:
        broken = False
        while self._skip_between():
            position = self._position()
            try:
                value, end = self._value()
            except _UnreadableError as error:
                broken = True
                yield Entry(position, problem=f"{error}{self._recover()}")
                continue
            if end - self._at > self._largest:
                yield Entry(position, problem=too_large(self._largest))
            elif self._text.find(_UNDECODED, self._at, end) >= 0:
                yield Entry(position, problem="it is not UTF-8 text; save the file as UTF-8")
            else:
                yield Entry(position, value)
            self._advance(end)
        if self._open_lists > 0 and not broken:
            yield Entry(self._position(), problem="the file ends before its list does, so it may have been cut short")

    def _position(self) -> str:
        return f"line {self._line}" + ("" if self._first_on_line else f", column {self._column + 1}")

    def _read_on(self) -> bool:
        """Doubles what is buffered, so that a long record is parsed only a few times. False at the end of the file."""
        parts = [self._text[self._at :]]
        added = 0
        for chunk in self._chunks:
            parts.append(chunk)
            added += len(chunk)
            if added > len(parts[0]):
                break
        self._text, self._at = "".join(parts), 0
        return added > 0

    def _advance(self, to: int) -> None:
        passed = self._text[self._at : to]
        _, newline, last = passed.rpartition("\n")
        if newline:
            self._line += passed.count("\n")
            self._column, self._first_on_line = 0, True
        self._column += len(last)
        self._first_on_line = self._first_on_line and not last.strip()
        self._at = to

    def _skip_between(self) -> bool:
        """Moves to the start of the next record, if there is one."""
        while True:
            gap = _BETWEEN.match(self._text, self._at)
            assert gap, "it matches the empty string"
            self._open_lists += gap[0].count("[") - gap[0].count("]")
            self._advance(gap.end())
            if self._at < len(self._text):
                return True
            if not self._read_on():
                return False

    def _value(self) -> tuple[object, int]:
        """The value that starts here, and where it ends."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                problem = self._explain(error)
                unfinished = error.msg.startswith("Unterminated") or error.pos > len(self._text) - _MARGIN
                if unfinished and len(self._text) - self._at > self._largest + _MARGIN:
                    raise _UnreadableError(too_large(self._largest)) from error
                if not (unfinished and self._read_on()):
                    raise _UnreadableError(problem) from error
            except RecursionError as error:
                raise _UnreadableError("it is nested too deeply") from error
            except ValueError as error:
                raise _UnreadableError("it holds a number with too many digits") from error
            else:
                length = end - self._at
                if end < len(self._text) or not self._read_on():
                    return value, self._at + length

    def _explain(self, error: json.JSONDecodeError) -> str:
        if error.pos == self._at:
            excerpt = self._text[self._at : self._at + 30].partition("\n")[0]
            return f"it is not JSON: {excerpt!r}"
        if error.msg.startswith("Unterminated") or error.pos >= len(self._text):
            return "the file ends in the middle of it"
        before = self._text[self._at : error.pos]
        lines = before.count("\n")
        column = len(before.rpartition("\n")[2]) + (0 if lines else self._column) + 1
        cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
        return f"it is not valid JSON ({cause} at line {self._line + lines}, column {column})"

    def _recover(self) -> str:
        """Moves past a broken record. Returns what the user should know about how much that skipped."""
        if self._first_on_line and self._column < _MARGIN // 2:
            self._seek(re.compile(rf"\n(?=[ \t]{{0,{self._column}}}[^\s}}])"))
            return ""
        # The layout is no guide, so the next record is the next object that looks like an issue.
        while self._seek(_NEXT_OBJECT):
            try:
                value, end = self._value()
            except _UnreadableError:
                continue
            if isinstance(value, dict) and "number" in value and ("title" in value or "body" in value):
                return f"; the next readable one is at {self._position()}"
            self._advance(end - 1)
        return "; no readable one follows"

    def _seek(self, pattern: re.Pattern[str]) -> bool:
        """Moves to the end of the next match, or of the file."""
        while not (found := pattern.search(self._text, self._at)):
            self._advance(max(self._at, len(self._text) - _MARGIN))
            if not self._read_on():
                self._advance(len(self._text))
                return False
        self._advance(found.end())
        return True
