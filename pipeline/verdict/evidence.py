"""All that a verdict is drawn from. The search fills these records in, and `decide` reads nothing else."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from pipeline.notes import Code
from pipeline.symptoms.obstacles import Obstacle
from pipeline.triage.setting import Setting
from pipeline.triage.thread import Thread
from store.findings import Contrast, Flag, Kind, Outcome
from store.notes import Note
from store.repros import Repro
from store.symptoms import Symptom

# When the runs on one release differ, the first of these that any of them has is the release's outcome.
PRECEDENCE = (Outcome.BUG, Outcome.OTHER_FAILURE, Outcome.PASS, Outcome.CANNOT_RUN)


class Rightness(StrEnum):
    """Why an error is taken for the correct behaviour."""

    AS_EAGER = "as_eager"
    ASKED_FOR = "asked_for"
    BETTER_THAN_A_CRASH = "better_than_a_crash"
    REWORDED = "reworded"
    RULED = "ruled"  # by a maintainer


@dataclass(frozen=True)
class Hypothesis:
    """That this symptom, in this script, is the reported bug."""

    repro: Repro
    symptom: Symptom
    only_changed: bool = False  # all that tells the right output is the way in which it has changed
    rightness: Rightness | None = None  # why an error counts as a pass
    remaining: tuple[str, ...] = ()  # what else the script does on the current release, that may be no control
    doubt: Code | None = None  # why it may be no bug
    ruling: Note | None = None  # that of the maintainer who said what the bug is


@dataclass(frozen=True)
class Build:
    release: str
    packages: tuple[tuple[str, str], ...] = ()  # those added for this issue, with their versions
    is_scalar: bool = False  # Inductor works, and cannot vectorize


@dataclass(frozen=True, order=True)
class Sample:
    """One run, under a hypothesis."""

    release: str
    outcome: Outcome
    cold: bool = False
    cases: tuple[str, ...] = ()  # each showing of the bug
    failure: str = ""  # the error, signal or limit that it met, if any
    stdout: str = ""
    signature: str = ""
    contrast: Contrast = field(default=Contrast(), compare=False)  # of a run that has the bug
    gpus: int = 0


@dataclass(frozen=True)
class Tested:
    """A hypothesis under which some run has shown the bug, with all of its runs."""

    hypothesis: Hypothesis
    samples: tuple[Sample, ...]
    forks_differ: bool = False
    fixed_seed: tuple[int, int, int] | None = None  # of a flaky bug: a seed, and in how many of how many runs it showed

    def on(self, release: str) -> list[Sample]:
        """The one that decides the release's outcome comes first."""
        samples = sorted(sample for sample in self.samples if sample.release == release)
        return sorted(samples, key=lambda sample: PRECEDENCE.index(sample.outcome))

    def ratio(self, release: str) -> tuple[int, int]:
        """Runs that showed the bug, and runs that could have."""
        outcomes = [sample.outcome for sample in self.on(release)]
        # Where the right output is known, a seed that prints other wrong values says nothing against the bug.
        others = outcomes.count(Outcome.OTHER_FAILURE) if self.hypothesis.symptom.right_output else 0
        return outcomes.count(Outcome.BUG), len(outcomes) - outcomes.count(Outcome.CANNOT_RUN) - others


@dataclass(frozen=True)
class SubmissionChecks:
    """What is known of a submitted script, whose author may want a verdict more than the truth."""

    refusal: Note | None = None  # why its runs prove nothing at all
    is_quoted: bool = True  # torch raises the very error that the reporter quotes
    is_on_topic: bool = True  # what goes wrong uses something that the report names
    is_controlled: bool = True  # something shows that it is no plain mistake, such as a release that passes


@dataclass(frozen=True)
class Circumstances:
    """What else is known of the runs of a `Tested` hypothesis."""

    plain: tuple[Repro, Symptom] | None = None  # a form of the script that was seen to fail by itself
    asserted: str = ""  # that form, if a plain assertion was seen to do as well as our helpers
    only_observed: bool = False  # there is no such form
    observing_changed_it: bool = False
    lacking: tuple[str, ...] = ()  # the report's devices and packages that it ran without
    hardware: str = ""  # the GPU that it ran on
    compiles: bool = False
    reads_version: bool = False
    is_guess: bool = False  # we made up how to call the reporter's code
    differs_from_eager: bool = False  # on the current release
    uncompared: str = ""  # why a compiled call that the fix rests on could not be compared with eager mode
    neighbours: tuple[str, ...] = ()  # variants that show the symptom before and after the fix, as in "in float64"
    two_checkouts: bool = False
    pollution_unruled: tuple[tuple[str, str], ...] = ()  # its file or shard, and how the run with that ended


@dataclass(frozen=True)
class Tried:
    """What became of one script, or of a test, on the current release."""

    posted: Repro | None = None  # None for a test
    repro: Repro | None = None  # as it was run
    by_reporter: bool = True
    is_whole: bool = True  # it uses no name that it does not define
    is_idle: bool = False  # it only defines things
    flags: tuple[Flag, ...] = ()  # why it was not run at all
    stopped: Obstacle | None = None
    lacking: tuple[Obstacle, ...] = ()  # what it was run without
    packages: tuple[str, ...] = ()  # all that it needs
    failure: str = ""  # how it ended, unless it succeeded
    swallowed: str = ""  # an error of torch's that it caught, and that eager mode does not explain
    may_raise: bool = False  # the report asks for an error, or presents the script as a control
    expected: Symptom | None = None  # what the report says to look for in it
    outcomes: tuple[tuple[str, Outcome], ...] = ()  # under that symptom
    outputs: tuple[tuple[str, str], ...] = ()  # what it prints on a release near the report, if that differs, and now


@dataclass(frozen=True)
class Evidence:
    ladder: tuple[Build, ...]  # oldest first
    tested: Tested | None = None  # None if the bug showed nowhere
    circumstances: Circumstances = Circumstances()
    tried: tuple[Tried, ...] = ()  # beside the script of `tested`; the one that speaks for the issue first
    submission: SubmissionChecks | None = None  # if the script of `tested` was submitted
    noun: str = "script"  # or "test"
    kind: Kind = Kind.BUG
    has_report: bool = True
    needs_tool: bool = False  # the report relies on a type checker or a sanitizer
    lists_more: bool = False  # the report gathers several problems
    unread: tuple[str, ...] = ()  # where the reporter has code that could not be run at all
    device: str | None = None  # that the report's script uses
    setting: Setting = Setting()
    thread: Thread = Thread()
    confidence: float = 0.99  # how sure a fix must be that its passes were not luck
    spent_budget: float = 0  # its seconds, if runs were refused because it had run out

    @cached_property
    def releases(self) -> list[str]:
        return [build.release for build in self.ladder]

    @property
    def current(self) -> str:
        return self.ladder[-1].release

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """Of the releases that were run under the tested hypothesis, oldest first."""
        runs = {release: self.tested.on(release) for release in self.releases if self.tested}
        return {release: samples[0].outcome for release, samples in runs.items() if samples}
