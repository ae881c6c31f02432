"""The investigation of one issue, from its case to its finding. A worker or a command carries it out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pipeline.config import Config
from pipeline.errors import StoppedError
from pipeline.execution.cache import CachedRunner
from pipeline.execution.executor import Executor
from pipeline.scripts.demands import compiles
from pipeline.sweep.faults import our_fault
from pipeline.sweep.inputs import provisional
from pipeline.sweep.steps import STEPS, StepContext
from pipeline.triage.triage import Case
from store.database import StoreError
from store.findings import Finding
from store.runs import Environment

if TYPE_CHECKING:  # Ray is slow to import
    from pipeline.execution.workers import TaskContext


@dataclass(frozen=True)
class Investigation:
    case: Case
    ladder: Sequence[Environment]
    layered: Sequence[Environment]  # the ladder with the allowed packages that its scripts import
    gpus: int  # the most that one script can have

    @staticmethod
    def of(case: Case, executor: Executor) -> "Investigation":
        if _is_plain(case, executor):
            return Investigation(case, executor.ladder, executor.ladder, executor.gpus)
        return Investigation(case, executor.ladder_with(()), executor.ladder_with(case.modules), executor.gpus)

    @staticmethod
    def must_wait(case: Case, executor: Executor) -> bool:
        """Whether `of` may have to wait for a probe, or for layers."""
        return executor.adds_packages(case.modules) or (executor.is_probing and not _is_plain(case, executor))

    def __call__(self, context: "TaskContext") -> Finding:
        return self.carry_out(context.runner, context.config)

    def failed(self, error: Exception) -> Finding:
        return our_fault(self.case.finding, error)

    def carry_out(self, runner: CachedRunner, config: Config) -> Finding:
        context, finding = StepContext(self.case, self.ladder, self.layered, self.gpus, runner, config), None
        try:
            for step in STEPS:
                finding = step(context, finding)
        except (StoppedError, StoreError):
            raise
        except Exception as error:  # noqa: BLE001 (one bad issue never stops a sweep, and the finding names the cause)
            finding = self.failed(error)
        else:
            finding = replace(finding or self.case.finding, inputs=self.case.finding.inputs)
        if any(run.fault and run.fault.may_pass for run in runner.used.values()):
            finding = provisional(finding)
        return replace(finding, measured=replace(finding.measured, runs=tuple(runner.used)))


def _is_plain(case: Case, executor: Executor) -> bool:
    """Whether it needs no added package, and nothing that the probe of the compiler finds out."""
    may_compile = case.finding.ci.test or case.submitted or any(map(compiles, case.scripts))
    return not may_compile and not executor.adds_packages(case.modules)
