"""The verdicts and sentences for a test that was run from a checkout, where those for a script do not fit."""

import re
from dataclasses import replace

from pipeline.ci import ci_jobs
from pipeline.ci.pollution import Pollution
from pipeline.ci.running import Report, report_of
from pipeline.scripts.imports import package_of
from pipeline.verdict import outcomes
from pipeline.verdict.judging import noted
from pipeline.verdict.outcomes import Lack, Obstacle
from store.ci import CiResult, CiTest
from store.findings import Finding, Outcome, Verdict
from store.runs import Environment, Run

UNRULED = "Pollution is not ruled out, since the run with its {} did not reach it ({})."
_GPU = re.compile(r"cuda|gpu|nccl|triton", re.IGNORECASE)


def _needing_hardware(finding: Finding, hardware: str, reason: str) -> Finding:
    return replace(finding, verdict=Verdict.NEEDS_HARDWARE, reason=reason, needs=(hardware,))


def not_run(finding: Finding, run: Run, missing: str | None) -> Finding:
    """For a test that neither passed nor failed. ``missing`` is the device or platform of the report that we lack."""
    test, report, stopped = finding.test, report_of(run), outcomes.obstacle(run)
    assert test
    if report.letters is None or report.failed:
        what = "The test could not be run" if report.failed else "The test's file could not be imported"
        reason = f"{what} on {run.release}: {outcomes.describe(run).rstrip('.')}."
    elif report.letters:
        reason = f"The test is skipped on {run.release} ({report.reason or 'no reason given'}), which is not a pass."
        finding = replace(finding, test_result=CiResult.SKIPPED)
    else:
        reason = f"{test.file} has no such test on {run.release}, and collecting no test is not a pass."
        finding = replace(finding, test_result=CiResult.NOT_COLLECTED)
    match stopped:
        case Obstacle(Lack.PACKAGE, module):
            return replace(finding, verdict=Verdict.NEEDS_PACKAGES, reason=reason, needs=(package_of(module),))
        case Obstacle(Lack.HARDWARE, hardware):
            return _needing_hardware(finding, missing or hardware, reason)
    wants_gpu = not stopped and not report.gpu and _GPU.search(f"{report.reason} {test.id}")
    if missing or wants_gpu:
        return _needing_hardware(finding, missing or "CUDA", reason)
    return replace(finding, verdict=Verdict.INCONCLUSIVE, reason=reason)


def unseen(finding: Finding, now: Run, missing: str | None) -> Finding:
    """For a test that runs, when no release has shown the bug."""
    if report_of(now).failed:
        reason = f"The test fails on {now.release}, but not as reported: {outcomes.describe(now).rstrip('.')}."
        return replace(finding, verdict=Verdict.DIFFERENT_ERROR, reason=reason)
    if missing:
        reason = f"The test failed with {missing}, which no worker has, and it passes here on {now.release}."
        return _needing_hardware(finding, missing, reason)
    reason = f"The test passes on {now.release}, but no release in use showed the failure, so that proves no fix."
    return replace(finding, verdict=Verdict.NO_BASELINE, reason=reason)


def retold(finding: Finding, now: Run) -> Finding:
    if finding.test_result == CiResult.SNAPSHOT_MISMATCH:
        snapshot = f"On {now.release} the test's output differs from its recorded snapshot, which was left as it is."
        return replace(finding, reason=snapshot) if finding.verdict.still_broken else noted(finding, snapshot)
    if finding.verdict == Verdict.FIXED:
        last = [release for release, outcome in finding.releases if outcome == Outcome.BUG][-1]
        return replace(finding, reason=f"The test fails on {last}, and passes from {finding.fixed_in}.")
    return finding


def polluted(finding: Finding, found: Pollution, company: str, passes_alone: bool, shows_bug: bool) -> Finding:
    after = " and ".join(found.polluters) or f"the tests ahead of it in its {company}"
    finding = replace(finding, test_result=CiResult.POLLUTED, polluters=found.polluters)
    if not found.polluters:
        finding = noted(finding, "No few tests change its result every time, so it may be flaky instead.")
    if not passes_alone:
        return noted(finding, f"It fails alone, and passes after {after}.")
    observed = outcomes.describe(found.run)
    verdict = Verdict.REPRODUCES if found.polluters else Verdict.FLAKY
    outcome = Outcome.BUG if shows_bug else Outcome.OTHER_FAILURE
    return replace(
        finding,
        verdict=verdict if shows_bug else Verdict.DIFFERENT_ERROR,
        reason=f"On {found.run.release} the test passes alone, and fails after {after}: {observed.rstrip('.')}.",
        observed_error=observed,
        releases=((found.run.release, outcome),),
    )


def differences(test: CiTest, device: str | None, here: Report, environment: Environment) -> list[str]:
    """Where CI's machine was not like ours, a sentence each."""
    notes = []
    if device != test.device:
        notes.append(f"CI ran it on {test.device}, and it was run here on the CPU.")
    if platform := ci_jobs.foreign_platform(test.platforms):
        notes.append(f"It failed with {platform} in CI, and was run here on plain Linux.")
    if not test.job:
        return notes
    cuda, gpu = ci_jobs.cuda_of(test.job), ci_jobs.gpu_of(test.job)
    if cuda and cuda != here.cuda:
        notes.append(f"The CI job had CUDA {cuda}, and this build has {here.cuda or 'none'}.")
    if gpu and gpu not in (here.gpu or ""):
        notes.append(f"The CI job's GPU was {gpu}, and this run had {here.gpu or 'none'}.")
    python = re.search(r"py(3\.\d+)", test.job.name)
    if python and not environment.python_version.startswith(python[1] + "."):
        notes.append(f"The CI job had Python {python[1]}, and this run {environment.python_version}.")
    return notes
