"""A script, where it came from, and what was done to it."""

import difflib
import re
from dataclasses import dataclass
from enum import StrEnum

from store.issues import digest

_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


class Source(StrEnum):
    THREAD = "thread"
    MAINTAINER = "maintainer"
    TEST_NAME = "test_name"  # we wrote it from the name of a test
    FILE = "file"
    SUBMITTED = "submitted"  # by anyone, and so trusted no more than an issue's


@dataclass(frozen=True)
class Origin:
    label: str  # for people: "block 2 of the report"
    source: Source = Source.THREAD
    author: str | None = None  # who submitted it
    model: str | None = None  # that wrote it


@dataclass(frozen=True)
class Repair:
    name: str
    note: str
    diff: str

    @property
    def adds_check(self) -> bool:
        """Whether it only makes the script fail where the bug shows."""
        return self.name.startswith("assert_") or self.name == "surface_error"

    def undone(self, script: str) -> str:
        """The text from which this repair made ``script``."""
        lines, earlier, done = script.splitlines(), [], 0
        for change in self.diff.split("\n"):
            if hunk := _HUNK.match(change):
                start = max(int(hunk[1]) - 1, 0)
                earlier += lines[done:start]
                done = start
                continue
            if not change.startswith("+"):
                earlier.append(change[1:])
            if not change.startswith("-"):
                done += 1
        return "\n".join([*earlier, *lines[done:]]) + "\n"


@dataclass(frozen=True)
class Repro:
    """One self-contained file."""

    script: str
    original: str
    origin: Origin
    repairs: tuple[Repair, ...] = ()

    @classmethod
    def of(cls, script: str, label: str = "", source: Source = Source.THREAD) -> "Repro":
        return cls(script, script, Origin(label, source))

    @property
    def digest(self) -> str:
        return digest(self.script)

    def repaired(self, script: str, name: str, note: str) -> "Repro":
        """This repro with a new text, and the change on record."""
        if script == self.script:
            return self
        lines = difflib.unified_diff(self.script.splitlines(), script.splitlines(), lineterm="", n=2)
        repair = Repair(name, note, "\n".join(list(lines)[2:]))
        return Repro(script, self.original, self.origin, (*self.repairs, repair))

    def without_checks(self) -> "Repro":
        """As it was before the last repairs, which only added our checks."""
        script, repairs = self.script, list(self.repairs)
        while repairs and repairs[-1].adds_check:
            script = repairs.pop().undone(script)
        return Repro(script, self.original, self.origin, tuple(repairs))
