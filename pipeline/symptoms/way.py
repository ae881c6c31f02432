"""What every way of showing a bug has to say for itself, and what it is given to go by."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import ClassVar

from pipeline.execution.issue_runs import IssueRuns
from pipeline.scripts.candidates import Candidate
from pipeline.scripts.demands import accelerator
from pipeline.scripts.uncompiled import eager_twin
from pipeline.symptoms import failures, matching
from pipeline.symptoms.claims import Claims
from pipeline.symptoms.obstacles import obstacle_in
from pipeline.text.cues import Cue
from store.findings import Contrast, Outcome
from store.observations import Chain
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

_ALTERING = ("cut_package", "move_to_cpu", "shrink_tensors")
_LONGEST_QUOTE = 300
_ENVIRONMENT = re.compile(r"/[^\s'\"]{0,300}/lib/python3\.\d+/")  # a comment must not give the user's home away


class Basis(IntEnum):
    """What ties an observation to the report, the weakest first."""

    LEARNED = 0  # nothing but that it happens near the reported version
    NAMED = 1  # the report names this kind of symptom
    QUOTED = 2  # the report has its words or its numbers


@dataclass(frozen=True)
class Hypothesis:
    """That this symptom, in this script, is the reported bug."""

    repro: Repro
    symptom: Symptom
    basis: Basis
    shared: int = 0  # how many rare words the observation has in common with the report
    only_changed: bool = False  # all that is known of the right output is that it is not the reported one


@dataclass(frozen=True)
class View:
    """One run of a script, beside what the report says. A way may ask for more runs to compare it with."""

    repro: Repro
    candidate: Candidate
    claims: Claims
    runs: IssueRuns
    run: Run
    text_match: float

    def on(self, release: str) -> "View":
        return replace(self, run=self.runs.run(self.repro.script, release))

    @property
    def is_current(self) -> bool:
        return self.run.release == self.runs.current

    @property
    def is_near(self) -> bool:
        return self.run.release in self.runs.near

    @cached_property
    def is_altered(self) -> bool:
        """Whether it lost a part or a device to run here. It may then fail, or pass, for that reason alone."""
        return any(repair.name in _ALTERING for repair in self.repro.repairs)

    @property
    def lacks_the_subject(self) -> bool:
        """Whether we took away its size, or the device that the title is about."""
        repairs = {repair.name for repair in self.repro.repairs}
        is_about_device = re.search(r"cuda|gpu|triton|mps|xpu|rocm|cudnn|cublas|nccl", self.claims.title)
        return "shrink_tensors" in repairs or bool("move_to_cpu" in repairs and is_about_device)

    @property
    def speaks_for_itself(self) -> bool:
        """Whether a symptom may be read into it that the report does not quote."""
        return self.candidate.by_reporter and not self.is_altered

    def as_reported(self) -> Run | None:
        """The run on the reporter's own release, if that should end here as it did for them."""
        is_alike = self.speaks_for_itself and not accelerator(self.repro.script)
        return self.on(self.runs.reported).run if self.runs.reported and is_alike else None

    def uncompiled(self) -> Run | None:
        """The same release with the compilers switched off, if the script would mean the same."""
        twin = eager_twin(self.repro.script)
        return self.runs.run(twin, self.run.release, observing=False) if twin else None

    def hypothesis(self, symptom: Symptom, basis: Basis, observation: str = "") -> Hypothesis:
        beside = tuple(chain[0] for chain in failures.caught(self.run) if chain != symptom.seen)
        symptom = replace(symptom, reported=basis > Basis.LEARNED, beside=tuple(replace(e, frames=()) for e in beside))
        return Hypothesis(self.repro, symptom, basis, len(self.claims.words.shared(observation)))


class Way:
    """One way in which a bug shows. The defaults suit a bug that makes the script fail."""

    name: ClassVar[str]
    kind: ClassVar[SymptomKind]
    cue: ClassVar[Cue | None] = None  # how a report names it
    mark: ClassVar[str] = ""  # how the message of the assertion that `exposed` adds begins
    has_neighbours: ClassVar[bool] = True  # it can be told in a variant of the script, at little cost
    holds_for_any_input: ClassVar[bool] = True  # it does not compare with fixed values
    # Any script can be edited into a failing assertion or an endless loop, which the minimizer must then not do.
    is_easily_faked: ClassVar[bool] = True

    def symptom(self, description: str) -> Symptom:
        return Symptom(self.kind, description, way=self.name)

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        """Each observation of the run that may be the reported bug."""
        raise NotImplementedError

    def expected(self, view: View) -> Symptom | None:
        """What the report leads one to look for in this script, although no run has shown it."""
        return None

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        """Each showing of the bug in the run, in a few words."""
        raise NotImplementedError

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        """What a run that has the bug did, against what it should have done. ``case`` is its first."""
        raise NotImplementedError

    def without_bug(self, run: Run, symptom: Symptom) -> Outcome:
        """The outcome of a run that has no case and met no obstacle."""
        return got_past(run, symptom)

    def shows_instead(self, run: Run, symptom: Symptom) -> str:
        """What is wrong with a run that raises nothing, and yet neither has the bug nor passes."""
        return ""

    def exposed(self, repro: Repro, symptom: Symptom, run: Run) -> Iterator[tuple[Repro, Symptom]]:
        """Forms of the script that fail by themselves while the bug is there, for a comment and for the minimizer."""
        yield repro, symptom

    def sample_check(self, sample: Repro) -> Repro:
        """``sample`` with this way's assertion, from which the minimizer learns what it must leave alone."""
        return sample

    def checked(self, symptom: Symptom) -> Symptom:
        """The symptom of a script that has this way's assertion."""
        return Symptom(symptom.kind, symptom.description, symptom.reported, self.name, check=self.mark)


def quote(text: str) -> str:
    """Something that a run raised or printed, as a code span on one line."""
    line = " ".join(_ENVIRONMENT.sub("…/", text).replace("`", "'").split())
    return f"`{line[:_LONGEST_QUOTE]}{'…' * (len(line) > _LONGEST_QUOTE)}`"


def touches(run: Run, chain: Chain, lines: tuple[int, ...]) -> bool:
    """Whether the error came out of a statement that holds one of ``lines``."""
    own = failures.script_lines(chain)
    if not run.observed:
        return bool(set(own) & set(lines))
    return bool({run.observed.statement_at(line) for line in own} & {run.observed.statement_at(line) for line in lines})


def got_past(run: Run, symptom: Symptom) -> Outcome:
    """A pass needs the statements that showed the bug to run to their end, or to raise the correct error."""
    correct, ending = symptom.correct_error, failures.failure(run)

    def is_correct(chain: Chain) -> bool:
        return bool(correct and chain and matching.same_error(correct, chain[0]))

    if (ending or not run.succeeded) and not is_correct(ending):
        return Outcome.OTHER_FAILURE
    if not run.key.observer or not symptom.lines:
        return Outcome.PASS
    if not run.observed:
        return Outcome.CANNOT_RUN
    swallowed = [chain for chain in failures.caught(run) if touches(run, chain, symptom.lines)]
    for chain in swallowed:
        if not is_correct(chain) and not any(matching.same_error(known, chain[0]) for known in symptom.beside):
            return Outcome.CANNOT_RUN if obstacle_in(chain) else Outcome.OTHER_FAILURE
    if any(map(is_correct, (ending, *swallowed))):
        return Outcome.PASS
    statements = (run.observed.statement_at(line) for line in symptom.lines)
    return Outcome.PASS if all(statement.ended for statement in statements if statement) else Outcome.CANNOT_RUN
