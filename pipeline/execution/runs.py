"""Makes runs as Ray tasks, unless the store already has them."""

import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from pipeline.config import Config
from pipeline.errors import SandboxError
from pipeline.execution.cluster import ray
from pipeline.execution.workers import Workers
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import limit_value
from store.runs import Environment, Run, RunKey
from store.store import Store

_POLL_SECONDS = 0.5  # how soon a waiting thread notices that the sweep is stopping


class StoppedError(Exception):
    """The sweep is ending, by its budget or by Ctrl-C."""


class RunLog:
    """The runs of one sweep. Any thread may add to it, and only the driver's main thread writes it out."""

    def __init__(self, store: Store, workers: Workers, config: Config) -> None:
        self.store, self.workers, self.config = store, workers, config
        self.stopping = threading.Event()
        self.known_scripts = store.runs.script_digests()  # spares most scripts a look into the store
        self.unsaved: deque[tuple[str, Run]] = deque()
        self.unsaved_environments: deque[Environment] = deque()  # those that are not on the ladder
        self.made: set[str] = set()  # the ids; two issues may ask for one run at the same time

    def save(self, sweep: int | None) -> None:
        batch = [self.unsaved.popleft() for _ in range(len(self.unsaved))]
        environments = {self.unsaved_environments.popleft() for _ in range(len(self.unsaved_environments))}
        if environments:
            self.store.runs.save_environments(list(environments))
        self.store.runs.save(batch, sweep)
        self.known_scripts |= {run.key.script for _, run in batch}
        self.made |= {run.id for _, run in batch}


@dataclass
class IssueRunner:
    """The `Runner` for one issue. It remembers which runs it gave out."""

    log: RunLog
    used: dict[str, float] = field(default_factory=dict)  # the seconds of each run, by id
    _known: dict[RunKey, Run] = field(default_factory=dict)
    _looked_up: set[str] = field(default_factory=set)

    def __call__(self, jobs: list[Job], /) -> list[Run]:
        self.make({job.key: job for job in jobs if not self.has(job)}.values())
        runs = [self._known[job.key] for job in jobs]
        self.used |= {run.id: run.seconds for run in runs}
        return runs

    def make(self, jobs: Iterable[Job]) -> None:
        """Those that the store does not have."""
        waiting = {self._submit(job): job for job in jobs}
        started = time.monotonic()
        while waiting:
            for reference in ray.wait(list(waiting), timeout=_POLL_SECONDS)[0]:
                job = waiting.pop(reference)
                try:
                    run, environment = ray.get(reference)
                except ray.exceptions.RayError as error:
                    raise SandboxError(str(getattr(error, "cause", error))) from error
                self.keep(job, run, environment)
            if waiting and self.log.stopping.is_set():
                raise StoppedError
            if stranded := [job for job in waiting.values() if self.log.workers.is_stranded(job, started)]:
                raise SandboxError(f"the cluster has no node left with {'a GPU' if stranded[0].gpus else 'a CPU'}")

    def keep(self, job: Job, run: Run, environment: Environment) -> None:
        """The run answers this job now. It is stored under its own key, which names the environment that made it."""
        self._known[job.key] = run
        if environment.packages or environment.id != job.environment.id:
            self.log.unsaved_environments.append(environment)
        self.log.unsaved.append((job.script, run))

    def _submit(self, job: Job) -> "ray.ObjectRef[tuple[Run, Environment]]":
        if self.log.stopping.is_set():
            raise StoppedError
        reference: ray.ObjectRef[tuple[Run, Environment]] = self.log.workers.submit(job)
        return reference

    def _look_up(self, job: Job) -> None:
        if job.key.script in self.log.known_scripts and job.key.script not in self._looked_up:
            # Of several runs with one key, the last is one that ended by itself, or else met the highest limit.
            runs = sorted(self.log.store.runs.of_script(job.script), key=lambda run: run.limit_value or float("inf"))
            self._known |= {run.key: run for run in runs}
        self._looked_up.add(job.key.script)

    def has(self, job: Job) -> bool:
        """Whether it can answer without a new run."""
        self._look_up(job)
        run = self._known.get(job.key)
        if not run or not run.limit:
            return bool(run)
        return (run.limit_value or 0) >= limit_value(run.limit, job, self.log.config.sandbox)
