"""Hands tasks to workers, in order.

Ray restarts a worker that dies, on another node if need be, and repeats its tasks.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from pipeline.errors import SandboxError
from pipeline.execution.cache import UnsavedRun
from pipeline.execution.capacity import Capacity
from pipeline.execution.cluster import at_node, ray
from pipeline.execution.executor import Executor
from pipeline.execution.slots import MOST_ISSUES, Slot
from pipeline.execution.workers import RemoteRunTables, Task, Worker
from store.findings import Finding

# It reserves no CPU, or the runs for which it waits could never start.
# It must reserve something, though: Ray ignores the soft affinity of an actor that needs nothing.
_WORKER: Any = ray.remote(num_cpus=0, memory=1 << 20, max_restarts=3, max_task_retries=-1)(Worker)
_THREADS = MOST_ISSUES + 2  # the spare ones are for `sync` and `stop`
_TICK_SECONDS, _SYNC_SECONDS, _CLOSING_SECONDS = 0.1, 2, 30


@dataclass
class _Handle:
    """A worker, as the driver sees it."""

    actor: Any
    tasks: dict[Any, Task] = field(default_factory=dict)  # those under way, by the reference to their result
    syncing: Any = None  # the reference to an unanswered `sync`


class WorkerPool:
    """``slots`` says where workers should be. Each is started when there is a task for it."""

    def __init__(self, executor: Executor, slots: Callable[[Capacity], Sequence[Slot]]) -> None:
        self._executor, self._slots, self._backend = executor, slots, executor.backend
        self._ray_runner = executor.ray_runner  # now, so that a missing sandbox stops the sweep and blames no issue
        tables = executor.store.runs
        self._tables = RemoteRunTables(tables) if executor.is_cluster else tables
        self._queue: deque[Task] = deque()
        self._workers: dict[tuple[str | None, int], _Handle] = {}  # by their slot's node and number
        self._synced_at = time.monotonic()

    def findings(
        self, tasks: Sequence[Task], later: Sequence[Future[Task]], deadline: float
    ) -> Iterator[list[Finding]]:
        """A batch every `sweep.flush_seconds`, whose runs are then in the executor's cache.

        Each of ``later`` joins the front of the queue when it is ready. What is unfinished at ``deadline`` is dropped.
        """
        self._queue.extend(tasks)
        unready, seconds = set(later), self._executor.config.sweep.flush_seconds
        batch: list[Finding] = []
        flush_at = time.monotonic() + seconds
        while (unready or self._queue or self._is_busy) and time.monotonic() < deadline:
            ready = {future for future in unready if future.done()}
            self._queue.extendleft(future.result() for future in ready)
            unready -= ready
            self._hand_out()
            time.sleep(_TICK_SECONDS)
            batch += self._collect()
            if time.monotonic() - self._synced_at >= min(seconds, _SYNC_SECONDS):
                self._sync()
            if time.monotonic() >= flush_at:
                yield batch
                batch, flush_at = [], time.monotonic() + seconds
        yield batch + self.close()

    @property
    def _is_busy(self) -> bool:
        return any(worker.tasks for worker in self._workers.values())

    def _hand_out(self) -> None:
        for slot in self._slots(self._backend.capacity):
            place = slot.node, slot.number
            if self._queue and place not in self._workers:
                options = _WORKER.options(max_concurrency=_THREADS, scheduling_strategy=at_node(slot.node, soft=True))
                self._workers[place] = _Handle(options.remote(self._ray_runner, self._tables))
            while self._queue and len((worker := self._workers[place]).tasks) < slot.issues:
                task = self._queue.popleft()
                worker.tasks[worker.actor.carry_out.remote(task, slot.cpus)] = task

    def _sync(self) -> None:
        self._backend.refresh()
        self._synced_at = time.monotonic()
        for worker in self._workers.values():
            if worker.tasks and worker.syncing is None:
                worker.syncing = worker.actor.sync.remote(self._backend.capacity)

    def _collect(self) -> list[Finding]:
        references = [ref for worker in self._workers.values() for ref in (*worker.tasks, worker.syncing) if ref]
        ready = set(ray.wait(references, num_returns=len(references), timeout=0)[0]) if references else set()
        findings: list[Finding] = []
        for place, worker in list(self._workers.items()):
            try:
                findings += self._results_of(worker, ready)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from error
            except ray.exceptions.RayError:  # Ray has given up restarting it
                del self._workers[place]
                died = SandboxError("the process that worked on it kept dying")
                findings += [task.failed(died) for task in worker.tasks.values()]
        return findings

    def _results_of(self, worker: _Handle, ready: set[Any]) -> Iterator[Finding]:
        if worker.syncing in ready:
            self._keep(ray.get(worker.syncing))
            worker.syncing = None
        if worker.syncing:
            return  # its answer may have runs that the findings name
        for reference in ready.intersection(worker.tasks):
            finding, runs = ray.get(reference)
            del worker.tasks[reference]
            self._keep(runs)
            if finding:
                yield finding

    def _keep(self, runs: Sequence[UnsavedRun]) -> None:
        self._executor.cache.unsaved.extend(runs)
        for unsaved in runs:
            self._backend.gpu_watch.see(unsaved.run, self._backend.capacity)

    def close(self) -> list[Finding]:
        """Stops the unfinished tasks, and keeps their runs. Returns the findings of those that still ended."""
        self._queue.clear()
        for worker in self._workers.values():
            worker.actor.stop.remote()
        findings, deadline = [], time.monotonic() + _CLOSING_SECONDS
        while self._is_busy and time.monotonic() < deadline:
            time.sleep(_TICK_SECONDS)
            findings += self._collect()
        self._workers.clear()  # Ray ends an actor with its last handle
        return findings
