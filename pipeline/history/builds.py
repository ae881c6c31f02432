"""Runs a bisection's script on a build that is no release. Each run is cold, since most builds are needed only once."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pipeline.config import Config
from pipeline.environments.versions import name_of_build
from pipeline.environments.wheels import Wheel, Wheels
from pipeline.errors import StoppedError
from pipeline.execution.executor import Executor
from pipeline.history.bisections import Bisection, with_layers_of
from pipeline.sandbox.gpus import local_gpus
from pipeline.sandbox.jobs import Job
from pipeline.scripts.imports import needed_modules
from store.issues import digest
from store.runs import Capability, Environment, Run

_WORTH_BYTECODE = 8  # runs. Compiling all of torch takes about as long as so many imports lose without it
_OWN_COMMIT = re.compile(r"^git_version = ['\"]([0-9a-f]{40})", re.MULTILINE)


@dataclass(frozen=True)
class Builds:
    executor: Executor
    deadline: float  # after which no run starts

    def say(self, message: str) -> None:
        self.executor.say(message)

    @property
    def config(self) -> Config:
        return self.executor.config

    def release(self, name: str, script: str = "") -> Environment:
        """With the allowed packages that ``script`` imports."""
        ladder = self.executor.ladder_with(needed_modules(script))
        return next(environment for environment in ladder if environment.release == name)

    def host(self, bisection: Bisection) -> Environment:
        """The release that lends its Python to wheels. Bisections that share it also share their nightlies."""
        python = self.release(bisection.culprit.after).python_version.split(".")[:2]
        ladder = reversed(self.executor.ladder)
        return next(environment for environment in ladder if environment.python_version.split(".")[:2] == python)

    def _job(self, bisection: Bisection, build: Environment, attempt: int) -> Job:
        layered = self.release(bisection.culprit.after, bisection.proven.script)
        return bisection.proven.job(with_layers_of(layered, build), attempt, cold=True)

    def run(self, bisections: Sequence[Bisection], build: Environment, attempt: int = 0) -> list[Run]:
        self.check_time()
        try:
            return self.executor.runner()([self._job(bisection, build, attempt) for bisection in bisections])
        finally:
            self.executor.save_runs()

    def run_on_wheel(self, bisections: Sequence[Bisection], wheel: Wheel) -> list[Run]:
        """The wheel is fetched only if the store lacks one of the runs."""
        host, runner = self.host(bisections[0]), self.executor.runner()
        planned = self._planned(wheel, host)
        if all(runner.has(self._job(bisection, planned, 0)) for bisection in bisections):
            return self.run(bisections, planned)
        with self.installed(wheel, host, len(bisections)) as build:
            return self.run(bisections, build)

    @contextmanager
    def installed(self, wheel: Wheel, host: Environment, runs: int) -> Iterator[Environment]:
        self.check_time()
        with Wheels(self.config).installed(wheel, host, bytecode=runs >= _WORTH_BYTECODE) as python:
            files = python.parents[1].glob("lib/python3.*/site-packages/torch/version.py")
            found = _OWN_COMMIT.search("".join(file.read_text(errors="replace") for file in files))
            planned = self._planned(wheel, host)
            yield replace(planned, build=f"{wheel.version} ({found[1]})") if found else planned

    def _planned(self, wheel: Wheel, host: Environment) -> Environment:
        """It is not probed, which would cost more than its runs. If it is broken, they show neither bug nor pass."""
        prefix = Wheels(self.config).prefix(wheel, host)
        has_cuda = bool(local_gpus()) and wheel.version.local != "cpu"
        return Environment(
            id=digest(wheel.name, wheel.stamp, host.python_version),
            name=str(wheel.version),
            release=name_of_build(str(wheel.version), made_here=True),
            build=str(wheel.version),
            python=str(prefix / "bin/python"),
            python_version=host.python_version,
            source="wheel",
            folders=(str(prefix), *host.folders),
            capabilities=(Capability.CUDA, Capability.TRITON) if has_cuda else (),
        )

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise StoppedError


def own_commit(run: Run) -> str:
    """The commit that the wheel of this run says it was built from, or ""."""
    return run.build.partition(" (")[2].removesuffix(")")
