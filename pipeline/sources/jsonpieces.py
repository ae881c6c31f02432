"""Cuts JSON text wherever a record may begin or end, and knows the line and column of each piece."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

_BETWEEN_RECORDS = " \t\n,[]\ufeff\x1a\x1e"
# A string holds neither a line end nor a bare quote, so it is cut at its very end at most. That matters, because ijson
# scans an unfinished string again for every piece.
_OPENING = r'\{(?=\s*+")'
_LAST_CLOSING = r'\}(?=[^{}\n]*+(?:\{\s*+"|\n))'
_CUT = re.compile(rf"{_OPENING}|{_LAST_CLOSING}|\n")


class Piece(NamedTuple):
    text: str
    line: int
    column: int
    first_on_line: bool

    @property
    def position(self) -> str:
        return f"line {self.line}" if self.first_on_line else f"line {self.line}, column {self.column + 1}"

    def without_separators(self) -> "Piece":
        text = self.text.lstrip(_BETWEEN_RECORDS)
        skipped = self.text[: len(self.text) - len(text)]
        return Piece(text, self.line, self.column + len(skipped), self.first_on_line and not skipped.strip())


class Pieces:
    """The pieces of a text. Those that a broken record took can be put back."""

    def __init__(self, chunks: Iterable[str], largest: int) -> None:
        self._unread = _placed(_cut_stream(chunks, largest))
        self._returned: deque[Piece] = deque()

    def __iter__(self) -> "Pieces":
        return self

    def __next__(self) -> Piece:
        return self._returned.popleft() if self._returned else next(self._unread)

    def put_back(self, pieces: list[Piece]) -> None:
        self._returned.extendleft(reversed(pieces))


def _cut_stream(chunks: Iterable[str], largest: int) -> Iterator[str]:
    """The last piece of a chunk waits for the rest of it, unless it is past the limit already."""
    unfinished, fresh, size = "", list[str](), 0
    for chunk in chunks:
        fresh.append(chunk)
        size += len(chunk)
        if size < len(unfinished):  # so that a long piece is searched only a few times
            continue
        *finished, unfinished = _cut(unfinished + "".join(fresh))
        fresh, size = [], 0
        yield from finished
        if len(unfinished) > largest:
            yield unfinished
            unfinished = ""
    *finished, last_line, _ = _cut(unfinished + "".join(fresh) + "\n")
    yield from (*finished, last_line.removesuffix("\n"))


def _cut(text: str) -> list[str]:
    cuts = [found.start() if found[0] == "{" else found.end() for found in _CUT.finditer(text)]
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]


def _placed(texts: Iterable[str]) -> Iterator[Piece]:
    line, column, first_on_line = 1, 0, True
    for text in filter(None, texts):
        yield Piece(text, line, column, first_on_line)
        if text.endswith("\n"):
            line, column, first_on_line = line + 1, 0, True
        else:
            column += len(text)
            first_on_line = first_on_line and text.isspace()
