"""Edits are values: replacements of stretches of one text, which can be combined when they do not touch."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Change:
    start: int
    end: int
    text: str

    def overlaps(self, other: "Change") -> bool:
        return self != other and self.start < other.end and other.start < self.end


Edit = tuple[Change, ...]


def conflicts(edit: Edit, others: Iterable[Edit]) -> bool:
    return any(ours.overlaps(theirs) for other in others for theirs in other for ours in edit)


def apply(text: str, changes: Iterable[Change], start: int = 0, end: int | None = None) -> str:
    """``text[start:end]`` with the changes made. One that lies inside another is left out."""
    pieces, position = [], start
    for change in sorted(
        set(changes), key=lambda change: (change.start, change.end > change.start, -change.end, change.text)
    ):
        if change.start >= position:
            pieces += [text[position : change.start], change.text]
            position = change.end
    return "".join([*pieces, text[position:end]])
