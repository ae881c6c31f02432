"""What the reader of every file format yields."""

import re
from dataclasses import dataclass

NOT_UTF8 = "it is not UTF-8 text; save the file as UTF-8"
REST_UNREAD = "the rest of the file is not read"
# What the error handler "surrogateescape" makes of bytes that it cannot decode.
UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class InputEntry:
    """A record, or else the problem that stands in its place."""

    position: str
    value: object = None
    problem: str = ""


def too_large(largest: int) -> str:
    return f"it is larger than the limit of {round(largest / 2**20, 4):g} MB (input.record_mb)"
