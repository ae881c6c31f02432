"""A worker: a Ray actor that carries out several tasks at once, each about one issue and in a thread of its own."""

import threading
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

from pipeline.config import Config
from pipeline.errors import StoppedError
from pipeline.execution.cache import CachedRunner, RunCache, UnsavedRun
from pipeline.execution.capacity import Capacity
from pipeline.execution.cluster import at_node, ray
from pipeline.execution.ray_runs import RayRunner
from pipeline.sandbox.jobs import Runner
from store.findings import Finding
from store.run_tables import RunTables
from store.runs import Run


@dataclass(frozen=True)
class TaskContext:
    """What a worker gives each task."""

    config: Config
    runner: CachedRunner
    sandbox: Runner  # of the worker's own node, for runs that are not stored
    cpus: int
    stopping: threading.Event  # once it is set, the task raises `StoppedError`


class Task(Protocol):
    """The work on one issue. It is sent to another process, and may be carried out twice."""

    def __call__(self, context: TaskContext) -> Finding: ...

    def failed(self, error: Exception) -> Finding:
        """The finding if it cannot be carried out."""


class TaskResult(NamedTuple):
    finding: Finding | None  # None if it was stopped
    runs: list[UnsavedRun]  # those that `Worker.sync` has not returned


class RemoteRunTables:
    """Reads stored runs from any node, through an actor on the driver's, which alone has the store."""

    def __init__(self, tables: RunTables) -> None:
        reader: Any = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=3)(_Reader)
        self._reader = reader.options(scheduling_strategy=at_node()).remote(tables)

    def script_digests(self) -> set[str]:
        return set(ray.get(self._reader.call.remote("script_digests")))

    def of_script(self, script: str) -> list[Run]:
        return list(ray.get(self._reader.call.remote("of_script", script)))


class _Reader:
    def __init__(self, tables: RunTables) -> None:
        self._tables = tables

    def call(self, method: str, *arguments: object) -> object:
        return getattr(self._tables, method)(*arguments)


class Worker:
    def __init__(self, ray_runner: RayRunner, tables: RunTables | RemoteRunTables) -> None:
        self._ray_runner, self._tables = ray_runner, tables
        self._stored_scripts = tables.script_digests()
        self._stopping = threading.Event()
        self._caches: dict[int, RunCache] = {}  # of the tasks under way, by thread
        self._lock = threading.Lock()

    def carry_out(self, task: Task, cpus: int) -> TaskResult:
        config, sandbox = self._ray_runner.config, self._ray_runner.sandbox
        cache = RunCache(config.sandbox, self._stored_scripts, self._tables.of_script)
        runner = CachedRunner(cache, partial(self._ray_runner.make, stopping=self._stopping))
        with self._lock:
            self._caches[threading.get_ident()] = cache
        try:
            finding = task(TaskContext(config, runner, sandbox, cpus, self._stopping))
        except StoppedError:
            finding = None
        finally:
            with self._lock:
                del self._caches[threading.get_ident()]
        self._stored_scripts |= {run.key.script for run in runner.used.values()}
        return TaskResult(finding, cache.take_unsaved())

    def sync(self, capacity: Capacity) -> list[UnsavedRun]:
        """Learns what the cluster has now, and returns the new runs of unfinished tasks, so that a kill loses few."""
        self._ray_runner.capacity = capacity
        with self._lock:
            return [run for cache in self._caches.values() for run in cache.take_unsaved()]

    def stop(self) -> None:
        self._stopping.set()
