"""Where between two releases a bug began or ended."""

import hashlib
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from store.notes import Note


class Depth(StrEnum):
    """How far a bisection goes."""

    RELEASE = "release"
    NIGHTLY = "nightly"
    COMMIT = "commit"


@dataclass(frozen=True)
class Nightly:
    version: str
    day: date
    commit: str = ""  # the one on main that it was cut from, or without a clone its own; empty if unknown


@dataclass(frozen=True)
class Commit:
    id: str
    title: str
    pull: int | None = None  # of a cherry-pick or a reland, the original
    reverts: bool = False  # it takes that pull request back


@dataclass(frozen=True)
class Culprit:
    began: bool  # False where the bug ended
    before: str  # the releases
    after: str
    nightlies: tuple[Nightly, Nightly] | None = None  # the last that behaves as before, and the first that does not
    commit: Commit | None = None  # only if runs of it and of its parent differ
    suspects: tuple[Commit, ...] = ()  # otherwise the commits that are left, if they are few
    builds: int = 0  # how many nightlies and commits were tried
    notes: tuple[Note, ...] = ()
    means: str = ""  # a digest of what the search had to work with; empty if it was cut short


def culprit_id(script: str, kind: str, description: str, before: str, after: str) -> str:
    """Of one change of one symptom between two releases. Migration 9 computes the same in SQL."""
    return hashlib.sha256("\0".join((script, kind, description, before, after)).encode()).hexdigest()
