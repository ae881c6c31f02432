"""What a sweep concludes about an issue, with its evidence."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from store.ci import CiResult, CiTest, Patch
from store.culprits import Culprit
from store.diagnoses import Diagnosis
from store.issues import IssueKey
from store.notes import Note
from store.overrulings import Overruling
from store.repros import Repro
from store.symptoms import Symptom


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


@dataclass(frozen=True)
class Flag:
    """A line that the safety review wants a maintainer to read. Line 0 stands for the whole script."""

    line: int
    rule: str
    reason: str


@dataclass(frozen=True)
class Reported:
    """What the report says of where and how the bug showed."""

    release: str | None = None
    python: str | None = None
    device: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class Measured:
    """What the runs showed."""

    current: str | None = None
    releases: tuple[tuple[str, Outcome], ...] = ()  # those that were run, oldest first
    observed_error: str | None = None
    ratio: tuple[int, int] | None = None  # of a flaky bug: runs that showed it, and runs made
    outputs: tuple[tuple[str, str], ...] = ()  # what releases printed, when that is all there is to show
    signature: str | None = None  # the error's class, function and words, by which a search finds it
    runs: tuple[str, ...] = ()  # Run.id of every run made for it
    gpus: int = 0  # that the run which showed the bug had
    # If the repro has a check of ours: the digest of the script that was observed without it, and the symptom there.
    observed_script: str = ""
    observed_symptom: Symptom | None = None


@dataclass(frozen=True)
class Contrast:
    """The bug as a comment tells it. Backticks set off what is quoted from a run."""

    seen: str = ""  # on the newest release that has the bug, as in "it raises `KeyError: 4`"
    expected: str = ""  # as in "no error"
    output: str = ""  # what `seen` leads up to, as it was printed
    right_output: str = ""  # and what `expected` does
    script: str = ""  # the repro with a plain assertion in place of our helpers, if runs showed that to do as well


@dataclass(frozen=True)
class Span:
    """The releases in which the bug began and ended."""

    fixed_in: str | None = None
    introduced_in: str | None = None
    regressed: bool = False  # seen, then gone, then seen again


@dataclass(frozen=True)
class Trust:
    strong: bool = False  # a fix against which no veto speaks
    dissent: bool = False  # a comment disagrees with the verdict
    doubted: bool = False  # a submitted script shows a bug that is still there, which may not be the reported one


@dataclass(frozen=True)
class Blocked:
    """What keeps an issue from being decided."""

    flags: tuple[Flag, ...] = ()
    needs: tuple[str, ...] = ()  # the packages, hardware, files or release that would move it on
    stale: bool = False
    duplicate_of: int | None = None


@dataclass(frozen=True)
class Reduced:
    minimized: str | None = None
    conditions: tuple[str, ...] = ()  # what the bug needs in order to show, a phrase each
    tried: bool = False  # the minimizer is done with it, whether or not it gave a script


@dataclass(frozen=True)
class CiFinding:
    test: CiTest | None = None  # the failing test that the issue names
    test_result: CiResult | None = None
    polluters: tuple[str, ...] = ()  # the tests that change its result by running before it
    trivial_fix: str | None = None  # one sentence about a marker that is no longer needed
    patch: Patch | None = None  # that removes the marker


@dataclass(frozen=True)
class Attempt:
    """What came of one submission."""

    submission: str  # its id
    verdict: Verdict | None  # None if it proves nothing
    reason: Note
    notes: tuple[Note, ...] = ()
    runs: tuple[str, ...] = ()  # Run.id of the script's first run on each release that was tried


@dataclass(frozen=True)
class Inputs:
    """All that a finding was drawn from. A sweep redoes the finding when it would now have other inputs."""

    text: str = ""  # a digest of what people wrote on the issue. Empty for a script that came with no issue
    guidance: int = 0  # the revision of the maintainers' guidance
    submissions: tuple[str, ...] = ()  # their ids, oldest first
    reading: str = ""  # a digest of what triage made of these, and of the issue's labels, authors and dates
    releases: tuple[str, ...] = ()  # the ladder. Empty for a finding that needed no run
    settings: str = ""  # a digest of the settings, environments and packages of its runs
    rules: int = 0  # the version of torchscrub's rules
    provisional: bool = False  # a fault or a lack of time cut the work short, so the next sweep does it again


@dataclass(frozen=True)
class Given:
    """The guidance and the submissions that an issue has now, as `Inputs` names them."""

    guidance: int = 0
    submissions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finding:
    repo: str
    number: int
    kind: Kind
    verdict: Verdict
    reason: Note
    notes: tuple[Note, ...] = ()  # doubts and side observations
    repro: Repro | None = None
    symptom: Symptom | None = None
    reported: Reported = Reported()
    measured: Measured = Measured()
    span: Span = Span()
    trust: Trust = Trust()
    blocked: Blocked = Blocked()
    reduced: Reduced = Reduced()
    ci: CiFinding = CiFinding()
    inputs: Inputs = Inputs()
    contrast: Contrast = Contrast()
    attempts: tuple[Attempt, ...] = ()  # oldest first
    culprits: tuple[Culprit, ...] = ()  # where the bug began, then where it ended
    diagnosis: Diagnosis | None = None  # of a bug that still shows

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
    overruling: Overruling | None = None
    not_duplicate: bool = False
    revision: int = 0  # rises with each thing that is said


@dataclass(frozen=True)
class Sweep:
    id: int
    source: str
    started_at: datetime
    finished_at: datetime | None  # None while it runs, and after it was killed
    releases: tuple[str, ...]
    total: int
    done: int
