"""The runs of one investigation: which release, which mode, and never the same one twice."""

import math
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from pipeline.environments.versions import series
from pipeline.sandbox.jobs import Job, Runner
from pipeline.scripts import demands
from store.runs import Environment, Limit, Mode, Run, RunKey

# A multiple of a script's slowest ending, and time for a cold import of torch.
_PATIENCE_FACTOR, _PATIENCE_SECONDS = 5, 10


class Lab:
    """Releases are named by their place on the ladder, oldest first. ``around`` is the release of the report."""

    def __init__(self, ladder: Sequence[Environment], runner: Runner, around: str | None, gpus: int = 0) -> None:
        self.ladder = ladder
        self.current = len(ladder) - 1
        self._runner, self._around, self._gpus = runner, around, gpus
        self.expects_hang = False  # then only the full time limit tells the bug
        self._made: dict[RunKey, Run] = {}

    def release(self, place: int) -> str:
        return self.ladder[place].release

    @property
    def outward(self) -> list[int]:
        """Every place, the one nearest the report first. With no word on that, the newest is first."""
        if not self._around:
            return list(range(self.current, -1, -1))
        wanted = series(self._around)
        start = next((place for place in range(self.current) if series(self.release(place)) >= wanted), self.current)
        # A nightly lies between two releases, and so does a release that the ladder skips.
        between = Version(self._around).is_prerelease or series(self.release(start)) > wanted
        centre = start - 0.6 if between else start + 0.1
        return sorted(range(len(self.ladder)), key=lambda place: abs(place - centre))

    @property
    def near(self) -> list[int]:
        """The two releases around the report, if it says when it was made."""
        return self.outward[:2] if self._around else []

    def gpus_for(self, script: str) -> int:
        """How many GPUs its runs get: all that it asks for, or none."""
        wanted = demands.gpus_wanted(script) if self._gpus and demands.accelerator(script) == "CUDA" else 0
        return wanted if wanted <= self._gpus else 0

    def job(self, script: str, place: int, attempt: int = 0, *, cold: bool = False, seed: int | None = None) -> Job:
        gpus = self.gpus_for(script)
        mode = Mode.COLD if cold or gpus or demands.needs_cold(script) else Mode.WARM
        environment = self.ladder[place]
        if gpus:  # so that no run without a GPU is taken for this one
            environment = replace(environment, id=f"{environment.id}+gpu")
        job = Job(script, environment, mode, attempt if seed is None else seed, attempt, gpus, reuses_kernels=True)
        return job if self.expects_hang else replace(job, patience=self._patience(job.key))

    def _patience(self, key: RunKey) -> float:
        """A shorter time limit for a repeat of a run that ended, and for a script that has hung on another release."""
        runs = [run for run in self._made.values() if run.key.script == key.script]
        ended = [run for run in runs if not run.limit]
        if not any(run.limit == Limit.TIME for run in runs):
            ended = [run for run in ended if (run.key.environment, run.key.mode) == (key.environment, key.mode)]
        return _PATIENCE_SECONDS + _PATIENCE_FACTOR * max((run.seconds for run in ended), default=math.inf)

    def make(self, jobs: Sequence[Job]) -> list[Run]:
        """Runs ``jobs`` side by side."""
        new = list({job.key: job for job in jobs if job.key not in self._made}.values())
        self._made |= {job.key: run for job, run in zip(new, self._runner(new) if new else (), strict=True)}
        return [self._made[job.key] for job in jobs]

    def run(self, script: str, place: int, attempt: int = 0) -> Run:
        return self.make([self.job(script, place, attempt)])[0]

    def now(self, script: str) -> Run:
        return self.run(script, self.current)
