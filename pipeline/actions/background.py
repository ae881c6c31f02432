"""Posting in a process of its own, which outlives whoever started it; how far it has got; and stopping it."""

import os
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from pipeline.actions import trouble
from pipeline.actions.dispatch import Dispatch, Round
from pipeline.actions.posting import log_file, pace_of, queued, require_access, send_listed, writes_left
from pipeline.actions.trouble import Trouble
from pipeline.config import Config
from pipeline.detached import start_detached
from pipeline.errors import UserError
from store.database import StoreError
from store.proposals import AuditEntry, Event, Proposal, State
from store.store import Store

_TAIL_BYTES = 2000


@dataclass(frozen=True)
class Status:
    running: bool
    counts: dict[State, int]
    sending: frozenset[int]  # the ids of those in the queue that the running round will send
    held: frozenset[int]  # and of the others, which wait for a maintainer to post them
    handled: int  # by the running or the last round
    seconds_left: float  # the least that GitHub's limits allow, for what is being sent or else for the queue
    message: str  # the last that the latest round said
    stopped_by: str
    trouble: Trouble | None  # this and `stopped_by` are empty once nothing of that round is left
    left_over: frozenset[int]  # the ids of those that the last round was asked to send, and did not
    refused_undos: tuple[Proposal, ...]  # of the running or the last round

    @property
    def queued(self) -> int:
        return len(self.sending) + len(self.held)


def start_posting(store: Store, config: Config, only: Collection[int] | None = None) -> int | None:
    """Has the queue sent, or those of it with the ids ``only``, and returns at once.

    Returns the new process's id, or None if there is nothing to send or another is posting, which takes them up.
    """
    require_access()
    tickets = [proposal.ticket for proposal in queued(store, only)]
    if not tickets or (turn := Dispatch(store).join(tickets)) is None:
        return None
    try:
        log_file(store).write_text("")
        with log_file(store).open("ab") as log:
            arguments = [str(store.folder), str(turn), config.model_dump_json()]
            return start_detached(__name__, arguments, log, pass_fds=[turn])
    finally:
        os.close(turn)


def stop_posting(store: Store, by: str) -> bool:
    """Has posting end after the issue in hand, or at once if it is waiting. False if nothing is being posted."""
    listed = Dispatch(store).stop(by)
    if listed and (left := queued(store, listed)):
        detail = f"Posting was stopped here, with {len(left):,} to go."
        store.proposals.log(AuditEntry(datetime.now(UTC), left[0].id, left[0].key, Event.STOPPED, by, detail))
    return listed is not None


def is_posting(store: Store) -> bool:
    return Dispatch(store).is_running()


def may_have_trouble(store: Store) -> bool:
    """If not, the status has none. This costs far less than reading that."""
    known = Dispatch(store).read()
    return bool(known.trouble or known.listed)


def posting_status(store: Store, config: Config, now: datetime) -> Status:
    running, known, queue = is_posting(store), Dispatch(store).read(), store.proposals.queue()
    sending = [proposal for proposal in queue if running and proposal.id in known.listed]
    held = [proposal for proposal in queue if not running or proposal.id not in known.listed]
    writes = writes_left(sending if running else held)
    left = pace_of(store, config, now).time_for(writes, now.timestamp()) if writes else 0.0
    tail = log_file(store).read_bytes()[-_TAIL_BYTES:] if log_file(store).exists() else b""
    left_over = frozenset() if running else _left_over(known, [*queue, *store.proposals.current([State.FAILED])])
    if not running and not left_over:
        known = replace(known, stopped_by="", trouble=None)
    elif not running and known.listed:  # a round that was killed leaves its list, and perhaps word of a wait
        known = replace(known, trouble=trouble.died())
    refused = store.proposals.by_id(sorted(known.refused_undos)).values() if known.refused_undos else ()
    return Status(
        running,
        store.proposals.counts(),
        frozenset(proposal.id for proposal in sending),
        frozenset(proposal.id for proposal in held),
        known.handled,
        left,
        tail.decode(errors="replace").strip().rpartition("\n")[2],
        known.stopped_by,
        known.trouble,
        left_over,
        tuple(proposal for proposal in refused if proposal.problem),
    )


def _left_over(known: Round, unsent: Sequence[Proposal]) -> frozenset[int]:
    """Not one that was taken back and approved again since."""
    return frozenset(
        proposal.id
        for proposal in unsent
        if proposal.id in known.asked and known.asked_at and (proposal.decided_at or known.asked_at) <= known.asked_at
    )


def _main(folder: str, turn: str, settings: str) -> None:
    try:
        send_listed(Store(folder), Config.model_validate_json(settings), lambda _: None, int(turn))
    except (UserError, StoreError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(*sys.argv[1:])
