"""The runs of one investigation: on which release, in which mode, and never the same one twice."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from packaging.version import Version

from pipeline.environments.versions import series
from pipeline.execution import specs
from pipeline.sandbox.faults import refused
from pipeline.sandbox.jobs import Job, Runner
from store.runs import Environment, Fault, Limit, Run, RunKey

# A multiple of a script's slowest ending, and time for a cold import of torch.
_PATIENCE_FACTOR, _PATIENCE_SECONDS = 5, 10


class IssueRuns:
    """``ladder`` is oldest first, ``around`` is the release of the report, and ``gpus`` what one script can have.

    Once its runs have taken ``budget`` seconds, it refuses all that are new.
    """

    def __init__(
        self, ladder: Sequence[Environment], runner: Runner, around: str | None, gpus: int = 0, budget: float = math.inf
    ) -> None:
        self.environments = {environment.release: environment for environment in ladder}
        self.releases = tuple(self.environments)
        self.current = self.releases[-1]
        self.expects_hang = False  # then only the full time limit tells the bug
        self._runner, self._around, self._gpus = runner, around, gpus
        self._budget = budget
        self._made: dict[RunKey, Run] = {}
        self._gpus_needed: dict[str, int] = {}  # by script, where a run has shown that its text asks for too few

    @cached_property
    def outward(self) -> list[str]:
        """Every release, the one nearest the report first. With no word on that, the newest is first."""
        if not self._around:
            return list(reversed(self.releases))
        wanted = series(self._around)
        first = next((release for release in self.releases if series(release) >= wanted), self.current)
        # A nightly lies between two releases, and so does a release that the ladder skips.
        is_between = Version(self._around).is_prerelease or series(first) > wanted
        centre = self.releases.index(first) + (-0.6 if is_between and series(first) >= wanted else 0.1)
        return sorted(self.releases, key=lambda release: abs(self.releases.index(release) - centre))

    @property
    def near(self) -> list[str]:
        """The two releases around the report, if it says when it was made."""
        return self.outward[:2] if self._around else []

    @property
    def reported(self) -> str | None:
        """The release of the reporter's own series, if they used one and not a nightly."""
        if not self._around or Version(self._around).is_prerelease:
            return None
        return next((release for release in self.releases if series(release) == series(self._around)), None)

    def predates_report(self, release: str) -> bool:
        return self._around is not None and series(release) < series(self._around)

    def without_gpus(self) -> "IssueRuns":
        """The same ladder on the CPU, with a budget of its own."""
        return IssueRuns(list(self.environments.values()), self._runner, self._around, 0, self._budget)

    def gpus_for(self, script: str) -> int:
        return specs.gpus_for(script, self._gpus)

    def job(self, script: str, release: str, attempt: int = 0, cold: bool = False) -> Job:
        """An observed run. Each attempt has a seed of its own."""
        job = specs.job_for(script, self.environments[release], self._gpus, cold=cold, seed=attempt, attempt=attempt)
        job = replace(job, observing=True)
        return job if self.expects_hang else replace(job, patience=self._patience(job.key))

    def _patience(self, key: RunKey) -> float:
        """A shorter time limit for a repeat of a run that ended, and for a script that has hung on another release."""
        runs = [run for run in self._made.values() if run.key.script == key.script]
        ended = [run for run in runs if not run.limit and not run.fault]
        if not any(run.limit == Limit.TIME for run in runs):
            ended = [run for run in ended if (run.key.environment, run.key.mode) == (key.environment, key.mode)]
        return _PATIENCE_SECONDS + _PATIENCE_FACTOR * max((run.seconds for run in ended), default=math.inf)

    def make(self, jobs: Sequence[Job]) -> list[Run]:
        """Runs ``jobs`` in parallel. Once a script of the issue has hung, they run one by one, on a single core."""
        new = list({job.key: job for job in jobs if job.key not in self._made}.values())
        may_hang = self.expects_hang or any(run.limit == Limit.TIME for run in self._made.values())
        for batch in [[job] for job in new] if may_hang else [new]:
            self._make_new([replace(job, gpus=self._gpus_needed.get(job.script, job.gpus)) for job in batch])
        return [self._made[job.key] for job in jobs]

    def _make_new(self, jobs: list[Job]) -> None:
        if sum(run.seconds for run in self._made.values()) > self._budget:
            self._made |= {job.key: refused(job, Fault.OUT_OF_TIME) for job in jobs}
        elif jobs:
            for job, run in zip(jobs, self._runner(jobs), strict=True):
                self._made[job.key] = self._with_enough_gpus(job, run)

    def _with_enough_gpus(self, job: Job, run: Run) -> Run:
        while run.fault == Fault.TOO_FEW and job.gpus < self._gpus:
            job = replace(job, gpus=min(2 * job.gpus, self._gpus))
            self._gpus_needed[job.script] = job.gpus
            [run] = self._runner([job])
        return run

    @property
    def ran_out(self) -> bool:
        return any(run.fault == Fault.OUT_OF_TIME for run in self._made.values())

    def run(self, script: str, release: str, attempt: int = 0, *, observing: bool = True) -> Run:
        return self.make([replace(self.job(script, release, attempt), observing=observing)])[0]

    def now(self, script: str) -> Run:
        return self.run(script, self.current)

    def was_run(self, script: str, release: str) -> bool:
        return self.job(script, release).key in self._made
