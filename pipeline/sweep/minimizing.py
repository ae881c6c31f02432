"""The minimizing of one finding's script, as work for a desk."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace

from pipeline.errors import StoppedError
from pipeline.execution.desks import Seat
from pipeline.execution.machine import Machine
from pipeline.execution.placement import Placement
from pipeline.execution.runs import RunBuffer
from pipeline.notes import Code, noted
from pipeline.scripts import demands
from pipeline.scripts.imports import needed_modules
from store.findings import Finding
from store.issues import IssueKey
from store.runs import Environment


@dataclass(frozen=True)
class Minimizing:
    finding: Finding
    ladder: Sequence[Environment]

    @staticmethod
    def of(finding: Finding, machine: Machine) -> "Minimizing":
        notes = tuple(note for note in finding.notes if not Code.MINIMIZING_FAILED.is_of(note))
        modules = needed_modules(finding.repro.script) if finding.repro else ()
        return Minimizing(replace(finding, notes=notes), machine.ladder_with(modules))

    @property
    def key(self) -> IssueKey:
        return self.finding.key

    @property
    def holds_gpus(self) -> bool:
        return self.finding.measured.gpus > 0

    def __call__(self, runs: RunBuffer, seat: Seat) -> Finding:
        from pipeline.reduction.stage import minimize_finding  # libcst is slow to import

        finding, config, gpus = self.finding, runs.config, self.finding.measured.gpus
        may_share = gpus == 1 and finding.repro and demands.is_small(finding.repro.script)
        placement = Placement(seat.cpus, runs.stopping, config.sweep.gpu_share if may_share else gpus)
        try:
            done = minimize_finding(finding, self.ladder, runs.dispatcher().sandbox, config, placement)
        except CancelledError:
            raise StoppedError from None
        except Exception as error:  # noqa: BLE001 (the verdict stands, and the note names the cause)
            return self.given_up(error)
        return replace(done, reduced=replace(done.reduced, tried=True))

    def given_up(self, error: Exception) -> Finding:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        return noted(self.finding, Code.MINIMIZING_FAILED(cause=cause))
