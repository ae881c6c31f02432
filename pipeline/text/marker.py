"""How torchscrub knows its own comments: by a last line that GitHub does not show."""

import re
from collections.abc import Iterable

from store.findings import Verdict
from store.issues import Comment

MARKER = "<!-- torchscrub"
# A reply that quotes one of our comments quotes its marker too, and is no comment of ours.
_UNQUOTED = re.compile(rf"^(?![ \t]*>).*?{MARKER}(?: verdict=(\w+) id=(\w+))?", re.MULTILINE)


def marker(verdict: Verdict, name: str) -> str:
    return f"{MARKER} verdict={verdict} id={name} -->"


def is_ours(comment: Comment) -> bool:
    return MARKER in comment.body and bool(_UNQUOTED.search(comment.body))


def name_in(text: str) -> str | None:
    """The name that tells one approved comment from every other."""
    found = _UNQUOTED.search(text) if MARKER in text else None
    return found[2] if found else None


def last_verdict(comments: Iterable[Comment]) -> str | None:
    """The verdict in the latest of our comments, whoever posted it and from whichever store."""
    markers = [_UNQUOTED.search(comment.body) for comment in comments if MARKER in comment.body]
    return next((found[1] for found in reversed(markers) if found and found[1]), None)
