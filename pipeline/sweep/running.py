"""The stages of a sweep that make runs. Each issue has a thread on the driver, which mostly waits for Ray."""

import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from pipeline.ci.stage import investigate_test, offer_trivial_fix, with_standalone_script
from pipeline.execution.issue_runs import IssueRuns
from pipeline.execution.runs import IssueRunner, RunLog, StoppedError
from pipeline.proposers.brief import read_brief
from pipeline.proposers.proving import prove
from pipeline.proposers.settling import settle
from pipeline.sweep.faults import our_fault
from pipeline.triage.triage import Case
from pipeline.verdict.scripted import investigate_scripts
from store.database import StoreError
from store.findings import Finding

Item = TypeVar("Item")
Result = TypeVar("Result")


def investigate_case(case: Case, log: RunLog, runner_type: type[IssueRunner] = IssueRunner) -> Finding:
    runner, ladder, config = runner_type(log), log.workers.ladder, log.config
    try:
        finding = investigate_test(case, ladder, runner, config) if case.finding.ci.test else None
        if not finding:
            case = with_standalone_script(case, ladder, runner, config) if case.finding.ci.test else case
            runs = IssueRuns(log.workers.ladder_with(case.modules), runner, case.setting.around, log.workers.gpus)
            finding = investigate_scripts(case, runs, config.verdict) if case.candidates else case.finding
        if case.submitted:
            brief = read_brief(*case.submitted, config)
            runs = IssueRuns(log.workers.ladder_with(case.modules), runner, brief.around, log.workers.gpus)
            finding = settle(finding, [prove(brief, submission, runs, config) for submission in brief.submissions])
        finding = offer_trivial_fix(finding, ladder, runner, config)
    except (StoppedError, StoreError):
        raise
    except Exception as error:  # noqa: BLE001 (one bad issue never stops a sweep, and the finding names the cause)
        finding = our_fault(case.finding, error)
    return replace(finding, measured=replace(finding.measured, runs=tuple(runner.used)))


def side_by_side(
    work: Callable[[Item], Result], items: Sequence[Item], log: RunLog, threads: int, deadline: float
) -> Generator[list[Result]]:
    """Every `flush_seconds`, the results that are new. Work that is unfinished at ``deadline`` is dropped."""
    pool = ThreadPoolExecutor(threads)
    waiting = {pool.submit(work, item) for item in items}
    try:
        while waiting and time.monotonic() < deadline:
            done, waiting = wait(waiting, timeout=log.config.sweep.flush_seconds)
            log.workers.tend()
            yield [future.result() for future in done]
    finally:
        if waiting:
            log.stopping.set()
        pool.shutdown(cancel_futures=True)
    for future in waiting:
        with suppress(StoppedError):
            yield [] if future.cancelled() else [future.result()]
