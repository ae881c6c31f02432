"""The driver's side of the desks: it feeds them, collects their results, and follows the nodes as they come and go."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pipeline.errors import SandboxError
from pipeline.execution.cluster import at_node, ray
from pipeline.execution.desks import READER, REMOTE_DESK, Desk, News, Report, Seat, Work
from pipeline.execution.runs import RunBuffer, RunLog
from pipeline.execution.workers import Workers
from store.findings import Finding
from store.issues import IssueKey

_MOST_LOSSES = 3
_SHUNNED_SECONDS = 30  # about as long as Ray takes to notice that a node has gone
_CLOSING_SECONDS = 30
# How often a desk on another process is asked. Issues take many times as long, and each call costs the driver.
_REMOTE_SECONDS = 0.5


@dataclass(frozen=True)
class Done:
    finding: Finding
    seconds: float


@dataclass
class _Post:
    """A desk as the driver knows it."""

    seat: Seat
    desk: Any
    held: dict[IssueKey, tuple[Work, float]] = field(default_factory=dict)  # with the time at which each began
    answer: Any = None  # on its way
    asked_at: float = -math.inf
    lacks_scripts: bool = False


class Crew:
    """``seats`` says where desks should be now. One is started when there is work for it."""

    def __init__(self, log: RunLog, workers: Workers, seats: Callable[[], Sequence[Seat]]) -> None:
        self._log, self._workers, self._seats = log, workers, seats
        self._queues: dict[bool, deque[Work]] = {False: deque(), True: deque()}  # by whether it holds GPUs
        self._posts: dict[tuple[str | None, int, bool], _Post] = {}
        self._losses = Counter[IssueKey]()
        self._shunned: dict[str | None, float] = {}  # until when a node that lost a desk gets no new one

    def add(self, work: Work, *, first: bool = False) -> None:
        queue = self._queues[work.holds_gpus]
        queue.appendleft(work) if first else queue.append(work)

    @property
    def queued(self) -> int:
        return sum(map(len, self._queues.values()))

    @property
    def under_way(self) -> dict[IssueKey, float]:
        """The seconds that each has taken so far."""
        now = time.monotonic()
        return {key: now - began for post in self._posts.values() for key, (_, began) in post.held.items()}

    @property
    def is_busy(self) -> bool:
        return bool(self.queued) or any(post.held for post in self._posts.values())

    def step(self, share: float = 1.0) -> list[Done]:
        """It never waits. Only this ``share`` of the seats gets new work."""
        if not self.is_busy:
            return []
        seats = list(self._seats())
        open_seats = {_place(seat): seat for seat in seats[: math.ceil(share * len(seats))]}
        done = [each for post in list(self._posts.values()) for each in self._collect(post)]
        for place, seat in open_seats.items():
            is_free = place not in self._posts and time.monotonic() >= self._shunned.get(seat.node, -math.inf)
            if is_free and self._queues[seat.takes_gpu_work]:
                self._posts[place] = _Post(seat, self._start(seat))
                self._ask(self._posts[place], seat)  # now, so that no desk is started for work that this one takes
        for place, post in self._posts.items():
            self._ask(post, open_seats.get(place) or replace(post.seat, issues=0))
        return done

    def _start(self, seat: Seat) -> Any:
        log = self._log
        if seat.node is None:
            return Desk(RunBuffer(log.config, log.known_scripts, log.stored, log.dispatcher))
        there = at_node(seat.node)
        # A dispatcher's own counts and clock readings mean nothing on another machine.
        dispatcher = replace(log.dispatcher())
        return REMOTE_DESK.options(scheduling_strategy=there).remote(dispatcher, log.known_scripts, self._reader)

    @cached_property
    def _reader(self) -> Any:
        here = at_node()
        return READER.options(scheduling_strategy=here).remote(self._log.store.folder)

    def _ask(self, post: _Post, seat: Seat) -> None:
        now, queue = time.monotonic(), self._queues[seat.takes_gpu_work]
        if post.answer is not None or (seat.node and now - post.asked_at < _REMOTE_SECONDS):
            return
        taken = [queue.popleft() for _ in range(min(len(queue), seat.issues - len(post.held)))]
        post.held |= {work.key: (work, now) for work in taken}
        if post.held:
            scripts = frozenset(self._log.known_scripts if post.lacks_scripts else ())
            self._send(post, News(self._workers.offer, seat, {work.key: work for work in taken}, scripts))
            post.asked_at, post.lacks_scripts = now, False

    def _send(self, post: _Post, news: News) -> None:
        post.answer = post.desk.exchange.remote(news) if post.seat.node else post.desk.exchange(news)

    def _collect(self, post: _Post, seconds: float = 0) -> list[Done]:
        if post.answer is None or (post.seat.node and not ray.wait([post.answer], timeout=seconds)[0]):
            return []
        answer, post.answer = post.answer, None
        try:
            report: Report = ray.get(answer) if post.seat.node else answer
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError:
            return self._lose(post)
        self._log.unsaved.extend(report.runs)
        for _, run, _ in report.runs:
            self._workers.gpu_watch.see(run, self._workers.offer)
        now = time.monotonic()
        return [Done(finding, now - post.held.pop(finding.key)[1]) for finding in report.findings]

    def _lose(self, post: _Post) -> list[Done]:
        """Its work goes to other desks, which find in the store what it had handed over."""
        del self._posts[_place(post.seat)]
        self._shunned[post.seat.node] = time.monotonic() + _SHUNNED_SECONDS
        self._log.save()
        for other in self._posts.values():
            other.lacks_scripts = True
        given_up = []
        for key, (work, _) in post.held.items():
            self._losses[key] += 1
            if self._losses[key] < _MOST_LOSSES:
                self.add(work, first=True)
            else:
                given_up.append(Done(work.given_up(SandboxError("the process that worked on it kept dying")), 0))
        return given_up

    def close(self) -> list[Done]:
        """Drops all that is unfinished. The runs that were made for it are kept."""
        done = [each for post in list(self._posts.values()) for each in self._collect(post, _CLOSING_SECONDS)]
        for post in self._posts.values():
            if post.held or not post.seat.node:
                self._send(post, News(self._workers.offer, post.seat, {}, is_last=True))
        done += [each for post in list(self._posts.values()) for each in self._collect(post, _CLOSING_SECONDS)]
        self._posts.clear()  # Ray ends an actor with its last handle
        for queue in self._queues.values():
            queue.clear()
        return done


def _place(seat: Seat) -> tuple[str | None, int, bool]:
    return seat.node, seat.number, seat.takes_gpu_work
