"""Gives an investigation its runs, and has only those made that the store lacks."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pipeline.config import Config
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.recording import blames_our_fork
from pipeline.sandbox.sandbox import limit_value
from store.runs import Environment, Run, RunKey
from store.store import Store

if TYPE_CHECKING:
    from pipeline.execution.dispatch import Dispatcher
    from pipeline.execution.machine import Machine

NewRun = tuple[str, Run, Environment | None]  # with its script, and its environment unless that is on the ladder


@dataclass
class RunBuffer:
    """The runs of one process of a sweep, until they are handed over. Any thread may use it."""

    config: Config
    known_scripts: set[str]  # the digests of those in the store, which spares most scripts a look into it
    stored: Callable[[str], list[Run]]  # of a script
    dispatcher: Callable[[], "Dispatcher"]
    stopping: threading.Event = field(default_factory=threading.Event)
    unsaved: deque[NewRun] = field(default_factory=deque)

    def hand_over(self) -> list[NewRun]:
        return [self.unsaved.popleft() for _ in range(len(self.unsaved))]


class RunLog(RunBuffer):
    """The driver's buffer. Only its main thread writes it out."""

    def __init__(self, store: Store, workers: "Machine", config: Config, sweep: int | None = None) -> None:
        super().__init__(config, store.runs.script_digests(), store.runs.of_script, workers.dispatcher)
        self.store, self.workers, self._sweep = store, workers, sweep
        self.made: set[str] = set()  # the ids; two issues may ask for one run at the same time

    def save(self) -> None:
        batch = self.hand_over()
        if environments := {environment for _, _, environment in batch if environment}:
            self.store.runs.save_environments(list(environments))
        self.store.runs.save([(script, run) for script, run, _ in batch], self._sweep)
        self.known_scripts |= {run.key.script for _, run, _ in batch}
        self.made |= {run.id for _, run, _ in batch}


@dataclass
class IssueRunner:
    """The `Runner` for one issue. It remembers which runs it gave out."""

    log: RunBuffer
    used: dict[str, Run] = field(default_factory=dict)  # by id
    _known: dict[RunKey, Run] = field(default_factory=dict)
    _looked_up: set[str] = field(default_factory=set)

    def __call__(self, jobs: list[Job], /) -> list[Run]:
        if new := {job.key: job for job in jobs if not self.has(job)}:
            self.make(new.values())
        runs = [self._known[job.key] for job in jobs]
        self.used |= {run.id: run for run in runs}
        return runs

    def make(self, jobs: Iterable[Job]) -> None:
        """Those that the store does not have."""
        for made in self.log.dispatcher().make(jobs, self.log.stopping):
            self.keep(*made)

    def keep(self, job: Job, run: Run, environment: Environment) -> None:
        """The run answers this job now. It is stored under its own key, which names the environment that made it."""
        self._known[job.key] = run
        is_off_ladder = environment.packages or environment.id != job.environment.id
        self.log.unsaved.append((job.script, run, environment if is_off_ladder else None))

    def has(self, job: Job) -> bool:
        """Whether it can answer without a new run. A fault of the machine says nothing of the next try."""
        self._look_up(job)
        run = self._known.get(job.key)
        if not run or run.fault:
            return False
        return not run.limit or (run.limit_value or 0) >= limit_value(run.limit, job, self.log.config.sandbox)

    def _look_up(self, job: Job) -> None:
        if job.key.script in self.log.known_scripts and job.key.script not in self._looked_up:
            # Of several runs with one key, the last is one that ended by itself, or else met the highest limit.
            runs = sorted(self.log.stored(job.script), key=lambda run: run.limit_value or float("inf"))
            self._known |= {run.key: run for run in runs if not run.fault and not blames_our_fork(run)}
        self._looked_up.add(job.key.script)
