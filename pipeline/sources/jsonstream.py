"""Reads the objects in JSON of any length: arrays, concatenated pages and JSON Lines alike.

ijson parses. It tells no positions and cannot go on after an error, so the text is cut into pieces wherever a record
may begin or end, and each record gets a parser of its own. Brackets and commas between records count as white space,
which is what makes the three layouts one.
"""

import re
from collections.abc import Generator, Iterable, Iterator
from itertools import islice

import ijson

from pipeline.sources.entries import NOT_UTF8, UNDECODED, Entry, too_large
from pipeline.sources.jsonpieces import Piece, Pieces

# How many pieces of an object are read to tell whether it is an issue. Its number and title come early.
_LOOK_AHEAD = 1000
# Python's json module writes these two, and ijson refuses them: NaN for a missing value, and half a surrogate pair.
_NAN = re.compile(r'"(?<=\w")(\s*:\s*)NaN\b')
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>ud[89a-f]\w\w))", re.IGNORECASE)


class _BrokenRecordError(Exception):
    """The message is a clause about the record."""


def json_entries(chunks: Iterable[str], largest: int) -> Iterator[Entry]:
    """The records in ``chunks``. No more than a few times ``largest`` characters are held at a time."""
    pieces = Pieces(chunks, largest)
    open_lists, broken = 0, False
    for piece in pieces:
        start = piece.without_separators()
        separators = piece.text.removesuffix(start.text)
        open_lists += separators.count("[") - separators.count("]")
        if not start.text:
            continue
        try:
            yield from _read_record(start, pieces, largest)
        except _BrokenRecordError as error:
            broken = True
            yield Entry(start.position, problem=f"{error}{_skip_record(start, pieces)}")
    if open_lists > 0 and not broken:
        yield Entry("its end", problem="the file ends before its list does, so it may have been cut short")


def _read_record(start: Piece, pieces: Pieces, largest: int) -> list[Entry]:
    """The object that begins with ``start``, and any stray text after it. A broken one uses up only ``start``."""
    if not start.text.startswith("{"):
        raise _BrokenRecordError(f"it is not a JSON object: {start.text[:30].strip()!r}")
    parsed = ijson.sendable_list()
    parser = ijson.items_coro(parsed, "", use_float=True)
    taken, size = [start], 0
    while True:
        piece = taken[-1]
        size += len(piece.text)
        problem = too_large(largest) if size > largest else _feed(parser, piece)
        if parsed:
            stray = [Entry(piece.position, problem="stray text follows the record that ends here")] if problem else []
            return [Entry(start.position, parsed[0]), *stray]
        following = None if problem else next(pieces, None)
        if following is None:
            pieces.put_back(taken[1:])
            raise _BrokenRecordError(problem or "the file ends in the middle of it")
        taken.append(following)


def _feed(parser: Generator[None, bytes, None], piece: Piece) -> str:
    """Returns what is wrong with the piece, if anything."""
    if UNDECODED in piece.text:
        return NOT_UTF8
    try:
        parser.send(_standard(piece.text).encode())
    except ijson.JSONError as error:
        message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        cause = message.partition("\n")[0].split(": ", 1)[-1].rstrip(".")
        return f"it is not valid JSON ({cause}, in line {piece.line})"
    return ""


def _standard(text: str) -> str:
    if "NaN" in text:
        text = _NAN.sub(r'"\1null', text)
    if r"\u" in text:
        text = _ESCAPE.sub(lambda escape: r"\ufffd" if escape["half"] else escape[0], text)
    return text


def _skip_record(start: Piece, pieces: Pieces) -> str:
    """Moves past a broken record. Returns what the user should know about how much that skipped."""
    if start.first_on_line:
        _skip_indented(start.column, pieces)
        return ""
    # The layout is no guide, so the next record is the next object that looks like an issue.
    for piece in pieces:
        is_whole = piece.text.endswith("}") and piece.text.count("{") == 1
        if not piece.text.startswith("{") or (is_whole and '"number"' not in piece.text):
            continue
        pieces.put_back([piece])
        if _begins_issue(pieces):
            return f"; the next readable one is at {piece.position}"
        next(pieces)
    return "; no readable one follows"


def _skip_indented(column: int, pieces: Pieces) -> None:
    """Moves to the next line that begins no further right than ``column``, and does not close the record."""
    for piece in pieces:
        text = piece.text.lstrip()
        indent = piece.column + len(piece.text) - len(text)
        if piece.first_on_line and text and indent <= column and not text.startswith("}"):
            pieces.put_back([piece])
            return


def _begins_issue(pieces: Pieces) -> bool:
    """Whether the next object has a number and a body or a title, unlike a label, a user or a milestone."""
    events = ijson.sendable_list()
    parser = ijson.parse_coro(events, use_float=True)
    taken: list[Piece] = []
    keys: set[str] = set()
    for piece in islice(pieces, _LOOK_AHEAD):
        taken.append(piece)
        problem = _feed(parser, piece)
        keys.update(value for prefix, event, value in events if (prefix, event) == ("", "map_key"))
        if problem or ("", "end_map", None) in events:
            break
        events.clear()
    pieces.put_back(taken)
    return "number" in keys and not keys.isdisjoint({"title", "body"}) and keys.isdisjoint({"due_on", "dueOn"})
