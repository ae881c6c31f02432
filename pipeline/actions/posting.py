"""Sends approved proposals, one issue at a time and one process at a time."""

import os
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pipeline.actions import calls, trouble
from pipeline.actions.channel import Channel, PostingStoppedError
from pipeline.actions.delivery import Delivery, OvertakenError
from pipeline.actions.dispatch import Dispatch
from pipeline.actions.pacing import Pace
from pipeline.actions.trouble import Trouble
from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.quantities import counted, duration
from pipeline.sources.github.access import Access, find_access
from pipeline.sources.github.client import QuotaError, Say, TokenError, UnsureError
from pipeline.sources.github.rest import Live, issue_path
from store.proposals import QUEUED, Proposal, State, Ticket
from store.store import Store

_TURN_SECONDS = 0.5


@dataclass(frozen=True)
class Summary:
    finished: tuple[Proposal, ...] = ()  # posted, undone or lapsed
    failed: tuple[Proposal, ...] = ()  # refused, or still queued because GitHub did not answer
    stopped_by: str = ""
    trouble: Trouble | None = None


def has_token() -> bool:
    try:
        return bool(find_access().token)
    except UserError:
        return False


def require_access() -> Access:
    access = find_access()
    if not access.token:
        raise UserError("Posting needs a token. Set GITHUB_TOKEN, or sign in with `gh auth login`.")
    return access


def queued(store: Store, only: Collection[int] | None = None) -> list[Proposal]:
    """The queue, or the proposals in it with the ids ``only``."""
    return [proposal for proposal in store.proposals.queue() if only is None or proposal.id in only]


def post(store: Store, config: Config, say: Say, only: Collection[int] | None = None) -> Summary:
    """Sends what is in the queue now, or those of it with the ids ``only``.

    If another process is posting, that one sends them, and this waits for it.
    """
    if not (own := queued(store, only)):
        return Summary()
    require_access()
    dispatch, ids = Dispatch(store), {proposal.id for proposal in own}
    if (turn := dispatch.join(proposal.ticket for proposal in own)) is None:
        say("Another process is posting from this store, and takes these up. Waiting for it.")
    while turn is None:
        time.sleep(_TURN_SECONDS)
        running = dispatch.is_running()
        if not (left := ids & dispatch.read().listed.keys()):
            return _sent_by_another(store, own)
        if not running:  # it was killed
            turn = dispatch.join(proposal.ticket for proposal in queued(store, left))
    return send_listed(store, config, say, turn)


def send_listed(store: Store, config: Config, say: Say, turn: int) -> Summary:
    """Works through the list, and gives up the turn. Progress also goes to a file, for other processes to show."""

    def tell(message: str) -> None:
        with log_file(store).open("a", encoding="utf-8") as file:
            file.write(f"{message}\n")
        say(message)

    try:
        log_file(store).write_text("")
        channel = Channel(store, config, require_access(), pace_of(store, config, datetime.now(UTC)), tell)
        return _Sender(channel, turn).run()
    finally:
        os.close(turn)


def log_file(store: Store) -> Path:
    return store.folder / "post.log"


def pace_of(store: Store, config: Config, now: datetime) -> Pace:
    """It starts from the audit log, so that starting again does not make the limits forget."""
    past = store.proposals.writes_since(now - timedelta(hours=1))
    return Pace(config.actions.posting, (min(moment, now).timestamp() for moment in past))


def writes_left(queue: Sequence[Proposal]) -> int:
    return sum(
        proposal.actions.writes
        if proposal.state == State.UNDOING
        else max(0, proposal.actions.writes - len(proposal.progress.done))
        for proposal in queue
    )


def dry_run(store: Store, proposals: Sequence[Proposal]) -> list[str]:
    """Every call that posting would make if the issues are as the store has them. It needs no token and sends nothing.

    A proposal in the state UNDOING gives the calls of its undo.
    """
    issues = {issue.key: issue for issue in store.issues.get([proposal.key for proposal in proposals])}
    lines, checked = [], set()
    for proposal in proposals:
        issue, undoing = issues[proposal.key], proposal.state == State.UNDOING
        todo = calls.backward(proposal, Live(issue)) if undoing else calls.forward(proposal, issue)
        lines += [f"GET {issue_path(issue.key)}", f"GET {issue_path(issue.key)}/comments"]
        for name in (name for call in todo for name in call.added if (issue.repo, name) not in checked):
            checked.add((issue.repo, name))
            lines.append(f"GET {calls.label_path(issue.repo, name)}")
        if not undoing and not proposal.progress.tried:
            lines.append(f"POST /graphql (save the subscription to {issue.key})")
        lines += map(str, todo)
        if bool(proposal.actions.close) == undoing:
            lines.append(f"POST /graphql (restore the subscription to {issue.key})")
    return lines


def _sent_by_another(store: Store, own: Sequence[Proposal]) -> Summary:
    now = store.proposals.by_id([proposal.id for proposal in own])
    ended = Dispatch(store).read()
    finished, failed = [], []
    for before in own:
        after = now[before.id]
        if _went_well(before, after):
            finished.append(after)
        elif after.state in (State.FAILED, State.POSTED, State.LAPSED) or (
            after.state in QUEUED and not ended.stopped_by
        ):
            failed.append(after)
    return Summary(tuple(finished), tuple(failed), ended.stopped_by, ended.trouble if failed else None)


def _went_well(before: Proposal, after: Proposal) -> bool:
    return after.state in ((State.UNDONE,) if before.state == State.UNDOING else (State.POSTED, State.LAPSED))


class _Sender:
    def __init__(self, channel: Channel, turn: int) -> None:
        self._channel, self._dispatch, self._turn = channel, channel.dispatch, turn
        self._finished: list[Proposal] = []
        self._failed: list[Proposal] = []
        self._failures_in_a_row = 0
        self._outage: Trouble | None = None  # the last that left an issue in the queue

    def run(self) -> Summary:
        try:
            fatal = self._work()
        except TokenError:
            fatal = trouble.bad_token()
        except QuotaError as error:
            fatal = trouble.long_limit(datetime.now(UTC) + timedelta(seconds=error.seconds))
        if fatal:
            self._dispatch.leave(self._turn, fatal, giving_up=True)
        return Summary(
            tuple(self._finished), tuple(self._failed), self._dispatch.read().stopped_by, fatal or self._outage
        )

    def _work(self) -> Trouble | None:
        """Goes on until the list is empty, or returns why it gave up."""
        while True:
            # Both are read anew for each issue, to take in what maintainers have done meanwhile.
            listed = {id_: Ticket(id_, revision) for id_, revision in self._dispatch.read().listed.items()}
            queue = queued(self._channel.store, listed)
            if withdrawn := listed.keys() - {proposal.id for proposal in queue}:
                self._dispatch.tick_off([listed[id_] for id_ in withdrawn], handled=False)
            if not queue:
                if self._dispatch.leave(self._turn, self._outage):
                    return None
                continue
            try:
                self._deliver(queue[0], queue[1:])
            except (OvertakenError, PostingStoppedError):
                self._dispatch.report(None)
                continue
            self._dispatch.tick_off([listed[queue[0].id]], handled=True)
            if queue[1:] and self._failures_in_a_row >= self._channel.config.actions.posting.failures_in_a_row:
                count, last = counted(self._failures_in_a_row, "failure"), self._failed[-1]
                self._channel.say(f"Stopped after {count} in a row. The rest stays in the queue.")
                return self._outage if last.state in QUEUED else trouble.refusals(last.problem)

    def _deliver(self, before: Proposal, rest: Sequence[Proposal]) -> None:
        delivery = Delivery(self._channel, before)
        try:
            after = delivery.run()
        except UnsureError as error:
            after, outcome = delivery.proposal, f"still queued. {error}"
            self._outage = trouble.outage(f"{before.key} could not be sent. {error}")
        else:
            outcome = _outcome(after, before.state == State.UNDOING)
        self._dispatch.report(self._outage if after.state in QUEUED else None)
        went_well = _went_well(before, after)
        if before.state == State.UNDOING and after.state not in (State.UNDOING, State.UNDONE):
            self._dispatch.report_refused_undo(after.id)
        (self._finished if went_well else self._failed).append(after)
        self._failures_in_a_row = 0 if went_well else self._failures_in_a_row + 1
        seconds = self._channel.pace.time_for(writes_left(rest), time.time())
        left = f" {counted(len(rest), 'issue')} left, at least {duration(seconds)}." if rest else ""
        self._channel.say(f"{after.key}: {outcome}{left}")


def _outcome(proposal: Proposal, undoing: bool) -> str:
    if undoing:
        return "undone." if proposal.state == State.UNDONE else proposal.problem
    if proposal.state == State.POSTED:
        return f"posted ({'; '.join(proposal.actions.describe())})."
    return f"{proposal.state}. {proposal.problem}"
