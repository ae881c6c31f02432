"""Bisects a script that comes with no report, and so has only its own failure to go by."""

from dataclasses import replace

from pipeline.config.sweeping import VerdictConfig
from pipeline.scripts.candidates import Candidate
from pipeline.text.tracebacks import quoted_errors
from pipeline.triage.claims import Claims
from pipeline.triage.triage import Case
from pipeline.verdict import judging, outcomes, undecided
from pipeline.verdict.adapting import adapt
from pipeline.verdict.hypotheses import Subject
from pipeline.verdict.lab import Lab
from pipeline.verdict.trial import Hypothesis, Trial
from store.findings import Finding, Kind, Outcome, Repro, Symptom, SymptomKind, Verdict
from store.runs import Raised


def bisect_script(repro: Repro, error: str | None, lab: Lab, config: VerdictConfig) -> Finding:
    """The bug is ``error``, or else however the script fails on the release nearest to ``lab``'s start."""
    finding = Finding("", 0, Kind.BUG, Verdict.NOT_RUN, "", repro=repro, current=lab.release(lab.current))
    adapted = adapt(repro, Claims(), lab)
    given = error and Symptom(SymptomKind.EXCEPTION, error, errors=(*quoted_errors(error), Raised("Error", error))[:1])
    trials = [Trial(Hypothesis(adapted.repro, given), lab, config)] if given else []
    for place in lab.outward:
        if symptom := given or outcomes.learn_symptom(lab.run(adapted.repro.script, place)):
            trial = trials[0] if given else Trial(Hypothesis(adapted.repro, symptom), lab, config)
            if trial.probe([place]) == [Outcome.BUG] and (judged := judging.judge(finding, trial, place)):
                return judged
    subject = Subject(adapted.repro, Candidate(repro, (), by_reporter=True), Claims(), lab)
    finding = undecided.explain(Case(finding), subject, adapted.lacking, trials)
    if finding.verdict == Verdict.INCONCLUSIVE and lab.now(adapted.repro.script).succeeded:
        passed = [run.release for place in range(lab.current + 1) if (run := lab.run(repro.script, place)).succeeded]
        reason = "The script fails on no release. Give it an assertion that fails while the bug is there."
        releases = tuple((release, Outcome.PASS) for release in passed)
        return replace(finding, verdict=Verdict.NO_BASELINE, reason=reason, releases=releases)
    return finding
