"""What a sweep concludes about an issue, with its evidence."""

import difflib
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from store.ci import CiResult, CiTest, Patch
from store.issues import IssueKey, digest
from store.runs import Raised

DERIVED = "a script derived from"  # how the origin of a derived repro starts


class Kind(StrEnum):
    BUG = "bug"
    FEATURE = "feature"
    QUESTION = "question"
    DOCS = "docs"
    REFACTOR = "refactor"
    TRACKER = "tracker"
    CI = "ci"


class Outcome(StrEnum):
    BUG = "bug"
    PASS = "pass"
    OTHER_FAILURE = "other_failure"
    CANNOT_RUN = "cannot_run"


class Verdict(StrEnum):
    REPRODUCES = "reproduces"
    FLAKY = "flaky"
    FIXED = "fixed"
    NO_BASELINE = "no_baseline"
    DIFFERENT_ERROR = "different_error"
    INCONCLUSIVE = "inconclusive"
    NEEDS_REVIEW = "needs_review"
    NEEDS_HARDWARE = "needs_hardware"
    NEEDS_PACKAGES = "needs_packages"
    NEEDS_FILES = "needs_files"
    NEEDS_REPRODUCTION = "needs_reproduction"
    SCREENSHOT_ONLY = "screenshot_only"
    RECENTLY_CONFIRMED = "recently_confirmed"
    NOT_ACTIONABLE = "not_actionable"
    NOT_RUN = "not_run"
    ERROR = "error"

    @property
    def still_broken(self) -> bool:
        return self in (Verdict.REPRODUCES, Verdict.FLAKY)

    @property
    def decided(self) -> bool:
        return self.still_broken or self == Verdict.FIXED


class SymptomKind(StrEnum):
    EXCEPTION = "exception"
    CRASH = "crash"
    HANG = "hang"
    MEMORY = "memory"
    WRONG_RESULT = "wrong_result"
    GRAPH_BREAK = "graph_break"
    RECOMPILE = "recompile"
    WARNING = "warning"
    MISSING_ERROR = "missing_error"


@dataclass(frozen=True)
class Symptom:
    """How to tell the bug in a run of one particular script."""

    kind: SymptomKind
    description: str
    reported: bool = True  # False when the report describes no symptom and this one was learned from a run
    errors: tuple[Raised, ...] = ()  # a failure that matches any of these is the bug
    exact: bool = False  # the report is about the message's wording, so a reworded message is no match
    seen: tuple[Raised, ...] = ()  # the chain from a run that showed the bug, to know it under other wording
    check: str = ""  # the start of the message of the assertion that we added
    own_assertion: bool = False  # the bug is the script's own assertion failing
    output: tuple[str, ...] = ()  # lines that the bug prints
    signal: str = ""
    correct_error: Raised | None = None  # raising this is the correct behaviour


@dataclass(frozen=True)
class Repair:
    name: str
    note: str
    diff: str


@dataclass(frozen=True)
class Repro:
    """One self-contained file, where it came from, and what was done to it."""

    script: str
    original: str
    origin: str
    repairs: tuple[Repair, ...] = ()

    @property
    def digest(self) -> str:
        return digest(self.script)

    @property
    def derived(self) -> bool:
        """Whether we wrote it from a test's name, so that its passing alone proves no fix."""
        return self.origin.startswith(DERIVED)

    def repaired(self, script: str, name: str, note: str) -> "Repro":
        """This repro with a new text, and the change on record."""
        if script == self.script:
            return self
        lines = difflib.unified_diff(self.script.splitlines(), script.splitlines(), lineterm="", n=2)
        repair = Repair(name, note, "\n".join(list(lines)[2:]))
        return Repro(script, self.original, self.origin, (*self.repairs, repair))


@dataclass(frozen=True)
class Flag:
    """A line that the safety review wants a maintainer to read. Line 0 stands for the whole script."""

    line: int
    rule: str
    reason: str


@dataclass(frozen=True)
class Finding:
    repo: str
    number: int
    kind: Kind
    verdict: Verdict
    reason: str
    strong: bool = False  # for `fixed`: the reported symptom itself was matched, and nothing casts doubt
    notes: tuple[str, ...] = ()  # doubts and side observations, a sentence each
    repro: Repro | None = None
    symptom: Symptom | None = None
    flags: tuple[Flag, ...] = ()
    needs: tuple[str, ...] = ()  # the packages, hardware, files or release that would move it on
    stale: bool = False
    dissent: bool = False  # a comment disagrees with `fixed`
    duplicate_of: int | None = None
    reported_release: str | None = None
    reported_python: str | None = None
    reported_device: str | None = None
    reported_error: str | None = None
    observed_error: str | None = None
    current: str | None = None
    releases: tuple[tuple[str, Outcome], ...] = ()  # measured only, oldest first
    fixed_in: str | None = None
    introduced_in: str | None = None
    regressed: bool = False  # seen, then gone, then seen again
    ratio: tuple[int, int] | None = None  # of a flaky bug: runs that showed it, and runs made
    outputs: tuple[tuple[str, str], ...] = ()  # what releases printed, when that is all there is to show
    signature: str | None = None
    runs: tuple[str, ...] = ()  # Run.id of every run made for it
    minimized: str | None = None
    conditions: tuple[str, ...] = ()  # what the bug needs in order to show, a phrase each
    test: CiTest | None = None  # the failing test that the issue names
    test_result: CiResult | None = None
    polluters: tuple[str, ...] = ()  # the tests that change its result by running before it
    trivial_fix: str | None = None  # one sentence about a marker that is no longer needed
    patch: Patch | None = None  # that removes the marker
    issue_digest: str = ""  # of the text that it was drawn from
    inputs_digest: str = ""  # of all that it depends on; a sweep redoes it only when this changes

    @property
    def key(self) -> IssueKey:
        return IssueKey(self.repo, self.number)


class Ruling(StrEnum):
    ALLOW = "allow"
    SKIP = "skip"


@dataclass(frozen=True)
class Guidance:
    """What maintainers have said about one issue. Sweeps respect it."""

    rulings: tuple[tuple[str, Ruling], ...] = ()  # by script digest
    script: str | None = None  # to run in place of the issue's own
    kind: Kind | None = None
    reverify: bool = False


@dataclass(frozen=True)
class Sweep:
    id: int
    source: str
    started_at: datetime
    finished_at: datetime | None  # None while it runs, and after it was killed
    releases: tuple[str, ...]
    total: int
    done: int
