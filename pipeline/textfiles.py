"""Reads text as people save it: with or without a byte order mark, in UTF-8 or UTF-16, with any line ends.

Also the limits on what is read: its size, and how deeply JSON and TOML may be nested.
"""

import json
import re
import sys
import tomllib
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from pipeline.errors import UserError

# Far more than any script or config file, and little enough to refuse a stray data file at once.
LARGEST_FILE = 1 << 20
# GitHub's deepest reply has under 20 levels, and Python's own parsers give up at a few hundred.
DEEPEST = 100
# Each part of a dotted key is a level, and tomllib needs memory for the square of their number.
_DEEP_TOML_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{DEEPEST}}}""")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class NestingError(Exception):
    """The message is a clause about the document."""

    def __init__(self) -> None:
        super().__init__(f"it is nested more deeply than the limit of {DEEPEST} levels")


def encoding_of(start: bytes) -> str:
    """The encoding of a file that begins with ``start``. Windows PowerShell's ``>`` writes UTF-16."""
    return json.detect_encoding(start)


def tidy(text: str) -> str:
    """``text`` with Unix line ends, and without what no database or interpreter accepts."""
    return _UNSTORABLE.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", ""))


def read_bytes(path: Path, largest: int = LARGEST_FILE, *, stdin: bool = False) -> bytes:
    """With ``stdin``, the path ``-`` stands for that."""
    try:
        with nullcontext(sys.stdin.buffer) if stdin and str(path) == "-" else path.expanduser().open("rb") as file:
            data = file.read(largest + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > largest:
        raise UserError(f"{path} is larger than the limit of {largest >> 20} MB.")
    return data


def read_text(path: Path) -> str:
    """A small file, such as a template."""
    return decoded(read_bytes(path), path)


def decoded(data: bytes, path: Path, encoding: str | None = None) -> str:
    try:
        return tidy(data.decode(encoding or encoding_of(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = f"this is not {error.encoding.upper()} text"
        raise UserError(f"{path}, line {line}: {problem}. Save the file as UTF-8.") from error


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        if _DEEP_TOML_KEY.search(text):
            raise NestingError
        return dict(parse_nested(tomllib.loads, text))
    except NestingError as error:
        raise UserError(f"Cannot read {path}: {error}.") from error
    except ValueError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from error


def parse_nested(parse: Callable[[str], Any], text: str) -> Any:
    """``parse(text)``. Raises NestingError if its lists and dictionaries have more than DEEPEST levels."""
    try:
        document = parse(text)
    except RecursionError as error:
        raise NestingError from error
    check_nesting(document)
    return document


def check_nesting(document: object, deepest: int = DEEPEST) -> None:
    level = [document]
    for _ in range(deepest + 1):
        containers = [value for value in level if isinstance(value, list | dict)]
        if not containers:
            return
        level = [inner for outer in containers for inner in (outer.values() if isinstance(outer, dict) else outer)]
    raise NestingError


def printable(text: str) -> str:
    """``text`` without the control characters by which an issue or a script could command a terminal."""
    return _CONTROL.sub("\ufffd", _COLOUR.sub("", text))
