"""A desk works on some issues at once, each in a thread. It is a Ray actor, or on a laptop part of the driver."""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from pipeline.errors import StoppedError
from pipeline.execution.cluster import ray
from pipeline.execution.dispatch import Dispatcher
from pipeline.execution.offers import Offer
from pipeline.execution.runs import NewRun, RunBuffer
from store.findings import Finding
from store.issues import IssueKey
from store.runs import Run
from store.store import Store

_MOST_THREADS = 1024  # the driver hands out far fewer


@dataclass(frozen=True)
class Seat:
    """Where a desk is, and how much it takes on."""

    node: str | None  # Ray's id, or None for the driver
    number: int  # among those of its node
    issues: int
    cpus: int
    takes_gpu_work: bool = False  # and no other


class Work(Protocol):
    """What is to be done about one issue. It can be sent to another machine."""

    @property
    def key(self) -> IssueKey: ...

    @property
    def holds_gpus(self) -> bool: ...

    def __call__(self, runs: RunBuffer, seat: Seat) -> Finding: ...

    def given_up(self, error: Exception) -> Finding:
        """For work whose desk keeps dying."""


@dataclass(frozen=True)
class News:
    offer: Offer
    seat: Seat
    work: Mapping[IssueKey, Work]
    known_scripts: frozenset[str] = frozenset()  # more of them
    is_last: bool = False  # unfinished work is dropped


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    runs: list[NewRun]


class Desk:
    def __init__(self, runs: RunBuffer) -> None:
        self._runs = runs
        self._threads = ThreadPoolExecutor(_MOST_THREADS)
        self._under_way: list[Future[Finding]] = []

    def exchange(self, news: News) -> Report:
        """Takes new work, and gives what has been done since the last call. It waits only if that is the last."""
        self._runs.dispatcher().take_in(news.offer)
        self._runs.known_scripts |= news.known_scripts
        self._under_way += [self._threads.submit(work, self._runs, news.seat) for work in news.work.values()]
        if news.is_last:
            self._runs.stopping.set()
            self._threads.shutdown()
        done = [future for future in self._under_way if future.done()]
        self._under_way = [future for future in self._under_way if future not in done]
        findings = [future.result() for future in done if not isinstance(future.exception(), StoppedError)]
        return Report(findings, self._runs.hand_over())  # in this order, so that no finding comes before its runs


class _RemoteDesk(Desk):
    def __init__(self, dispatcher: Dispatcher, known_scripts: set[str], reader: Any) -> None:
        def stored(script: str) -> list[Run]:
            runs: list[Run] = ray.get(reader.of_script.remote(script))
            return runs

        super().__init__(RunBuffer(dispatcher.config, known_scripts, stored, lambda: dispatcher))


class _Reader:
    """On the driver's machine, which alone has the store."""

    def __init__(self, folder: Path) -> None:
        self._store = Store(folder)

    def of_script(self, script: str) -> list[Run]:
        return self._store.runs.of_script(script)


# They reserve no CPU, or the runs for which they wait could never start.
REMOTE_DESK: Any = ray.remote(num_cpus=0)(_RemoteDesk)
READER: Any = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=3)(_Reader)
