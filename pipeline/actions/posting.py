"""Works through the queue of approved proposals, one issue at a time and one process at a time."""

import fcntl
import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pipeline.actions import calls
from pipeline.actions.deciding import counted
from pipeline.actions.delivery import Channel, Delivery, OvertakenError
from pipeline.actions.pacing import Pace
from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.sources.github.access import Access, find_access
from pipeline.sources.github.client import Client, Say, UnsureError, duration
from pipeline.sources.github.rest import Live, issue_path
from store.database import StoreError
from store.proposals import Proposal, State
from store.store import Store

_TURN_SECONDS = 0.5


@dataclass(frozen=True)
class Summary:
    finished: tuple[Proposal, ...] = ()  # posted, undone or lapsed
    failed: tuple[Proposal, ...] = ()  # refused, or still queued because GitHub did not answer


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


def post(
    store: Store, config: Config, say: Say, only: Collection[int] | None = None, turn: int | None = None
) -> Summary:
    """Sends the queue, or the proposals in it with the ids ``only``. Waits while another process is at it.

    ``turn`` is what `take_turn` gave, if the caller has the turn already.
    """
    if not _queue(store, only):
        return Summary()
    access = require_access()
    if turn is None and (turn := take_turn(store)) is None:
        say("Another process is posting from this store. Waiting for it.")
        while (turn := take_turn(store)) is None:
            time.sleep(_TURN_SECONDS)
            if not _queue(store, only):
                return Summary()
    with _logged(store, say, turn) as tell:
        client = Client(config.github, tell, access)
        return _drain(Channel(store, config, client, pace_of(store, config, datetime.now(UTC)), tell), only)


def take_turn(store: Store) -> int | None:
    """A descriptor that holds the right to post until it is closed or its process dies. None if another has it."""
    try:
        descriptor = os.open(store.folder / "post.lock", os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise StoreError(f"Cannot post from the store in {store.folder}: {error.strerror}.") from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def log_file(store: Store) -> Path:
    return store.folder / "post.log"


def pace_of(store: Store, config: Config, now: datetime) -> Pace:
    """It starts from the audit log, so that starting again does not make the limits forget."""
    past = store.proposals.writes_since(now - timedelta(hours=1))
    return Pace(config.actions.posting, (min(each, now).timestamp() for each in past))


def writes_left(queue: Sequence[Proposal]) -> int:
    return sum(
        each.actions.writes if each.state == State.UNDOING else max(0, each.actions.writes - len(each.progress.done))
        for each in queue
    )


def dry_run(store: Store, proposals: Sequence[Proposal]) -> list[str]:
    """Every call that posting would make if the issues are as the store has them. It needs no token and sends nothing.

    A proposal in the state UNDOING gives the calls of its undo.
    """
    issues = {issue.key: issue for issue in store.issues.get([each.key for each in proposals])}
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


def _queue(store: Store, only: Collection[int] | None) -> list[Proposal]:
    return [each for each in store.proposals.queue() if only is None or each.id in only]


@contextmanager
def _logged(store: Store, say: Say, turn: int) -> Iterator[Say]:
    """Copies progress to a file for other processes to show, and gives up the turn at the end."""

    def tell(message: str) -> None:
        with log_file(store).open("a", encoding="utf-8") as file:
            file.write(f"{message}\n")
        say(message)

    try:
        log_file(store).write_text("")
        yield tell
    finally:
        os.close(turn)


def _drain(channel: Channel, only: Collection[int] | None) -> Summary:
    finished: list[Proposal] = []
    failed: list[Proposal] = []
    in_a_row = 0
    # The queue is read anew for each issue, to take in approvals, rejections and undos made meanwhile.
    while queue := [each for each in _queue(channel.store, only) if each.ticket not in {one.ticket for one in failed}]:
        delivery, undoing = Delivery(channel, queue[0]), queue[0].state == State.UNDOING
        try:
            proposal = delivery.run()
        except OvertakenError:
            continue
        except UnsureError as error:
            proposal, outcome = delivery.proposal, f"still queued. {error}"
        else:
            outcome = _outcome(proposal, undoing)
        wanted = (State.UNDONE,) if undoing else (State.POSTED, State.LAPSED)
        (finished if proposal.state in wanted else failed).append(proposal)
        in_a_row = 0 if proposal.state in wanted else in_a_row + 1
        left = channel.pace.time_for(writes_left(queue[1:]), time.time())
        rest = f" {counted(len(queue) - 1, 'issue')} left, at least {duration(left)}." if queue[1:] else ""
        channel.say(f"{proposal.key}: {outcome}{rest}")
        if rest and in_a_row >= channel.config.actions.posting.failures_in_a_row:
            channel.say(f"Stopped after {counted(in_a_row, 'failure')} in a row. The rest stays in the queue.")
            break
    return Summary(tuple(finished), tuple(failed))


def _outcome(proposal: Proposal, undoing: bool) -> str:
    if undoing:
        return "undone." if proposal.state == State.UNDONE else proposal.problem
    if proposal.state == State.POSTED:
        return f"posted ({'; '.join(proposal.actions.describe())})."
    return f"{proposal.state}. {proposal.problem}"
