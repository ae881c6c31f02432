"""The sweep's last stage: a smaller script for a finding, and what its bug needs."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.config import Config
from pipeline.execution.placement import Placement
from pipeline.notes import Code, noted
from pipeline.reduction.calibration import NotMinimizable, Original
from pipeline.reduction.minimizer import minimize
from pipeline.sandbox.jobs import Runner
from store.findings import Finding, Outcome, Reduced, Verdict
from store.runs import Environment


def _subject(finding: Finding, script: str, ladder: Sequence[Environment]) -> Original | None:
    """On the newest release that shows the bug. The good release is the one that fixed it, or else the last before."""
    installed = {environment.release: environment for environment in ladder}
    measured = [(installed[release], outcome) for release, outcome in finding.measured.releases if release in installed]
    bad = max((index for index, (_, outcome) in enumerate(measured) if outcome == Outcome.BUG), default=None)
    if bad is None:
        return None
    nearest_first = [*measured[bad:], *reversed(measured[:bad])]
    good = next((environment for environment, outcome in nearest_first if outcome == Outcome.PASS), None)
    flaky = finding.verdict == Verdict.FLAKY or finding.measured.ratio is not None
    return Original(
        script, measured[bad][0], good, finding.symptom, flaky, finding.measured.gpus, bool(finding.diagnosis)
    )


def minimize_finding(
    finding: Finding, ladder: Sequence[Environment], sandbox: Runner, config: Config, placement: Placement
) -> Finding:
    """Needs a running Ray."""
    if not finding.repro or not finding.symptom:
        return finding
    original = finding.repro.script
    subject = _subject(finding, original, ladder)
    try:
        if Code.ONLY_OBSERVED.is_in(finding.notes):
            raise NotMinimizable("It does not fail by itself.")
        if subject:
            result = minimize(subject, sandbox, config, placement=placement)
            finding = replace(finding, reduced=Reduced(result.script if result.changed else None, result.conditions))
            finding = noted(finding, *(result.notes if result.changed else ()))
    except NotMinimizable as reason:
        finding = noted(finding, Code.NOT_MINIMIZED(why=reason))
    return finding
