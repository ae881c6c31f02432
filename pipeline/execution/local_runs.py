"""Makes runs in this machine's sandbox with no Ray, whose start would take longer than a few warm runs."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from pipeline.execution.runs import IssueRunner, RunLog
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import Sandbox
from store.runs import Run


def run_here(sandbox: Sandbox, jobs: Sequence[Job]) -> list[Run]:
    """Side by side, unless they would share a GPU."""
    threads = 1 if any(job.gpus for job in jobs) else (os.cpu_count() or 1) + 1
    with ThreadPoolExecutor(threads) as pool:
        return [run for [run] in pool.map(sandbox, ([job] for job in jobs))]


class LocalRunner(IssueRunner):
    """It uses and fills the store as a sweep's runner does."""

    log: RunLog

    def make(self, jobs: Iterable[Job]) -> None:
        jobs = list(jobs)
        for job, run in zip(jobs, run_here(self.log.workers.local_sandbox(), jobs) if jobs else (), strict=True):
            self.keep(job, run, job.environment)
