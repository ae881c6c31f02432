"""A running Ray, as the driver uses it: an embedded one on this machine, or an existing cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, TypeVar

from pipeline.config import Config
from pipeline.execution.capacity import current_capacity
from pipeline.execution.cluster import at_node, ray, ray_session
from pipeline.execution.gpu_watch import GpuWatch
from pipeline.execution.nodes import Nodes

Item = TypeVar("Item")
Result = TypeVar("Result")

_LEAST_UNDER_WAY = 10  # so that the cores stay busy while the driver reads or saves


def _call(function: Callable[..., Result], *arguments: object) -> Result:
    return function(*arguments)


_CALL: Any = ray.remote(_call)


class RayBackend:
    """It starts or joins Ray, until ``stack`` closes."""

    def __init__(self, config: Config, address: str | None, stack: ExitStack) -> None:
        stack.enter_context(ray_session(config.sweep.cpus, address))
        self._config, self._stack = config, stack
        self.gpu_watch = GpuWatch(config.sweep.gpu_faults)
        stack.callback(self.gpu_watch.close)
        self.capacity = current_capacity()
        self.nodes: Nodes | None = None  # of an existing cluster

    def set_up_nodes(self, releases: Sequence[str]) -> Nodes:
        self.nodes = Nodes(self._config, releases)
        self._stack.callback(self.nodes.close)
        return self.nodes

    def refresh(self) -> None:
        """Reads `capacity` again, and sets up the nodes that have joined."""
        self.capacity = current_capacity(self.gpu_watch.counts)
        self.gpu_watch.refresh()
        if self.nodes:
            self.nodes.admit()

    @property
    def cpus(self) -> int:
        return max(1, self.capacity.cpus, self._config.sweep.cpus)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """``function`` of each item, in parallel and in order. Only a few items are in memory at once."""
        most = max(_LEAST_UNDER_WAY, 2 * self.cpus)
        under_way: deque[Any] = deque()
        for item in items:
            under_way.append(_CALL.remote(function, item))
            if len(under_way) > most:
                yield ray.get(under_way.popleft())
        while under_way:
            yield ray.get(under_way.popleft())

    def send_request(self, request: Callable[[], Result]) -> "Future[Result]":
        """A task that only waits for a server, and so reserves no CPU. It is not retried, since it may be charged for.

        It runs on the driver's node, where `localhost` means what the user meant and no key crosses the network.
        """
        task = _CALL.options(num_cpus=0, max_retries=0, scheduling_strategy=at_node())
        future: Future[Result] = task.remote(request).future()
        return future
