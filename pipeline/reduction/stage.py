"""The sweep's last stage: a smaller script for a finding, and what its bug needs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.config import Config
from pipeline.execution.placement import Placement
from pipeline.notes import Code, noted
from pipeline.reduction.calibration import NotMinimizable, Subject
from pipeline.reduction.minimizer import minimize
from pipeline.sandbox.jobs import Runner
from pipeline.scripts import demands
from store.findings import Finding, Outcome, Reduced, Verdict
from store.runs import Environment


def _subject(finding: Finding, script: str, ladder: Sequence[Environment]) -> Subject | None:
    """On the newest release that shows the bug. The good release is the one that fixed it, or else the last before."""
    installed = {each.release: each for each in ladder}
    measured = [(installed[release], outcome) for release, outcome in finding.measured.releases if release in installed]
    bad = max((index for index, (_, outcome) in enumerate(measured) if outcome == Outcome.BUG), default=None)
    if bad is None:
        return None
    nearest_first = [*measured[bad:], *reversed(measured[:bad])]
    good = next((environment for environment, outcome in nearest_first if outcome == Outcome.PASS), None)
    flaky = finding.verdict == Verdict.FLAKY or finding.measured.ratio is not None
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
        if Code.ONLY_OBSERVED.is_in(finding.notes):
            raise NotMinimizable("It does not fail by itself.")
        if subject:
            result = minimize(subject, sandbox, config, placement=placement)
            finding = replace(finding, reduced=Reduced(result.script if result.changed else None, result.conditions))
            finding = noted(finding, *(result.notes if result.changed else ()))
    except NotMinimizable as reason:
        finding = noted(finding, Code.NOT_MINIMIZED(why=reason))
    _save(finding, original, folder)
    return finding


def _save(finding: Finding, original: str, folder: Path) -> None:
    """In the repository's own folder, since two repositories can have an issue of one number."""
    own = folder.joinpath(*([part for part in finding.repo.split("/") if part.strip(".")] or ["no-repository"]))
    own.mkdir(parents=True, exist_ok=True)
    texts = {f"repro_{finding.number}.py": finding.reduced.minimized or original}
    texts[f"repro_{finding.number}_original.py"] = original
    for name, text in texts.items():
        (own / name).write_text(text, "utf-8")
        # The name without a repository stays with the first that has it.
        link = folder / name
        if not link.is_symlink():
            link.unlink(missing_ok=True)
            link.symlink_to((own / name).relative_to(folder))
