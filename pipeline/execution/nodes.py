"""The nodes of a Ray cluster. They share no files, so each keeps a sandbox and environments of its own."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pipeline.config import Config
from pipeline.environments.allowance import Allowance
from pipeline.environments.requests import ReleaseRequest
from pipeline.errors import SandboxError, UserError
from pipeline.execution.capacity import Node, current_capacity
from pipeline.execution.cluster import at_node, ray
from pipeline.execution.environments import Environments, keeping
from pipeline.execution.layers import Layers
from pipeline.execution.specs import GPU_MARK
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.gpus import Gpu, local_gpus, visible_gpus
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import Sandbox
from store.issues import digest
from store.runs import Environment, Run

Result = TypeVar("Result")

_ADMISSION_SECONDS = 120  # the driver looks for new nodes every few seconds


@dataclass(frozen=True)
class _Setup:
    sandbox: Sandbox
    ladder: tuple[Environment, ...]


def on_node(wanted: Environment, drivers: Environment, own: Environment) -> Environment:
    """What ``wanted`` is on a node that has ``own``, layers included, where the driver has the build ``drivers``.

    ``wanted`` is the driver's build, perhaps with more: layers, a GPU, or folders to show. Its id stays only if the
    node has the same, so that no run is ever remembered for an environment that did not make it.
    """
    if wanted.base_id == drivers.base_id:
        identity = own.id + GPU_MARK * wanted.id.endswith(GPU_MARK)
    else:
        identity = wanted.id if own.id == drivers.id else digest(own.id, wanted.id)
    more = tuple(folder for folder in wanted.folders if folder not in drivers.folders)
    return replace(own, id=identity, folders=own.folders + more)


class _NodeActor:
    """One actor for each node. The driver owns it, so that warm servers outlive any task and never the sweep."""

    def __init__(self, config: Config, releases: Sequence[str], is_first: bool) -> None:
        self._config, self._releases, self._is_first = config, releases, is_first
        self._stack = ExitStack()
        self._setup: _Setup | None = None

    def setup(self) -> _Setup:
        if not self._setup:
            environments = Environments(self._config)
            if local_gpus() and self._config.environments.build_missing:
                environments.add(
                    [
                        ReleaseRequest(release, cuda=True)
                        for release in self._releases or self._config.environments.releases
                    ]
                )
            ladder = tuple((environments.for_sweep if self._is_first else environments.ladder)(self._releases))
            self._stack.enter_context(keeping(ladder, self._config))
            self._setup = _Setup(self._stack.enter_context(working_sandbox(self._config)), ladder)
        return self._setup

    def close(self) -> None:
        self._stack.close()


@dataclass(frozen=True)
class NodeSandbox:
    """Stands for the sandbox of whichever node it is used on."""

    sweep: str
    ladder: tuple[Environment, ...]  # as the driver knows them

    config: Config
    allowance: Allowance  # the driver's: a node fetches nothing by an allowance of its own

    def __call__(self, jobs: list[Job], /) -> list[Run]:
        return [self.run(job, visible_gpus()[: job.gpus])[0] for job in jobs]

    def run(self, job: Job, gpus: Sequence[Gpu] = ()) -> tuple[Run, Environment]:
        """Makes the run in this node's build of the release, and returns that environment with it."""
        setup, release = self._setup(), job.environment.release
        packages = self.allowance.for_modules([module for module, _ in job.environment.packages])
        own = self._layers(setup).over(_of_release(setup.ladder, release), packages)
        environment = on_node(job.environment, _of_release(self.ladder, release), own)
        run = setup.sandbox.run(replace(job, environment=environment), gpus)
        return replace(run, node=ray.get_runtime_context().get_node_id()[:8]), environment

    def ladder_with(self, packages: Mapping[str, str]) -> list[Environment]:
        """This node's ladder, with layers for ``packages``."""
        setup = self._setup()
        return self._layers(setup).over_each(setup.ladder, packages)

    def _layers(self, setup: _Setup) -> Layers:
        return Layers(self.config, lambda: nullcontext(setup.sandbox))

    def _setup(self) -> _Setup:
        name = f"{self.sweep}-{ray.get_runtime_context().get_node_id()}"
        deadline = time.monotonic() + _ADMISSION_SECONDS
        while time.monotonic() < deadline:
            try:
                actor: Any = ray.get_actor(name)
                setup: _Setup = ray.get(actor.setup.remote())
            except (ValueError, ray.exceptions.RayActorError):
                time.sleep(0.2)
            except UserError as error:
                raise SandboxError(f"a node cannot run scripts: {getattr(error, 'cause', error)}") from error
            else:
                return setup
        raise SandboxError("a node that joined the cluster was never set up")


def _of_release(ladder: Sequence[Environment], release: str) -> Environment:
    for environment in ladder:
        if environment.release == release:
            return environment
    raise SandboxError(f"a node has no torch {release}")


_LADDER_WITH: Any = ray.remote(num_cpus=1)(NodeSandbox.ladder_with)


class Nodes:
    def __init__(self, config: Config, releases: Sequence[str]) -> None:
        self._config, self._releases = config, releases
        self._sweep = f"torchscrub-{uuid.uuid4().hex}"
        self._actors: dict[str, Any] = {}
        self._first = ""

    def admit(self) -> None:
        """Starts an actor on each node that can run scripts and has none yet."""
        for node in current_capacity().nodes:
            self._actor(node.id)

    def _actor(self, node: str) -> Any:
        if node not in self._actors:
            here = at_node(node)
            options = {"name": f"{self._sweep}-{node}", "num_cpus": 0, "max_restarts": -1, "scheduling_strategy": here}
            is_first = not self._actors  # the first node settles what the ladder is
            self._actors[node] = (
                ray.remote(_NodeActor).options(**options).remote(self._config, self._releases, is_first)
            )
        return self._actors[node]

    def sandbox(self, allowance: Allowance) -> NodeSandbox:
        """Waits for one node, with a GPU if there is any, whose environments then stand for all."""
        seconds = self._config.sweep.node_seconds
        # A task that waits makes an autoscaler start a node.
        if not current_capacity().nodes and not ray.wait([ray.remote(lambda: None).remote()], timeout=seconds)[0]:
            raise UserError(f"The Ray cluster offered no node with a CPU within {seconds:g} seconds.")
        first = max(current_capacity().nodes, key=lambda node: node.gpus)
        try:
            setup: _Setup = ray.get(self._actor(first.id).setup.remote())
        except UserError as error:
            raise UserError(f"On {first.host}: {getattr(error, 'cause', error)}") from error
        # "2.6", "latest" and "all that are installed" must mean the same on every node.
        self._releases = [environment.release for environment in setup.ladder]
        self.admit()
        self._first = first.id
        return NodeSandbox(self._sweep, setup.ladder, self._config, allowance)

    def ladder_with(self, sandbox: NodeSandbox, packages: Mapping[str, str]) -> list[Environment]:
        """The first node builds the layers, or another if it has gone. The others build theirs as runs need them."""
        there = at_node(self._first, soft=True)
        building = _LADDER_WITH.options(scheduling_strategy=there).remote(sandbox, packages)
        while not ray.wait([building], timeout=self._config.sweep.node_seconds)[0]:
            if not current_capacity().nodes:
                raise SandboxError("the cluster has no node left with a CPU")
        try:
            ladder: list[Environment] = ray.get(building)
        except ray.exceptions.RayError as error:
            raise SandboxError(str(getattr(error, "cause", error))) from error
        by_release = {environment.release: environment for environment in ladder}
        return [_with_layers_of(by_release[drivers.release], drivers) for drivers in sandbox.ladder]

    def close(self) -> None:
        closing = [actor.close.remote() for actor in self._actors.values()]
        ray.wait(closing, num_returns=len(closing), timeout=10)
        self._actors.clear()


def _with_layers_of(layered: Environment, drivers: Environment) -> Environment:
    identity = drivers.base_id + layered.id.removeprefix(layered.base_id)
    return replace(drivers, id=identity, name=layered.name, packages=layered.packages)


def on_each_node(
    function: Callable[[Config], Result], config: Config, seconds: float
) -> Iterator[tuple[Node, Result | str]]:
    """What ``function`` gives on each node that can run scripts, or why it gave nothing."""
    task: Any = ray.remote(function)
    asked = {
        node: task.options(num_cpus=0, max_retries=0, scheduling_strategy=at_node(node.id)).remote(config)
        for node in current_capacity().nodes
    }
    deadline = time.monotonic() + seconds
    for node, answer in asked.items():
        try:
            yield node, ray.get(answer, timeout=max(0.1, deadline - time.monotonic()))
        except ray.exceptions.RayError as error:
            yield node, str(error).strip().splitlines()[-1]
