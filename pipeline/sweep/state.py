"""What the stages of one sweep share."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field

from pipeline.config import Config
from pipeline.execution.capacity import Capacity
from pipeline.execution.executor import Executor
from pipeline.execution.pool import WorkerPool
from pipeline.execution.slots import Slot
from pipeline.execution.workers import Task
from pipeline.proposers.assist.agenda import Assisted
from pipeline.sweep import inputs
from pipeline.sweep.locking import SweepMarker
from pipeline.sweep.options import SweepOptions
from pipeline.sweep.progress import Reporter
from pipeline.triage.triage import Case
from store.findings import Finding
from store.issues import IssueKey
from store.runs import Environment
from store.store import Store


@dataclass
class SweepState:
    id: int
    keys: Sequence[IssueKey]
    options: SweepOptions
    executor: Executor
    reporter: Reporter
    marker: SweepMarker
    deadline: float
    builds: Sequence[Environment]  # the nightlies and own builds, which are not on the executor's ladder
    runnable: set[IssueKey] = field(default_factory=set)  # the issues that have something to run
    to_run: list[Case] = field(default_factory=list)  # those of them whose finding is not up to date
    new_or_edited: set[IssueKey] = field(default_factory=set)  # those of these that are run first
    done: int = 0
    unfinished: int = 0  # issues that the budget left for the next sweep
    assisted: Assisted | None = None
    warnings: list[str] = field(default_factory=list)  # for the summary

    @property
    def store(self) -> Store:
        return self.executor.store

    @property
    def config(self) -> Config:
        return self.executor.config

    def carry_out(
        self,
        stage: str,
        slots: Callable[[Capacity], Sequence[Slot]],
        tasks: Sequence[Task],
        later: Sequence[Future[Task]] = (),
    ) -> Iterator[list[Finding]]:
        """Has workers carry out the tasks until the deadline, and gives their findings a batch at a time."""
        if not tasks and not later:
            return
        self.marker.note(stage=stage)
        pool, finished = WorkerPool(self.executor, slots), 0
        with closing(pool), self.reporter.stage(stage, len(tasks) + len(later)) as update:
            for findings in pool.findings(tasks, later, self.deadline):
                self.executor.save_runs(self.id)  # first, so that no finding names a run that is not stored
                yield findings
                finished += len(findings)
                update(finished)
        self.warnings += self.executor.backend.gpu_watch.take_warnings()

    def save(self, findings: Sequence[Finding]) -> None:
        """An issue that has changed under the sweep keeps the finding that it has."""
        for key in sorted(finding.key for finding in inputs.save_unless_outdated(self.store, findings, self.id)):
            self.reporter.say(f"{key} changed while it was being swept, so this sweep's finding is not kept.")
        if findings:
            self.save_progress()

    def save_progress(self) -> None:
        self.store.sweeps.update(self.id, self.done, len(self.keys))
