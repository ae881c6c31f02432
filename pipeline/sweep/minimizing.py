"""The last stage of a sweep: one search at a time on each node."""

from concurrent.futures import CancelledError
from dataclasses import replace

from pipeline.execution.runs import RunLog, StoppedError
from pipeline.notes import Code, noted
from pipeline.reduction.stage import minimize_finding
from pipeline.scripts.imports import needed_modules
from pipeline.sweep import inputs
from store.findings import Finding


class Minimizing:
    def __init__(self, log: RunLog) -> None:
        self._log = log
        self.threads = log.workers.placements

    def __call__(self, finding: Finding) -> Finding:
        log, workers = self._log, self._log.workers
        finding = replace(
            finding, notes=tuple(note for note in finding.notes if not Code.MINIMIZING_FAILED.is_of(note))
        )
        try:
            folder = log.store.folder / "repros"
            ladder = workers.ladder_with(needed_modules(finding.repro.script) if finding.repro else ())
            with workers.placement(log.stopping) as placement:
                done = minimize_finding(finding, ladder, workers.sandbox, log.config, folder, placement)
        except CancelledError:
            raise StoppedError from None
        except Exception as error:  # noqa: BLE001 (the verdict stands, and the note names the cause)
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            return noted(finding, Code.MINIMIZING_FAILED(cause=cause))
        return inputs.marked_minimized(done)
