"""The last stage of a sweep: one search at a time on each node."""

import threading
from concurrent.futures import CancelledError
from dataclasses import replace

from pipeline.execution.runs import RunLog, StoppedError
from pipeline.reduction.minimizer import Bench
from pipeline.reduction.stage import minimize_finding
from pipeline.sweep import inputs
from store.findings import Finding

_FAILED = "Minimizing failed, and the next sweep will try again"


class Minimizing:
    def __init__(self, log: RunLog) -> None:
        self._log = log
        self._lock = threading.Lock()
        self._busy: list[str] = []
        self.threads = max(1, len(log.workers.nodes()))

    def __call__(self, finding: Finding) -> Finding:
        log, workers = self._log, self._log.workers
        finding = replace(finding, notes=tuple(each for each in finding.notes if not each.startswith(_FAILED)))
        bench = self._take_bench()
        try:
            folder = log.store.folder / "repros"
            done = minimize_finding(finding, workers.ladder, workers.sandbox, log.config, folder, bench)
        except CancelledError:
            raise StoppedError from None
        except Exception as error:  # noqa: BLE001 (the verdict stands, and the note names the cause)
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            return replace(finding, notes=(*finding.notes, f"{_FAILED}: {cause}"))
        finally:
            with self._lock:
                self._busy.remove(bench.node or "")
        return inputs.marked_minimized(done)

    def _take_bench(self) -> Bench:
        nodes = self._log.workers.nodes()
        with self._lock:
            node = min(nodes, key=self._busy.count, default="")
            self._busy.append(node)
        return Bench(node or None, nodes.get(node, 0), self._log.stopping)
