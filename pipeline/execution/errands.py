"""Ray tasks that only wait for a server, such as a model's."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from pipeline.execution.cluster import at_node, ray

Result = TypeVar("Result")


def _call(function: Callable[[], Result]) -> Result:
    return function()


# They take no core from the runs. One that is lost is not made again, since the server may have charged for it.
_ERRAND: Any = ray.remote(num_cpus=0, max_retries=0)(_call)


def start_errand(function: Callable[[], Result]) -> "Future[Result]":
    """Runs it on the driver's own node: there `localhost` means what the user meant, and no key crosses the network.

    Ray must have been started.
    """
    if not ray.is_initialized():  # or Ray would start itself, with none of our precautions
        raise RuntimeError("Ray is not running.")
    future: Future[Result] = _ERRAND.options(scheduling_strategy=at_node()).remote(function).future()
    return future
