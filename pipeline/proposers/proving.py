"""Puts one submission through the proof that an issue's own script gets, and through more."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pipeline.config import Config
from pipeline.execution.issue_runs import IssueRuns
from pipeline.notes import Code, concluded, worded
from pipeline.proposers import checks
from pipeline.proposers.brief import Brief
from pipeline.proposers.screen import screen
from pipeline.proposers.submitting import repro_of
from pipeline.scripts import source
from pipeline.scripts.candidates import Candidate
from pipeline.symptoms.matching import named_error
from pipeline.symptoms.obstacles import Lack, Obstacle
from pipeline.triage.triage import flags_for, why_held
from pipeline.verdict import engine
from pipeline.verdict.engine import Sighting
from pipeline.verdict.evidence import Evidence
from pipeline.verdict.scripted import IssueScripts
from pipeline.verdict.search import ScriptForms
from pipeline.verdict.trial import Trial
from store.findings import Attempt, Blocked, Finding, Verdict
from store.issues import Author
from store.notes import Note
from store.runs import Run
from store.submissions import Submission


@dataclass(frozen=True)
class Proof:
    """What came of one submission."""

    submission: Submission
    reason: Note  # of the finding, or why there is none
    notes: tuple[Note, ...] = ()
    finding: Finding | None = None  # decided, or held by the safety review. None if the script proves nothing
    runs: tuple[Run, ...] = ()  # its first on each release that was tried, oldest first

    @property
    def settles(self) -> bool:
        return bool(self.finding and self.finding.verdict.decided)

    @property
    def attempt(self) -> Attempt:
        verdict = self.finding.verdict if self.finding else None
        return Attempt(self.submission.id, verdict, self.reason, self.notes, tuple(run.id for run in self.runs))


class _Submitted(IssueScripts):
    """The script gets no repair and no guess: its author can see the runs, and try again."""

    def __init__(self, candidate: Candidate, error: str | None, brief: Brief, runs: IssueRuns, config: Config) -> None:
        case = brief.case
        claims = replace(case.claims, errors=(*case.claims.errors, *named_error(error)))
        super().__init__(replace(case, claims=claims, set_aside=case.candidates), runs, config.verdict)
        self._candidate, self._brief = candidate, brief
        self.objections: list[Note] = []

    def _add_scripts(self) -> None:
        repro, device = self._candidate.repro, self._case.finding.reported.device
        lacking = (Obstacle(Lack.HARDWARE, device),) if device and not self._runs.gpus_for(repro.script) else ()
        self._search.scripts.append(ScriptForms([self._search.as_it_is(repro, self._candidate)], lacking))

    def _guesses(self) -> Iterator[None]:
        return iter(())

    def sightings(self) -> Iterator[Sighting]:
        for trial, release in super().sightings():
            if objection := checks.objection(trial, release, self._brief):
                self.objections.append(objection)
            else:
                yield trial, release

    def evidence(self, trial: Trial | None) -> Evidence:
        return replace(
            super().evidence(trial), submission=checks.check_submission(trial, self._brief) if trial else None
        )


def prove(brief: Brief, submission: Submission, runs: IssueRuns, config: Config) -> Proof:
    """It stores nothing, and makes no run for a script that is refused by its text or held."""
    repro, case = repro_of(submission), brief.case
    undefined = tuple(sorted(source.undefined_names(repro.script)))
    # It stands in for the reporter's script, but has the rights of a stranger's.
    candidate = Candidate(repro, (Author(submission.author),), True, brief.outputs, undefined)
    flags = flags_for(candidate, brief.context, config)
    refusals = [brief.closed_because] if brief.closed_because else screen(repro.script)
    errors = (*case.claims.telling_errors, *case.claims.warnings, *named_error(submission.error))
    if checks.echoes(repro.script, errors):
        refusals.append(Code.ECHOES_ERROR())
    if refusals:
        reason, *notes = map(worded, [*refusals, why_held(flags)] if flags else refusals)
        return Proof(submission, reason, tuple(notes))
    finding = replace(case.finding, repro=repro)
    if flags:
        held = concluded(replace(finding, blocked=Blocked(flags)), Verdict.NEEDS_REVIEW, why_held(flags))
        return Proof(submission, held.reason, finding=held)
    subject = _Submitted(candidate, submission.error, brief, runs, config)
    finding = engine.investigate(subject, finding)
    made = tuple(runs.run(repro.script, release) for release in runs.releases if runs.was_run(repro.script, release))
    if finding.verdict.decided:
        return Proof(submission, finding.reason, finding.notes, finding, made)
    if subject.objections:
        return Proof(submission, worded(subject.objections[0]), runs=made)
    if finding.verdict == Verdict.NOT_ACTIONABLE:  # its reason is about the issue, and its last note about the script
        return Proof(submission, finding.notes[-1], runs=made)
    return Proof(submission, finding.reason, finding.notes, runs=made)
