"""What the reader of every file format yields."""

from dataclasses import dataclass

# Decoding yields no lone surrogate of its own, so one can mark the bytes that it could not read.
UNDECODED = "\udc80"
NOT_UTF8 = "it is not UTF-8 text; save the file as UTF-8"


@dataclass(frozen=True)
class Entry:
    """A record, or else the problem that stands in its place."""

    position: str
    value: object = None
    problem: str = ""


def too_large(largest: int) -> str:
    return f"it is larger than the limit of {largest / 2**20:g} MB (input.record_mb)"
