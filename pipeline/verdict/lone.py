"""A file that comes with no report as a `Subject`. It has only its own failure to go by."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.config.sweeping import VerdictConfig
from pipeline.execution.issue_runs import IssueRuns
from pipeline.notes import Code, worded
from pipeline.scripts.candidates import Candidate
from pipeline.symptoms import outcomes
from pipeline.symptoms.claims import Claims
from pipeline.symptoms.matching import named_error
from pipeline.verdict import checking, engine
from pipeline.verdict.correct import correct_error
from pipeline.verdict.engine import Sighting
from pipeline.verdict.evidence import Evidence, Hypothesis
from pipeline.verdict.ranking import rank, rate
from pipeline.verdict.search import LadderSearch
from pipeline.verdict.trial import Trial
from store.findings import Finding, Kind, Outcome, Verdict
from store.repros import Repro
from store.runs import Run

_AT_ONCE = 3


class LoneFile:
    """The bug is ``error``, or else however the script fails on the first release that is tried."""

    def __init__(self, repro: Repro, error: str | None, runs: IssueRuns, config: VerdictConfig) -> None:
        self._claims = Claims(errors=named_error(error))
        self._runs, self._config = runs, config
        # Somebody waits for this answer, and the first run on each release has to start its server.
        runs.make([runs.job(repro.script, release) for release in (runs.current, *runs.outward[:_AT_ONCE])])
        self._script = LadderSearch(self._claims, runs, config).adapted(Candidate(repro, (), True))

    def sightings(self) -> Iterator[Sighting]:
        for release in self._runs.outward:
            run = self._runs.run(self._script.forms[0].repro.script, release)
            if hypothesis := self._hypothesis(run):
                trial = Trial(hypothesis, self._runs, self._config)
                if trial.add(run) == Outcome.BUG:
                    yield trial, release

    def _hypothesis(self, run: Run) -> Hypothesis | None:
        form = self._script.forms[0]
        form = self._script.forms[0] = form if form.on(run.release) else replace(form, runs=(*form.runs, run))
        if self._claims.errors:
            ranked = rank(rate([form], self._claims, self._config.text_match))
            return next((found.hypothesis for found in ranked if found.hypothesis.symptom.quoted), None)
        if not (symptom := outcomes.learn_symptom(run)):
            return None
        is_changed = outcomes.outcome(form.now, symptom, self._config.text_match) == Outcome.OTHER_FAILURE
        error, rightness = correct_error(symptom, form, run, self._claims) if is_changed else (None, None)
        return Hypothesis(form.repro, replace(symptom, reported=True, correct_error=error), rightness=rightness)

    def evidence(self, trial: Trial | None) -> Evidence:
        evidence = Evidence(engine.builds_of(self._runs), has_report=False, confidence=self._config.confidence)
        if trial:
            return replace(evidence, tested=trial.tested())
        tried = checking.tried(self._script, self._claims, self._runs, self._config.text_match)
        if not self._claims.errors:
            passed = {run.release for run in self._script.forms[0].runs if run.succeeded}
            passes = tuple((release, Outcome.PASS) for release in self._runs.releases if release in passed)
            tried = replace(tried, expected=None, outcomes=passes, outputs=(), swallowed="")
        return replace(evidence, tried=(tried,))


def bisect_script(repro: Repro, error: str | None, runs: IssueRuns, config: VerdictConfig) -> Finding:
    finding = Finding("", 0, Kind.BUG, Verdict.NOT_RUN, worded(Code.NOT_RUN()), repro=repro)
    return engine.investigate(LoneFile(repro, error, runs, config), finding)
