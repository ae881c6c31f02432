"""Makes each run as a Ray task, which reserves just the CPU and the GPUs that it needs."""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.config import Config
from pipeline.errors import SandboxError, StoppedError
from pipeline.execution.cache import NewRun
from pipeline.execution.capacity import Capacity
from pipeline.execution.cluster import at_node, ray
from pipeline.execution.nodes import NodeSandbox
from pipeline.sandbox.faults import refused
from pipeline.sandbox.gpus import machine_gpus, named
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import Sandbox
from pipeline.scripts import demands
from store.runs import Environment, Fault, Run

_POLL_SECONDS = 0.5  # how soon a waiting thread notices that the sweep is stopping


def _run(sandbox: Sandbox | NodeSandbox, job: Job) -> tuple[Run, Environment]:
    gpus = named([str(name) for name in ray.get_gpu_ids()], machine_gpus()) if job.gpus else []
    if isinstance(sandbox, NodeSandbox):
        return sandbox.run(job, gpus)
    return sandbox.run(job, gpus), job.environment


# By default Ray starts a new process for each GPU task. That is needless, since the sandbox's child holds the device.
_RUN: Any = ray.remote(max_calls=0, max_retries=3)(_run)


@dataclass
class _Submitted:
    job: Job
    tries: int
    last_feasible: float  # when the cluster last had a node that could run it


@dataclass
class RayRunner:
    """It can be sent to any process of the cluster. Its owner keeps ``capacity`` up to date."""

    sandbox: Sandbox | NodeSandbox
    config: Config
    cpus_per_run: float
    capacity: Capacity

    def make(self, jobs: Sequence[Job], stopping: threading.Event) -> Iterator[NewRun]:
        """Each run as it ends. After a GPU fault that may pass, a job is tried again, and so comes more than once."""
        waiting: dict[Any, _Submitted] = {}
        for job in jobs:
            waiting |= self._submit(job, 1, stopping)
        while waiting:
            for reference in ray.wait(list(waiting), timeout=_POLL_SECONDS)[0]:
                submitted = waiting.pop(reference)
                run, environment = _result(reference)
                yield NewRun(submitted.job, run, environment)
                if run.fault and run.fault.may_pass and submitted.tries <= self.config.sweep.gpu_faults:
                    stopping.wait(self.config.sweep.gpu_pause_seconds)
                    waiting |= self._submit(submitted.job, submitted.tries + 1, stopping)
            if waiting and stopping.is_set():
                raise StoppedError
            for reference, submitted in list(waiting.items()):
                if self.capacity.has_set_aside(submitted.job.gpus):
                    job = waiting.pop(reference).job
                    yield NewRun(job, refused(job, Fault.SET_ASIDE), job.environment)
                else:
                    self._check_feasible(submitted)

    def _submit(self, job: Job, tries: int, stopping: threading.Event) -> dict[Any, _Submitted]:
        if stopping.is_set():
            raise StoppedError
        may_share = job.gpus == 1 and tries == 1 and demands.is_small(job.script)
        task = _RUN.options(
            num_cpus=self.cpus_per_run,
            num_gpus=self.config.sweep.gpu_share if may_share else job.gpus,
            # This node has the warm servers and kernels. If it is full, any other will do.
            scheduling_strategy=at_node(soft=True, spills=True),
        )
        return {task.remote(self.sandbox, job): _Submitted(job, tries, time.monotonic())}

    def _check_feasible(self, submitted: _Submitted) -> None:
        """Ray would wait for ever for a node that never comes."""
        gpus, now = submitted.job.gpus, time.monotonic()
        if self.capacity.nodes and self.capacity.most_gpus >= gpus:
            submitted.last_feasible = now
        elif now - submitted.last_feasible > self.config.sweep.node_seconds:
            raise SandboxError(f"the cluster has no node left with {'a GPU' if gpus else 'a CPU'}")


def _result(reference: Any) -> tuple[Run, Environment]:
    try:
        run, environment = ray.get(reference)
    except ray.exceptions.RayError as error:
        raise SandboxError(str(getattr(error, "cause", error))) from error
    return run, environment
