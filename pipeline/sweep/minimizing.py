"""The stage that minimizes the script of each decided issue."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from pipeline.errors import SandboxError, StoppedError, UserError
from pipeline.execution import slots
from pipeline.execution.placement import Placement
from pipeline.execution.workers import TaskContext
from pipeline.notes import Code, noted
from pipeline.reports.repro_files import save_repro
from pipeline.scripts import demands
from pipeline.scripts.imports import needed_modules
from pipeline.sweep import inputs
from pipeline.sweep.state import SweepState
from store.findings import Finding, Verdict
from store.runs import Environment


def minimize_scripts(state: SweepState) -> None:
    if not state.options.minimize or not state.executor.ladder:
        return
    tasks, settings = _tasks(state), state.config.minimize
    on_cpus = [task for task in tasks if not task.finding.measured.gpus]
    on_gpus = [task for task in tasks if task.finding.measured.gpus]
    for group, placed in ((on_cpus, slots.for_minimizing), (on_gpus, slots.for_minimizing_on_gpus)):
        group_slots = partial(placed, cpus_per_search=settings.actors or settings.window)
        for findings in state.carry_out("Minimizing", group_slots, group):
            for finding in findings:
                save_repro(finding, state.store.folder / "repros")
            inputs.save_additions(state.store, findings, state.id)


def _tasks(state: SweepState) -> list["Minimizing"]:
    """Live bugs first."""
    decided = [key for key, stamp in state.store.findings.stamps(state.keys) if stamp and stamp.verdict.decided]
    tasks = []
    for finding in (finding for page in state.store.findings.pages(decided) for finding in page):
        if finding.repro and not finding.reduced.tried:
            notes = tuple(note for note in finding.notes if not Code.MINIMIZING_FAILED.is_of(note))
            with suppress(SandboxError, UserError):  # its packages cannot be had now, and the next sweep tries again
                ladder = state.executor.ladder_with(needed_modules(finding.repro.script))
                tasks.append(Minimizing(replace(finding, notes=notes), ladder))
    return sorted(tasks, key=lambda task: task.finding.verdict == Verdict.FIXED)


@dataclass(frozen=True)
class Minimizing:
    """A worker's task."""

    finding: Finding
    ladder: Sequence[Environment]

    def __call__(self, context: TaskContext) -> Finding:
        from pipeline.reduction.stage import minimize_finding  # libcst is slow to import

        finding, config, gpus = self.finding, context.config, self.finding.measured.gpus
        may_share = gpus == 1 and finding.repro and demands.is_small(finding.repro.script)
        placement = Placement(context.cpus, context.stopping, config.sweep.gpu_share if may_share else gpus)
        try:
            done = minimize_finding(finding, self.ladder, context.sandbox, config, placement)
        except CancelledError:
            raise StoppedError from None
        except Exception as error:  # noqa: BLE001 (the verdict stands, and the note names the cause)
            return self.failed(error)
        return replace(done, reduced=replace(done.reduced, tried=True))

    def failed(self, error: Exception) -> Finding:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        return noted(self.finding, Code.MINIMIZING_FAILED(cause=cause))
