"""Cuts prose into sentences and clauses, so that a negation is applied only within its own clause."""

import re

from pipeline.text.cues import normalise

_SENTENCE_END = re.compile(r"(?<=[.!?]) |\b(?:but|however|whereas)\b")
# A comma or an "and" between two numbers is part of a list, as in "2.4, 2.5 and 2.6".
_JOINT = r"(?:,? and |, )"
_CLAUSE_END = re.compile(rf"(?<![\d,]){_JOINT}|{_JOINT}(?!(?:and )?v?\d)|[;()]| - | (?:because|while|so) ")
_EMPHASIS = str.maketrans("", "", "*`")


def sentences(prose: str) -> list[str]:
    """The author's own, normalised: what a line quotes with ">" is somebody else's. A "but" starts a new one."""
    found: list[str] = []
    for line in normalise(prose).translate(_EMPHASIS).split("\n"):
        if not line.lstrip().startswith(">"):
            found += _SENTENCE_END.split(" ".join(line.split()))
    return _tidied(found)


def clauses(sentence: str) -> list[str]:
    return _tidied(_CLAUSE_END.split(sentence))


def _tidied(pieces: list[str]) -> list[str]:
    stripped = (piece.strip(" ,") for piece in pieces)
    return [piece for piece in stripped if piece]
