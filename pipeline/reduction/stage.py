"""The sweep's last stage: a smaller script for a finding, and what its bug needs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.config import Config
from pipeline.execution.placement import Placement
from pipeline.reduction.calibration import NotMinimizable, Subject
from pipeline.reduction.minimizer import minimize
from pipeline.sandbox.jobs import Runner
from pipeline.scripts import demands
from store.findings import Finding, Outcome, Verdict
from store.runs import Environment


def _subject(finding: Finding, script: str, ladder: Sequence[Environment]) -> Subject | None:
    """On the newest release that shows the bug. The good release is the one that fixed it, or else the last before."""
    installed = {each.release: each for each in ladder}
    measured = [(installed[release], outcome) for release, outcome in finding.releases if release in installed]
    bad = max((place for place, (_, outcome) in enumerate(measured) if outcome == Outcome.BUG), default=None)
    if bad is None:
        return None
    nearest_first = [*measured[bad:], *reversed(measured[:bad])]
    good = next((environment for environment, outcome in nearest_first if outcome == Outcome.PASS), None)
    flaky = finding.verdict == Verdict.FLAKY or finding.ratio is not None
    return Subject(script, measured[bad][0], good, finding.symptom, flaky)


def minimize_finding(
    finding: Finding, ladder: Sequence[Environment], sandbox: Runner, config: Config, folder: Path, placement: Placement
) -> Finding:
    """Needs a running Ray. Saves the script and its original in ``folder``, whether or not it could be made smaller."""
    if not finding.repro or not finding.symptom:
        return finding
    original = finding.repro.script
    subject = _subject(finding, original, ladder)
    try:
        if demands.accelerator(original) and subject and "cuda" in subject.bad.capabilities:
            raise NotMinimizable("It uses a GPU, which a sweep keeps for verdicts. Try torchscrub minimize.")
        if subject:
            result = minimize(subject, sandbox, config, placement=placement)
            notes = _with(finding.notes, result.notes if result.changed else ())
            finding = replace(
                finding, minimized=result.script if result.changed else None, conditions=result.conditions, notes=notes
            )
    except NotMinimizable as reason:
        finding = replace(finding, notes=_with(finding.notes, [f"The script was not minimized. {reason}"]))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"repro_{finding.number}.py").write_text(finding.minimized or original, "utf-8")
    (folder / f"repro_{finding.number}_original.py").write_text(original, "utf-8")
    return finding


def _with(notes: Sequence[str], more: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*notes, *more]))
