"""Puts one submission through the proof that an issue's own script gets, and through more."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pipeline.config import Config
from pipeline.execution.issue_runs import IssueRuns
from pipeline.notes import Code, concluded, worded
from pipeline.proposers import scrutiny
from pipeline.proposers.brief import Brief
from pipeline.proposers.screen import screen
from pipeline.proposers.submitting import repro_of
from pipeline.scripts import demands, source
from pipeline.scripts.candidates import Candidate
from pipeline.symptoms import failures, matching, outcomes
from pipeline.symptoms.claims import INTERMITTENT
from pipeline.symptoms.exception import Error
from pipeline.symptoms.obstacles import Lack, Obstacle
from pipeline.symptoms.way import Basis, Hypothesis, View
from pipeline.text.tracebacks import quoted_errors
from pipeline.triage.triage import flags_for, why_held
from pipeline.verdict import checking, engine
from pipeline.verdict.engine import Lead
from pipeline.verdict.evidence import Evidence, Tried
from pipeline.verdict.scripted import evidence_before_runs
from pipeline.verdict.search import Search
from pipeline.verdict.trial import Trial, trial_of
from store.findings import Attempt, Blocked, Finding, Outcome, Verdict
from store.issues import Author
from store.notes import Note
from store.observations import Raised
from store.runs import Run
from store.submissions import Submission
from store.symptoms import SymptomKind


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


class _Submitted:
    """A `Subject`. The script gets no repair and no guess: its author can see the runs, and try again."""

    def __init__(self, candidate: Candidate, error: str | None, brief: Brief, runs: IssueRuns, config: Config) -> None:
        self._error, self._brief, self._runs, self._config = error, brief, runs, config.verdict
        self._script, claims = candidate.repro.script, brief.case.claims
        runs.expects_hang = SymptomKind.HANG in claims.in_title
        self._now = View(candidate.repro, candidate, claims, runs, runs.now(self._script), config.verdict.text_match)
        self.objections: list[Note] = []

    def _views(self) -> Iterator[View]:
        runs = self._runs
        yield from map(self._now.on, dict.fromkeys((runs.current, *runs.outward)))
        if demands.is_random(self._script) and self._now.claims.says(INTERMITTENT):
            for release in dict.fromkeys((runs.current, runs.outward[0])):
                for attempt in range(1, self._config.intermittent_runs):
                    yield replace(self._now, run=runs.run(self._script, release, attempt))

    def _hypotheses(self, view: View) -> Iterator[Hypothesis]:
        yield from (found for found in outcomes.hypotheses(view) if found.basis > Basis.LEARNED or found.symptom.seen)
        chain = failures.failure(view.run)
        if self._error and chain and _is_named(self._error, chain[0], view.text_match):
            yield from Error().hypotheses(replace(view, claims=replace(view.claims, errors=chain[:1])))

    def _likeliest_first(self) -> Iterator[tuple[Hypothesis, View]]:
        """Where the report quotes an error, each release is searched for that before anything else counts."""
        claims, put_off = self._now.claims, []
        for view in self._views():
            for hypothesis in self._hypotheses(view):
                if claims.quotes_exception and not scrutiny.is_quoted(failures.failure(view.run), claims):
                    put_off.append((hypothesis, view))
                else:
                    yield hypothesis, view
        yield from put_off

    def leads(self) -> Iterator[Lead]:
        tried = set()
        for hypothesis, view in self._likeliest_first():
            if objection := scrutiny.objection(hypothesis, view.run, self._script, self._brief):
                self.objections.append(objection)
            elif (hypothesis.symptom.way, hypothesis.symptom.description) not in tried:
                tried.add((hypothesis.symptom.way, hypothesis.symptom.description))
                run = self._runs.run(hypothesis.repro.script, view.run.release, view.run.key.attempt)
                trial = trial_of(hypothesis, replace(view, repro=hypothesis.repro, run=run), self._config)
                trial.passes = self._config.flaky_runs if view.claims.title_says(INTERMITTENT) else 1
                if trial.add(run) == Outcome.BUG and not self._is_cheating(trial):
                    yield trial, run.release

    def _is_cheating(self, trial: Trial) -> bool:
        """Asked before the costly runs. Whether any release passes is not yet known."""
        refusal = scrutiny.scrutinize(trial, self._script, self._brief).refusal
        if not refusal or Code.FAILS_WHATEVER.is_of(refusal) or Code.FAILS_UNCOMPILED.is_of(refusal):
            return False
        self.objections.append(refusal)
        return True

    def evidence(self, trial: Trial | None) -> Evidence:
        case = self._brief.case
        evidence = evidence_before_runs(case, self._runs, self._config)
        if not trial:
            return replace(evidence, tried=(checking.tried(self._now, ()),))
        scrutinized = scrutiny.scrutinize(trial, self._script, self._brief)
        evidence = replace(evidence, tested=trial.tested(), scrutiny=scrutinized)
        if scrutinized.refusal:
            return evidence
        others = tuple(self._of_the_thread()) if trial.outcome(self._runs.current) == Outcome.PASS else ()
        lacking = [
            lack for tried in others if tried.by_reporter for lack in tried.lacking if lack.lack == Lack.HARDWARE
        ]
        if (device := case.finding.reported.device) and not self._runs.gpus_for(self._script):
            lacking.append(Obstacle(Lack.HARDWARE, device))
        return replace(evidence, tried=others, circumstances=checking.circumstances(trial, case.claims, lacking))

    def _of_the_thread(self) -> Iterator[Tried]:
        case = self._brief.case
        for script in map(Search(case, self._runs, self._config).adapted, case.candidates):
            yield checking.tried(script.now, script.lacking)
        for candidate, flags in case.held:
            yield Tried(
                candidate.repro, by_reporter=candidate.by_reporter, is_whole=not candidate.undefined, flags=flags
            )


def _named_errors(text: str | None) -> list[Raised]:
    return (quoted_errors(text) or [Raised("", text)]) if text else []


def _is_named(text: str, error: Raised, text_match: float) -> bool:
    is_part = " ".join(text.split()) in " ".join(f"{error.type}: {error.message}".split())
    return is_part or any(matching.matches(named, [error], text_match) for named in _named_errors(text))


def prove(brief: Brief, submission: Submission, runs: IssueRuns, config: Config) -> Proof:
    """It stores nothing, and makes no run for a script that is refused by its text or held."""
    repro, case = repro_of(submission), brief.case
    undefined = tuple(sorted(source.undefined_names(repro.script)))
    # It stands in for the reporter's script, but has the rights of a stranger's.
    candidate = Candidate(repro, (Author(submission.author),), True, brief.outputs, undefined)
    flags = flags_for(candidate, brief.context, config)
    refusals = [brief.closed_because] if brief.closed_because else screen(repro.script)
    if scrutiny.echoes(
        repro.script, (*case.claims.telling_errors, *case.claims.warnings, *_named_errors(submission.error))
    ):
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
