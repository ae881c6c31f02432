"""A file that comes with no report as a `Subject`. It has only its own failure to go by."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.config.sweeping import VerdictConfig
from pipeline.execution.issue_runs import IssueRuns
from pipeline.notes import Code, worded
from pipeline.scripts.candidates import Candidate
from pipeline.symptoms import outcomes
from pipeline.symptoms.claims import Claims
from pipeline.symptoms.way import Basis, Hypothesis, View
from pipeline.text.tracebacks import quoted_errors
from pipeline.verdict import checking, engine
from pipeline.verdict.adapting import adapt
from pipeline.verdict.engine import Lead
from pipeline.verdict.evidence import Evidence
from pipeline.verdict.trial import Trial, trial_of
from store.findings import Finding, Kind, Outcome, Verdict
from store.observations import Raised
from store.repros import Repro

_AT_ONCE = 3


class LoneFile:
    """The bug is ``error``, or else however the script fails on the first release that is tried."""

    def __init__(self, repro: Repro, error: str | None, runs: IssueRuns, config: VerdictConfig) -> None:
        given = (*quoted_errors(error), Raised("Error", error))[:1] if error else ()
        claims = Claims(errors=given)
        # Somebody waits for this answer, and the first run on each release has to start its server.
        runs.make([runs.job(repro.script, release) for release in (runs.current, *runs.outward[:_AT_ONCE])])
        self._adapted, self._runs, self._config = adapt(repro, claims, runs, config.text_match), runs, config
        now = runs.now(self._adapted.repro.script)
        self._now = View(self._adapted.repro, Candidate(repro, (), True), claims, runs, now, config.text_match)

    def leads(self) -> Iterator[Lead]:
        for release in self._runs.outward:
            view = self._now.on(release)
            if view.claims.errors:
                symptoms = [found.symptom for found in outcomes.hypotheses(view) if found.basis == Basis.QUOTED]
            else:
                symptoms = list(filter(None, [outcomes.learn_symptom(view.run)]))
            for symptom in symptoms[:1]:
                trial = trial_of(Hypothesis(view.repro, symptom, Basis.NAMED), view, self._config)
                if trial.add(view.run) == Outcome.BUG:
                    yield trial, release

    def evidence(self, trial: Trial | None) -> Evidence:
        evidence = Evidence(engine.builds_of(self._runs), has_report=False, confidence=self._config.confidence)
        if trial:
            return replace(evidence, tested=trial.tested())
        tried = checking.tried(self._now, self._adapted.lacking)
        if not self._now.claims.errors:
            passed = [release for release in self._runs.releases if self._now.on(release).run.succeeded]
            passes = tuple((release, Outcome.PASS) for release in passed)
            tried = replace(tried, expected=None, outcomes=passes, outputs=(), swallowed="")
        return replace(evidence, tried=(tried,))


def bisect_script(repro: Repro, error: str | None, runs: IssueRuns, config: VerdictConfig) -> Finding:
    finding = Finding("", 0, Kind.BUG, Verdict.NOT_RUN, worded(Code.NOT_RUN()), repro=repro)
    return engine.investigate(LoneFile(repro, error, runs, config), finding)
