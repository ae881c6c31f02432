"""Where runs are made: an embedded Ray on this machine, or an existing cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline.config import Config
from pipeline.execution.cluster import ray, ray_session
from pipeline.execution.environments import Environments
from pipeline.execution.nodes import Nodes, NodeSandbox, cpus_by_node, most_gpus
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.gpus import devices_for, local_gpus
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import Sandbox
from pipeline.scripts import demands
from store.runs import Capability, Environment, Run


def _run(sandbox: Sandbox | NodeSandbox, job: Job) -> Run:
    return sandbox.run(job, devices_for([int(gpu) for gpu in ray.get_gpu_ids()], local_gpus()))


# Left alone, Ray would start a new worker for each GPU task. It is the sandbox's child that holds the device.
_RUN = ray.remote(max_calls=0, max_retries=3)(_run)


class Workers:
    """Starts Ray and the sandbox only when they are first needed, so that a sweep with nothing to do is quick."""

    def __init__(self, config: Config, address: str | None, hidden: Sequence[Path], stack: ExitStack) -> None:
        self._config, self._address, self._hidden, self._stack = config, address, hidden, stack
        self._started = False
        self._nodes: Nodes | None = None
        self._sandbox: Sandbox | NodeSandbox | None = None
        self._last_offered: dict[int, float] = {}  # when a node with this many GPUs was last seen alive
        self.ladder: Sequence[Environment] = ()
        self.gpus = 0  # the most that one script can have

    def start_ray(self) -> None:
        if not self._started:
            self._stack.enter_context(ray_session(self._config.sweep.cpus, self._address))
            self._started = True

    def choose(self, releases: Sequence[str], say: Callable[[str], None]) -> None:
        """Finds or builds the ladder."""
        if self._address:
            self.start_ray()
            self._nodes = Nodes(self._config, releases)
            self._stack.callback(self._nodes.close)
            self._sandbox = self._nodes.sandbox()
            self.ladder, present = self._sandbox.ladder, most_gpus()
        else:
            self.ladder, present = Environments(self._config, say).for_sweep(releases), len(local_gpus())
        usable = present if Capability.CUDA in self.ladder[-1].capabilities else 0
        self.gpus = max(usable, self._config.sweep.gpus if self._address else 0)

    @property
    def sandbox(self) -> Sandbox | NodeSandbox:
        if not self._sandbox:
            self._sandbox = self._stack.enter_context(working_sandbox(self._config, self._hidden))
        self.start_ray()
        return self._sandbox

    @property
    def cpus(self) -> int:
        self.start_ray()
        return max(1, int(ray.cluster_resources().get("CPU", 0)), self._config.sweep.cpus)

    def nodes(self) -> dict[str, int]:
        """The cores of each node that can run scripts, by its id."""
        self.start_ray()
        return cpus_by_node()

    def tend(self) -> None:
        """Takes in nodes that have joined, and notes what the cluster has."""
        if self._nodes:
            self._nodes.admit()
            self._last_offered |= dict.fromkeys(range(most_gpus() + 1) if cpus_by_node() else (), time.monotonic())

    def is_stranded(self, job: Job, since: float) -> bool:
        """Whether the cluster has gone too long without any node that could take ``job``."""
        waited = time.monotonic() - max(since, self._last_offered.get(job.gpus, since))
        return bool(self._nodes) and waited > self._config.sweep.node_seconds

    def submit(self, job: Job) -> Any:
        """A reference to the run to come."""
        share = self._config.sweep.gpu_share if job.gpus == 1 and demands.is_small(job.script) else job.gpus
        return _RUN.options(num_cpus=self._cpu_share, num_gpus=share).remote(self.sandbox, job)

    @cached_property
    def _cpu_share(self) -> float:
        """With a machine to ourselves, one run more than it has cores: some wait for a server, and some hang."""
        return 1 if self._address or self._config.sweep.cpus else 1000 * self.cpus // (self.cpus + 1) / 1000


@contextmanager
def open_workers(config: Config, address: str | None = None, hidden: Sequence[Path] = ()) -> Iterator[Workers]:
    with ExitStack() as stack:
        yield Workers(config, address, hidden, stack)
