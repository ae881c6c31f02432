"""Takes back or undoes a whole batch, also while it is being posted.

A batch is named by its number, not by tickets: posting changes those faster than anybody can click.
"""

from collections.abc import Callable, Sequence
from datetime import datetime

from pipeline.actions import deciding, taking_back
from pipeline.actions.deciding import Decided
from pipeline.config import Config
from pipeline.errors import UserError
from store.outbox import Batch, Outbox
from store.proposals import APPROVED, Proposal, State, Ticket
from store.store import Store

# Only the issue in hand can change between our look and our write, and it has just so many steps.
_TRIES = 20
_STATES = {State.PROPOSED: "back in review", State.APPROVED: "queued", State.SUPERSEDED: "drafted anew"}


def find(store: Store, name: str) -> Batch:
    """``name`` is a batch's number, or "last"."""
    batches = Outbox(store.database).batches()
    if not batches:
        raise UserError("Nothing has been approved yet, so there is no batch.")
    for batch in batches:
        if name in ("last", str(batch.number)):
            return batch
    raise UserError(f"There is no batch {name!r}. Give a number that `torchscrub batches` lists, or last.")


def standing(batch: Batch) -> str:
    """Such as: 28 queued, 12 posted."""
    counts = {_STATES.get(state, state): batch.states[state] for state in State}
    counts["approved again in a later batch"] = batch.approved_again
    return ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)


def members(store: Store, batch: int) -> list[Proposal]:
    found = store.proposals.by_id(Outbox(store.database).members(batch))
    return sorted(found.values(), key=lambda proposal: proposal.key)


def take_back(store: Store, batch: int, by: str, at: datetime) -> Decided:
    """Returns to review all of it of which nothing has been sent."""
    return _for_all(store, batch, lambda proposal: proposal.is_unsent, deciding.take_back, by, at)


def take_back_the_rest(store: Store, config: Config, batch: int, by: str, at: datetime) -> Decided:
    """Also asks GitHub about each write that got no answer. What is half posted is refused, with the reason."""
    unsent = take_back(store, batch, by, at)
    begun = [proposal for proposal in members(store, batch) if proposal.state in APPROVED and not proposal.is_unsent]
    return unsent + taking_back.take_back(store, config, begun, by, at)


def return_to_review(store: Store, config: Config, batch: int, by: str, at: datetime) -> Decided:
    """Also those that were rejected or undone since."""
    ended = [proposal.ticket for proposal in members(store, batch) if proposal.can_reopen]
    return take_back_the_rest(store, config, batch, by, at) + deciding.reopen(store, config, ended, by, at)


def undo(store: Store, batch: int, by: str, at: datetime) -> tuple[Decided, Decided]:
    """Takes back the rest, which stops its posting, and then queues the undo of what was sent."""
    taken_back = take_back(store, batch, by, at)
    return taken_back, _for_all(store, batch, lambda proposal: proposal.can_undo, deciding.undo, by, at)


def undoing(store: Store, batch: int) -> set[int]:
    """The ids of those whose undo is queued, now or from before."""
    return {proposal.id for proposal in members(store, batch) if proposal.state == State.UNDOING}


def _for_all(
    store: Store,
    batch: int,
    applies: Callable[[Proposal], bool],
    decision: Callable[[Store, Sequence[Ticket], str, datetime], Decided],
    by: str,
    at: datetime,
) -> Decided:
    done: list[Proposal] = []
    for _ in range(_TRIES):
        decided = decision(store, [proposal.ticket for proposal in members(store, batch) if applies(proposal)], by, at)
        done += decided.done
        if not decided.refused:
            break
    return Decided(tuple(done), decided.refused)
