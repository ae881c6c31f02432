"""From a named test and a checkout to a finding."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.ci import checkouts, ci_jobs, patches, running
from pipeline.ci.checkouts import Checkout
from pipeline.ci.ci_jobs import SLOW, foreign_platform
from pipeline.ci.markers import find_markers
from pipeline.ci.named_test import NamedTest
from pipeline.ci.operators import Catalog
from pipeline.ci.running import SuiteReport, report_of
from pipeline.ci.suite_runs import SuiteRuns, SuiteTest
from pipeline.config import Config
from pipeline.environments.versions import series
from pipeline.execution.issue_runs import IssueRuns
from pipeline.notes import Code, noted
from pipeline.sandbox.jobs import Runner
from pipeline.triage.triage import Case
from pipeline.verdict import engine
from store.ci import CiResult, CiTest
from store.findings import CiFinding, Finding, Verdict
from store.notes import Note
from store.runs import Environment, Run

_SNAPSHOT_WORDS = ("EXPECTTEST_ACCEPT", "To accept the new output", "To accept the current output")


def _sources(
    case: Case, located: dict[Checkout, CiTest], ladder: Sequence[Environment], device: str | None
) -> dict[str, SuiteTest]:
    """For each release its own checkout, or else the nearest newer one, or else the newest."""
    sources = []
    for checkout, test in sorted(located.items(), key=lambda item: item[0].series):
        edits = patches.removal(checkout, find_markers(checkout, case.finding.key, test), case.finding.key)
        sources.append(SuiteTest(checkout, running.selection_of(test, device), edits))

    def source_for(release: str) -> SuiteTest:
        return next((source for source in sources if source.checkout.series >= series(release)), sources[-1])

    return {environment.release: source_for(environment.release) for environment in ladder}


def investigate(
    case: Case,
    found: Sequence[Checkout],
    catalog: Catalog,
    ladder: Sequence[Environment],
    runner: Runner,
    config: Config,
) -> Finding | None:
    """None if the newest of ``found`` has no file that could hold the test."""
    assert case.finding.ci.test
    readings = {checkout: checkouts.locate(checkout, case.finding.ci.test, catalog) for checkout in found}
    test = readings[max(found, key=lambda checkout: checkout.series)]
    if not test:
        return None
    device = running.device_for(test, ladder[-1])
    located = {checkout: reading for checkout, reading in readings.items() if reading}
    suite = SuiteRuns(
        IssueRuns(ladder, runner, case.setting.around), _sources(case, located, ladder, device), config.ci
    )
    if SLOW in report_of(suite.now()).reason:
        test, suite = replace(test, variables=(*test.variables, (SLOW, "1"))), suite.with_variable(SLOW, "1")
    missing = (test.device or "").upper() if device != test.device else foreign_platform(test.platforms)
    subject = NamedTest(case, test, suite, missing, config)
    finding = engine.investigate(subject, case.finding)

    result = CiResult.POLLUTED if subject.pollution else _result(finding, suite.now())
    notes = [*subject.notes, *_differences(test, device, report_of(suite.now()), ladder[-1])]
    if result == CiResult.SNAPSHOT_MISMATCH:
        notes.append(Code.SNAPSHOT(current=ladder[-1].release))
    if suite.source.edits:
        notes.append(Code.UNMARKED())
    polluters = subject.pollution.polluters if subject.pollution else ()
    return replace(noted(finding, *notes), repro=None, ci=CiFinding(test, result, polluters))


def _result(finding: Finding, now: Run) -> CiResult | None:
    """None if the test's file could not be imported."""
    report = report_of(now)
    if finding.verdict == Verdict.FLAKY:
        return CiResult.FLAKY
    if report.failed:
        is_snapshot = any(words in error.message for error in now.errors for words in _SNAPSHOT_WORDS)
        return CiResult.SNAPSHOT_MISMATCH if is_snapshot else CiResult.FAILING
    if report.letters is None:
        return None
    return CiResult.PASSING if report.passed else CiResult.SKIPPED if report.letters else CiResult.NOT_COLLECTED


def _differences(test: CiTest, device: str | None, here: SuiteReport, environment: Environment) -> Iterator[Note]:
    """Where CI's machine was not like ours."""
    if device != test.device:
        yield Code.CI_DEVICE(device=test.device)
    if platform := foreign_platform(test.platforms):
        yield Code.CI_PLATFORM(platform=platform)
    if not test.job:
        return
    cuda, gpu = ci_jobs.cuda_of(test.job), ci_jobs.gpu_of(test.job)
    if cuda and cuda != here.cuda:
        yield Code.CI_CUDA(theirs=cuda, ours=here.cuda or "none")
    if gpu and gpu not in (here.gpu or ""):
        yield Code.CI_GPU(theirs=gpu, ours=here.gpu or "none")
    python = re.search(r"py(3\.\d+)", test.job.name)
    if python and not environment.python_version.startswith(python[1] + "."):
        yield Code.CI_PYTHON(theirs=python[1], ours=environment.python_version)
