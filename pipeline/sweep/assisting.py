"""The stage of a sweep that asks a model. Each issue has a thread on the driver, and each request is a Ray task.

It stores exchanges and submissions, and no finding. The sweep then takes those issues through its usual stages again,
where their runs are already in the store. So a later sweep comes to the same finding, with or without a model.
"""

import math
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from pipeline.errors import StoppedError
from pipeline.execution.cache import CachedRunner
from pipeline.execution.issue_runs import IssueRuns
from pipeline.execution.ray_runs import RayRunner
from pipeline.proposers.assist.agenda import Assisted, open_conversations
from pipeline.proposers.assist.budget import TokenBudget
from pipeline.proposers.assist.client import send
from pipeline.proposers.assist.conversation import Conversation
from pipeline.proposers.assist.endpoint import Endpoint
from pipeline.proposers.assist.requests import Request
from pipeline.proposers.brief import read_brief
from pipeline.proposers.dossier import read_dossier, shown_attempt
from pipeline.proposers.proving import Proof, prove
from pipeline.sweep import cases, classifying, running
from pipeline.sweep.state import SweepState
from store.database import StoreError
from store.exchanges import Exchange, Reply, ReplyEnding
from store.issues import IssueKey
from store.submissions import Submission

_POLL_SECONDS = 0.5  # how soon a waiting thread notices that the sweep is stopping
_ISSUES_PER_REQUEST = 2  # while one issue's script is run, another can ask


def ask_model(state: SweepState) -> None:
    if not state.options.assist or not state.executor.ladder:
        return
    state.marker.note(stage="Asking a model")
    state.assisted = _Assisting(state, state.options.assist).carry_out()
    if again := state.assisted.submitted:
        # Their runs have been made, so even a sweep whose time is up can give them their findings.
        deadline, state.deadline, state.done = state.deadline, math.inf, state.done - len(again)
        classifying.read_issues(state, only=again)
        running.run_on_releases(state)
        state.deadline = deadline


class _Assisting:
    def __init__(self, state: SweepState, endpoint: Endpoint) -> None:
        self._state, self._executor, self._endpoint = state, state.executor, endpoint
        self._reporter, self._store, self._config = state.reporter, state.store, state.config.assist
        self._contexts = cases.contexts(state.executor, state.options.now(), state.options.reverify)
        self._stopping = threading.Event()
        self._budget = TokenBudget(self._config, self._stopping)
        self._abandoned = threading.Event()
        self._exchanges: list[Exchange] = []
        self._submitted: set[IssueKey] = set()
        self._settled: set[IssueKey] = set()
        self._too_costly: set[IssueKey] = set()

    def carry_out(self) -> Assisted:
        conversations = open_conversations(self._store, self._state.keys, self._config)
        if not conversations:
            return Assisted()
        ended: list[bool] = []
        batches = self._in_parallel(conversations, self._executor.ray_runner)
        try:
            with self._reporter.stage(f"Asking {self._config.model}", len(conversations)) as update, closing(batches):
                for batch in batches:
                    self._executor.save_runs(self._state.id)
                    ended += batch
                    update(len(ended))
        finally:
            self._abandoned.set()
            self._executor.save_runs(self._state.id)
        counts = len(self._settled), len(self._too_costly), len(conversations) - sum(ended)
        return Assisted(tuple(self._exchanges), tuple(sorted(self._submitted)), *counts)

    def _in_parallel(self, conversations: Sequence[Conversation], ray_runner: RayRunner) -> Generator[list[bool]]:
        """Every `flush_seconds`, how those went that are over. They stay on the driver, which alone has the key."""
        pool, backend = ThreadPoolExecutor(_ISSUES_PER_REQUEST * self._config.at_once), self._executor.backend
        make = partial(ray_runner.make, stopping=self._stopping)
        waiting = {
            pool.submit(self._guarded, conversation, CachedRunner(self._executor.cache, make))
            for conversation in conversations
        }
        try:
            while waiting and time.monotonic() < self._state.deadline:
                done, waiting = wait(waiting, timeout=self._state.config.sweep.flush_seconds)
                backend.refresh()
                ray_runner.capacity = backend.capacity
                yield [future.result() for future in done]
        finally:
            if waiting:
                self._stopping.set()
            pool.shutdown(cancel_futures=True)
        for future in waiting:
            with suppress(StoppedError):
                yield [] if future.cancelled() else [future.result()]

    def _guarded(self, conversation: Conversation, runner: CachedRunner) -> bool:
        try:
            return self._converse(conversation, runner)
        except (StoppedError, StoreError):
            raise
        except Exception as error:  # noqa: BLE001 (one bad issue never stops a sweep, and the message names the cause)
            cause = self._endpoint.without_key(" ".join(f"{type(error).__name__}: {error}".split()))[:300]
            self._reporter.say(f"{conversation.key}: could not go on with the model. {cause}")
            return False

    def _converse(self, conversation: Conversation, runner: CachedRunner) -> bool:
        """Whether it came to its end. If not, the next sweep goes on from the last stored answer."""
        key, releases = conversation.key, [environment.release for environment in self._executor.ladder]
        if self._budget.is_closed and not conversation.turns:
            return False
        dossier = read_dossier(self._store, key)
        while dossier:
            if submission := conversation.untried([attempt.id for attempt in dossier.attempts]):
                proof = self._prove(key, submission, runner)
                if proof.settles or _is_held_for_its_author(proof):
                    return True
                attempt = shown_attempt(submission, proof.attempt, proof.runs)
                dossier = replace(dossier, attempts=(*dossier.attempts, attempt))
            request = conversation.next_request(dossier, releases)
            if not request:
                self._too_costly |= set() if conversation.is_over else {key}
                return True
            exchange = self._ask(conversation, request)
            if not exchange or not exchange.reply.ending.is_the_models:
                return False
            conversation = conversation.after(exchange)
        return True

    def _prove(self, key: IssueKey, submission: Submission, runner: CachedRunner) -> Proof:
        executor, config = self._executor, self._state.config
        [issue] = self._store.issues.get([key])
        brief = read_brief(issue, self._contexts(key), config)
        runs = IssueRuns(executor.ladder_with(brief.case.modules), runner, brief.around, executor.gpus)
        proof = prove(brief, submission, runs, config)
        # Only now, so that a script over which we stumble does not turn the issue's verdict into `error`.
        self._store.submissions.add(key, submission, datetime.now(UTC))
        self._submitted.add(key)
        if proof.settles:
            self._settled.add(key)
        return proof

    def _ask(self, conversation: Conversation, request: Request) -> Exchange | None:
        """Stores the exchange at once, since it is paid for. None if the budget does not allow it."""
        if not self._budget.reserve(request.most_tokens):
            return None
        # Until more is known, as if its worker had died while the server went on.
        reply, pause = (
            Reply(ReplyEnding.FAILED, "the request was lost", request.input_tokens, request.answer_tokens),
            0.0,
        )
        try:
            reply, pause = self._send(conversation.key, request) or (reply, pause)
        finally:
            self._budget.settle(request.most_tokens, reply, pause)
        whose = conversation.key, conversation.issue_digest, self._config.model, len(conversation.turns) + 1
        exchange = Exchange(*whose, request.instructions, request.prompt, reply, datetime.now(UTC))
        self._store.exchanges.save(exchange, self._state.id)
        self._exchanges.append(exchange)
        return exchange

    def _send(self, key: IssueKey, request: Request) -> tuple[Reply, float] | None:
        """None if the task was lost."""
        task, has_warned = self._executor.backend.send_request(partial(send, self._endpoint, request)), False
        while not wait([task], _POLL_SECONDS).done:
            if self._abandoned.is_set():
                raise StoppedError
            if self._stopping.is_set() and not has_warned:
                self._reporter.say(f"Waiting for the answer on {key}, which is paid for. Ctrl-C drops it.")
                has_warned = True
        return None if task.exception() else task.result()


def _is_held_for_its_author(proof: Proof) -> bool:
    """Then the settings hold every script by a stranger, and another try would fare the same."""
    flags = proof.finding.blocked.flags if proof.finding else ()
    return bool(flags) and all(flag.rule == "author" for flag in flags)
