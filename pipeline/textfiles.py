"""Reads text as people save it: with or without a byte order mark, in UTF-8 or UTF-16, with any line ends."""

import codecs
import re
import sys
from contextlib import nullcontext
from pathlib import Path

from pipeline.errors import UserError

# Far more than any script or config file, and little enough to refuse a stray data file at once.
_LARGEST_FILE = 1 << 20
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def encoding_of(start: bytes) -> str:
    """The encoding of a file that begins with ``start``. Windows PowerShell's ``>`` writes UTF-16."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if len(start) >= 2 and (start[0] == 0) != (start[1] == 0):
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8-sig"


def tidy(text: str) -> str:
    """``text`` with Unix line ends, and without what no database or interpreter accepts."""
    return _UNSTORABLE.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", ""))


def read_bytes(path: Path, largest: int = _LARGEST_FILE, *, stdin: bool = False) -> bytes:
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
    """A config file or a template."""
    return decoded(read_bytes(path), path)


def decoded(data: bytes, path: Path) -> str:
    try:
        return tidy(data.decode(encoding_of(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error


def printable(text: str) -> str:
    """``text`` without the control characters by which an issue or a script could command a terminal."""
    return _CONTROL.sub("\ufffd", _COLOUR.sub("", text))
