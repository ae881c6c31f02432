"""Where a sweep's runs are made: an embedded Ray on this machine, or an existing cluster."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pipeline.config import Config
from pipeline.execution.cluster import ray, ray_session
from pipeline.execution.dispatch import Dispatcher
from pipeline.execution.gpu_watch import GpuWatch
from pipeline.execution.machine import Machine
from pipeline.execution.nodes import Nodes, NodeSandbox
from pipeline.execution.offers import Offer, current_offer
from store.runs import Environment

Item = TypeVar("Item")
Result = TypeVar("Result")

_LEAST_UNDER_WAY = 10  # so that the workers go on while the driver reads or saves
_TEND_SECONDS = 0.5


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)


_CALL: Any = ray.remote(num_cpus=1)(_call)


class Workers(Machine):
    """It starts Ray only when that is first needed."""

    def __init__(self, config: Config, address: str | None, hidden: Sequence[Path], stack: ExitStack) -> None:
        super().__init__(config, hidden, stack)
        self._address, self.is_cluster = address, bool(address)
        self._started = False
        self._cluster: tuple[Nodes, NodeSandbox] | None = None
        self._dispatcher: Dispatcher | None = None
        self._offer, self._offered_at = Offer(), -math.inf
        self.gpu_watch = GpuWatch(config.sweep.gpu_faults)

    def _start_ray(self) -> None:
        if not self._started:
            self._stack.enter_context(ray_session(self._config.sweep.cpus, self._address))
            self._stack.callback(self.gpu_watch.close)
            self._started = True

    def _find_ladder(self, releases: Sequence[str], early: bool) -> Sequence[Environment]:
        if not self._address:
            return super()._find_ladder(releases, early)
        self._start_ray()
        nodes = Nodes(self._config, releases)
        self._stack.callback(nodes.close)
        self._cluster = nodes, nodes.sandbox(self._allowance)
        self._gpus_present = self.offer.most_gpus
        return self._cluster[1].ladder

    def use(self, ladder: Sequence[Environment]) -> None:
        super().use(ladder)
        self.gpus = max(self.gpus, self._config.sweep.gpus if self._address else 0)

    def _build_ladder(self, packages: Mapping[str, str]) -> Sequence[Environment]:
        if not self._cluster:
            return super()._build_ladder(packages)
        nodes, sandbox = self._cluster
        in_use = {environment.release for environment in self.ladder}
        return [environment for environment in nodes.ladder_with(sandbox, packages) if environment.release in in_use]

    def dispatcher(self) -> Dispatcher:
        """With a machine to ourselves, one run more than it has cores: some wait for a server, and some hang."""
        if not self._dispatcher:
            sandbox = self._cluster[1] if self._cluster else self.local_sandbox()
            share = 1 if self._address or self._config.sweep.cpus else 1000 * self.cpus // (self.cpus + 1) / 1000
            self._dispatcher = Dispatcher(sandbox, self._config, share, self.offer)
        return self._dispatcher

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
        if self._cluster:
            self._cluster[0].admit()


@contextmanager
def open_workers(config: Config, address: str | None = None, hidden: Sequence[Path] = ()) -> Iterator[Workers]:
    with ExitStack() as stack:
        yield Workers(config, address, hidden, stack)
