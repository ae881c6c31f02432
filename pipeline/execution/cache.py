"""The run cache: a job is run only if the store has no run that answers it."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.config.sweeping import SandboxConfig
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.recording import blames_our_fork
from pipeline.sandbox.sandbox import limit_value
from store.runs import Environment, Run, RunKey


class NewRun(NamedTuple):
    job: Job
    run: Run
    environment: Environment  # the one that made it: on a cluster, the node's own


class UnsavedRun(NamedTuple):
    script: str
    run: Run
    environment: Environment | None  # None if it is on the ladder, and so in the store already


@dataclass
class RunCache:
    """Reads stored runs, and holds new ones until the driver saves them. Any thread may use it."""

    limits: SandboxConfig
    stored_scripts: set[str]  # their digests, so that most new scripts need no query
    runs_of_script: Callable[[str], list[Run]]
    unsaved: deque[UnsavedRun] = field(default_factory=deque)

    def take_unsaved(self) -> list[UnsavedRun]:
        return [self.unsaved.popleft() for _ in range(len(self.unsaved))]


class CachedRunner:
    """The `Runner` of one issue or script. It passes to ``make`` the jobs that the cache cannot answer."""

    def __init__(self, cache: RunCache, make: Callable[[Sequence[Job]], Iterable[NewRun]]) -> None:
        self._cache, self._make = cache, make
        self._known: dict[RunKey, Run] = {}
        self._looked_up: set[str] = set()
        self.used: dict[str, Run] = {}  # the runs that it has returned, by id

    def __call__(self, jobs: list[Job], /) -> list[Run]:
        missing = {job.key: job for job in jobs if not self.has(job)}
        for job, run, environment in self._make(list(missing.values())) if missing else ():
            self._known[job.key] = run
            is_off_ladder = environment.packages or environment.id != job.environment.id
            self._cache.unsaved.append(UnsavedRun(job.script, run, environment if is_off_ladder else None))
        runs = [self._known[job.key] for job in jobs]
        self.used |= {run.id: run for run in runs}
        return runs

    def has(self, job: Job) -> bool:
        """Whether it can answer without a new run. One that met a fault, or a lower limit than today's, cannot."""
        self._look_up(job)
        run = self._known.get(job.key)
        if not run or run.fault:
            return False
        return not run.limit or (run.limit_value or 0) >= limit_value(run.limit, job, self._cache.limits)

    def _look_up(self, job: Job) -> None:
        if job.key.script in self._cache.stored_scripts and job.key.script not in self._looked_up:
            # Of several runs with one key, the last is one that ended by itself, or else met the highest limit.
            runs = sorted(self._cache.runs_of_script(job.script), key=lambda run: run.limit_value or float("inf"))
            self._known |= {run.key: run for run in runs if not run.fault and not blames_our_fork(run)}
        self._looked_up.add(job.key.script)
