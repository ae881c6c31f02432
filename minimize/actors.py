"""A pool of Ray actors, as an `Executor`."""

import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, ParamSpec, TypeVar

import ray
from ray.exceptions import RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_RESTARTS = 3  # tasks only make runs, so repeating one is harmless


class _Worker:
    def call(self, task: Callable[[], object]) -> object:
        return task()


class _Pool(Executor):
    """A thread waits for each actor, so that work is handed out while the caller is busy with something else."""

    def __init__(self, actors: list[Any], stopping: threading.Event) -> None:
        self._stopping = stopping
        self._threads = ThreadPoolExecutor(len(actors))
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for actor in actors:
            self._idle.put(actor)

    def submit(
        self, fn: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Future[_Result]:
        return self._threads.submit(self._call, partial(fn, *args, **kwargs))

    def _call(self, task: Callable[[], _Result]) -> _Result:
        if self._stopping.is_set():
            raise CancelledError
        actor = self._idle.get()
        try:
            result: _Result = ray.get(actor.call.remote(task))
        except RayTaskError as error:
            raise error.cause from error
        finally:
            self._idle.put(actor)
        return result

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._threads.shutdown(wait, cancel_futures=cancel_futures)


@contextmanager
def actor_pool(
    count: int, stopping: threading.Event | None = None, gpus: float = 0, patience: float | None = None
) -> Iterator[Executor]:
    """``count`` actors on this node of a running Ray. Work is cancelled once ``stopping`` is set.

    They reserve no CPU. An actor keeps what it reserves, and so would starve tasks, or wait for them forever.
    Each holds ``gpus``, and those have to come free within ``patience`` seconds.
    """
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    kind: Any = ray.remote(_Worker)
    options = kind.options(
        num_cpus=0, num_gpus=gpus, scheduling_strategy=here, max_restarts=_RESTARTS, max_task_retries=_RESTARTS
    )
    actors = [options.remote() for _ in range(count)]
    pool = _Pool(actors, stopping or threading.Event())
    try:
        if gpus and ray.wait([actor.call.remote(int) for actor in actors], num_returns=count, timeout=patience)[1]:
            raise TimeoutError("no GPU came free")
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for actor in actors:
            ray.kill(actor)
        pool.shutdown()
