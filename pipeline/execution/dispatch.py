"""Has runs made as Ray tasks, each with just the CPU and the GPUs that it needs. Any process of a sweep can do that."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pipeline.config import Config
from pipeline.errors import SandboxError, StoppedError
from pipeline.execution.cluster import at_node, ray
from pipeline.execution.nodes import NodeSandbox
from pipeline.execution.offers import Offer
from pipeline.sandbox.faults import refused
from pipeline.sandbox.gpus import machine_gpus, named
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import Sandbox, warmth_of
from pipeline.scripts import demands
from store.runs import Environment, Fault, Run

_POLL_SECONDS = 0.5  # how soon a waiting thread notices that the sweep is stopping
Made = tuple[Job, Run, Environment]  # the environment is the one that made it: on a cluster, the node's own


def _run(sandbox: Sandbox | NodeSandbox, job: Job) -> tuple[Run, Environment, str]:
    gpus = named([str(name) for name in ray.get_gpu_ids()], machine_gpus()) if job.gpus else []
    node = ray.get_runtime_context().get_node_id()
    if isinstance(sandbox, NodeSandbox):
        return *sandbox.run(job, gpus), node
    return sandbox.run(job, gpus), job.environment, node


# Left alone, Ray would start a new worker for each GPU task. It is the sandbox's child that holds the device.
_RUN: Any = ray.remote(max_calls=0, max_retries=3)(_run)


@dataclass(frozen=True)
class _Sent:
    job: Job
    tries: int
    node: str | None  # that it was meant for
    at: float


@dataclass
class Dispatcher:
    sandbox: Sandbox | NodeSandbox
    config: Config
    cpu_share: float
    offer: Offer

    def __post_init__(self) -> None:
        self._last_offered: dict[int, float] = {}  # when a node last had this many GPUs
        self._warm: dict[object, frozenset[str]] = {}  # the nodes that have each kind of server
        self._sent_to = Counter[str]()  # how many of our runs are under way there

    def take_in(self, offer: Offer) -> None:
        self.offer = offer
        self._last_offered |= dict.fromkeys(range(offer.most_gpus + 1) if offer.nodes else (), time.monotonic())

    def make(self, jobs: Iterable[Job], stopping: threading.Event) -> Iterator[Made]:
        """Each as it ends. After a fault that may pass, a job is tried again, and so can come more than once."""
        waiting: dict[Any, _Sent] = {}
        try:
            for job in jobs:
                waiting |= self._send(job, 1, stopping)
            while waiting:
                for reference in ray.wait(list(waiting), timeout=_POLL_SECONDS)[0]:
                    sent = self._forget(reference, waiting)
                    run, environment = self._result(reference, sent.job)
                    yield sent.job, run, environment
                    if run.fault and run.fault.may_pass and sent.tries <= self.config.sweep.gpu_faults:
                        stopping.wait(self.config.sweep.gpu_pause_seconds)
                        waiting |= self._send(sent.job, sent.tries + 1, stopping)
                if waiting and stopping.is_set():
                    raise StoppedError
                for reference, sent in list(waiting.items()):
                    if self.offer.has_set_aside(sent.job.gpus):
                        self._forget(reference, waiting)
                        yield sent.job, refused(sent.job, Fault.SET_ASIDE), sent.job.environment
                    elif self._is_stranded(sent):
                        raise SandboxError(f"the cluster has no node left with {'a GPU' if sent.job.gpus else 'a CPU'}")
        finally:
            for reference in list(waiting):
                self._forget(reference, waiting)

    def _send(self, job: Job, tries: int, stopping: threading.Event) -> dict[Any, _Sent]:
        if stopping.is_set():
            raise StoppedError
        may_share = job.gpus == 1 and tries == 1 and demands.is_small(job.script)
        options: dict[str, Any] = {"num_cpus": self.cpu_share}
        options["num_gpus"] = self.config.sweep.gpu_share if may_share else job.gpus
        if node := self.warm_node(job):
            # If it has no core free, any node will do, and then has that server too.
            options["scheduling_strategy"] = at_node(node, soft=True, spills=True)
            self._sent_to[node] += 1
        return {_RUN.options(**options).remote(self.sandbox, job): _Sent(job, tries, node, time.monotonic())}

    def warm_node(self, job: Job) -> str | None:
        """Of the nodes that have served such a job, the one with the most room."""
        warm = self._warm.get(warmth_of(job), ())
        nodes = [node for node in self.offer.nodes if node.id in warm and self._sent_to[node.id] < node.cpus]
        if not nodes or len(self.offer.nodes) == 1:
            return None
        return min(nodes, key=lambda node: self._sent_to[node.id] / node.cpus).id

    def _forget(self, reference: Any, waiting: dict[Any, _Sent]) -> _Sent:
        sent = waiting.pop(reference)
        if sent.node:
            self._sent_to[sent.node] -= 1
        return sent

    def _result(self, reference: Any, job: Job) -> tuple[Run, Environment]:
        try:
            run, environment, node = ray.get(reference)
        except ray.exceptions.RayError as error:
            raise SandboxError(str(getattr(error, "cause", error))) from error
        if warmth := warmth_of(job):
            self._warm[warmth] = self._warm.get(warmth, frozenset()) | {node}
        return run, environment

    def _is_stranded(self, sent: _Sent) -> bool:
        """Whether the cluster has gone too long without any node that could take it."""
        waited = time.monotonic() - max(sent.at, self._last_offered.get(sent.job.gpus, sent.at))
        return isinstance(self.sandbox, NodeSandbox) and waited > self.config.sweep.node_seconds
