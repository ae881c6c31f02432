"""Where runs are made: an embedded Ray on this machine, or an existing cluster."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pipeline.config import Config
from pipeline.environments.allowance import Allowance, load_allowance
from pipeline.environments.layer_records import Layer, LayerRecords
from pipeline.environments.packages import name_of
from pipeline.execution.cluster import ray, ray_session
from pipeline.execution.dispatch import Dispatcher
from pipeline.execution.environments import Environments, keeping
from pipeline.execution.gpu_watch import GpuWatch
from pipeline.execution.layers import Layers
from pipeline.execution.nodes import Nodes, NodeSandbox
from pipeline.execution.offers import Offer, current_offer
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.gpus import local_gpus
from pipeline.sandbox.sandbox import Sandbox
from store.issues import digest
from store.runs import Capability, Environment

Item = TypeVar("Item")
Result = TypeVar("Result")

_LEAST_UNDER_WAY = 10  # so that the workers go on while the driver reads or saves
_TEND_SECONDS = 0.5


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)


_CALL: Any = ray.remote(num_cpus=1)(_call)


class Workers:
    """Starts Ray and the sandbox only when they are first needed, so that a sweep with nothing to do is quick."""

    def __init__(self, config: Config, address: str | None, hidden: Sequence[Path], stack: ExitStack) -> None:
        self._config, self._address, self._hidden, self._stack = config, address, hidden, stack
        self.is_cluster = bool(address)
        self._started = False
        self._nodes: Nodes | None = None
        self._sandbox: Sandbox | NodeSandbox | None = None
        self._say: Callable[[str], None] = lambda _: None
        self._opening = threading.Lock()
        self._ladders: dict[tuple[str, ...], Sequence[Environment]] = {}  # by the modules that they add
        self._building: dict[tuple[str, ...], threading.Lock] = {}
        self._offer, self._offered_at = Offer(), -math.inf
        self.gpu_watch = GpuWatch(config.sweep.gpu_faults)
        self._gpus_present = 0
        self.ladder: Sequence[Environment] = ()
        self.gpus = 0  # the most that one script can have

    def _start_ray(self) -> None:
        if not self._started:
            self._stack.enter_context(ray_session(self._config.sweep.cpus, self._address))
            self._stack.callback(self.gpu_watch.close)
            self._started = True

    def choose(self, releases: Sequence[str], say: Callable[[str], None]) -> None:
        """Finds or builds the ladder."""
        self._say = say
        allowance = self._allowance  # read now, so that a mistake in it is the user's and no issue's error
        if self._address:
            self._start_ray()
            self._nodes = Nodes(self._config, releases)
            self._stack.callback(self._nodes.close)
            self._sandbox = self._nodes.sandbox(allowance)
            self._gpus_present = self.offer.most_gpus
            self.use(self._sandbox.ladder)
        else:
            self._gpus_present = len(local_gpus())
            self.use(Environments(self._config, say).for_sweep(releases))
            self._stack.enter_context(keeping(self.ladder, self._config))
        without = [
            environment.release for environment in self.ladder if Capability.CUDA not in environment.capabilities
        ]
        if self._gpus_present and without:
            names = " ".join(without)
            say(f"No script runs on a GPU with {names}. For CUDA builds, run: torchscrub envs add --cuda {names}")

    def use(self, ladder: Sequence[Environment]) -> None:
        """Goes on with this part of the ladder that was chosen. No investigation may be under way."""
        self.ladder, self._ladders = ladder, {}
        self.__dict__.pop("_unsettled", None)
        usable = self._gpus_present if ladder and Capability.CUDA in ladder[-1].capabilities else 0
        self.gpus = max(usable, self._config.sweep.gpus if self._address else 0)

    @cached_property
    def _allowance(self) -> Allowance:
        return load_allowance(self._config.environments)

    def ladder_with(self, modules: Collection[str]) -> Sequence[Environment]:
        """The ladder with the allowed packages behind these top-level import names, on each release that can have them.

        Any thread may ask. The first to ask for a package waits until its layers are built.
        """
        packages = self._allowance.for_modules(modules)
        if not packages:
            return self.ladder
        key = tuple(packages)
        with self._building.setdefault(key, threading.Lock()):
            if key not in self._ladders:
                self._ladders[key] = self._build_ladder(packages)
            return self._ladders[key]

    def has_ladder_with(self, modules: Collection[str]) -> bool:
        """Whether `ladder_with` would answer at once."""
        packages = self._allowance.for_modules(modules)
        return not packages or tuple(packages) in self._ladders

    def _build_ladder(self, packages: Mapping[str, str]) -> Sequence[Environment]:
        if self._nodes and isinstance(self._sandbox, NodeSandbox):
            in_use = {environment.release for environment in self.ladder}
            layered = self._nodes.ladder_with(self._sandbox, packages)
            return [environment for environment in layered if environment.release in in_use]
        layers = Layers(self._config, lambda: nullcontext(self.local_sandbox()), self._say)
        return layers.over_each(self.ladder, packages)

    def allowed_digest(self, modules: Collection[str]) -> str:
        """Changes when the allowance for these modules does, and when a layer of theirs is worth another try."""
        packages = self._allowance.for_modules(modules)
        names = {name_of(requirement) for requirement in packages.values()}
        return digest(packages, [(layer.key, layer.made_at) for layer in self._unsettled if layer.is_for(names)])

    @cached_property
    def _unsettled(self) -> list[Layer]:
        """The layers that earlier sweeps went without, for a reason that may have passed."""
        pythons = {environment.python for environment in self.ladder}
        records = LayerRecords(self._config.environments).all()
        return [layer for layer in records if not layer.lasting and layer.python in pythons]

    def local_sandbox(self) -> Sandbox:
        with self._opening:
            if not isinstance(self._sandbox, Sandbox):
                self._sandbox = self._stack.enter_context(working_sandbox(self._config, self._hidden))
            return self._sandbox

    @cached_property
    def dispatcher(self) -> Dispatcher:
        """With a machine to ourselves, one run more than it has cores: some wait for a server, and some hang."""
        sandbox = self._sandbox or self.local_sandbox()
        share = 1 if self._address or self._config.sweep.cpus else 1000 * self.cpus // (self.cpus + 1) / 1000
        return Dispatcher(sandbox, self._config, share, self.offer)

    @property
    def offer(self) -> Offer:
        """As of the last `tend`."""
        if not self._offer.nodes:
            self._start_ray()
            self.tend()
        return self._offer

    @property
    def cpus(self) -> int:
        return max(1, self.offer.cpus, self._config.sweep.cpus)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """``function`` of each item, side by side and in order. Only a few items are in memory at once."""
        most = max(_LEAST_UNDER_WAY, 2 * self.cpus)
        under_way: deque[Any] = deque()
        for item in items:
            under_way.append(_CALL.remote(function, item))
            if len(under_way) > most:
                yield ray.get(under_way.popleft())
        while under_way:
            yield ray.get(under_way.popleft())

    def tend(self) -> None:
        """Takes in nodes that have joined, and notes what the cluster has. It may be called as often as one likes."""
        if not self._started or time.monotonic() - self._offered_at < _TEND_SECONDS:
            return
        self._offer, self._offered_at = current_offer(self.gpu_watch.counts), time.monotonic()
        self.gpu_watch.tend()
        if self._nodes and self._sandbox:
            self._nodes.admit()


@contextmanager
def open_workers(config: Config, address: str | None = None, hidden: Sequence[Path] = ()) -> Iterator[Workers]:
    with ExitStack() as stack:
        yield Workers(config, address, hidden, stack)
