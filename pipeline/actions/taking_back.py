"""Takes back an approval, also when GitHub did not say whether its first write arrived.

Such a write is noted as tried and not as done. Only a look at the issue tells whether GitHub has it.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from pipeline.actions import calls, deciding
from pipeline.actions.deciding import Decided, Refusal
from pipeline.actions.dispatch import Dispatch
from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.sources.github.client import Client
from pipeline.sources.github.rest import read_issue
from store.proposals import Event, PostingProgress, Proposal, State
from store.store import Store

_OF_A_WRITE = (Event.SENDING, Event.WARNING)
_IN_FLIGHT = "It is being sent at this moment. Look again shortly."


def take_back(store: Store, config: Config, proposals: Sequence[Proposal], by: str, at: datetime) -> Decided:
    """Returns to review those of which GitHub has nothing. Each of the others is refused, with the reason."""
    in_doubt = [proposal for proposal in proposals if proposal.is_in_doubt]
    decided = deciding.take_back(store, [one.ticket for one in proposals if one not in in_doubt], by, at)
    for proposal in in_doubt:
        try:
            decided += deciding.take_back(store, [_found_unsent(store, config, proposal, by, at).ticket], by, at)
        except UserError as error:
            decided += Decided((), (Refusal(proposal.key, str(error)),))
    return decided


def return_to_review(store: Store, config: Config, proposals: Sequence[Proposal], by: str, at: datetime) -> Decided:
    """Whether they are approved, rejected or undone."""
    ended = [proposal for proposal in proposals if proposal.state in (State.REJECTED, State.UNDONE)]
    taken_back = take_back(store, config, [proposal for proposal in proposals if proposal not in ended], by, at)
    return taken_back + deciding.reopen(store, config, [proposal.ticket for proposal in ended], by, at)


def _found_unsent(store: Store, config: Config, proposal: Proposal, by: str, at: datetime) -> Proposal:
    """The proposal with no write on record, or a `UserError`.

    Posting notes each write before sending it, so either that note or our change is refused.
    """
    last = [entry for entry in store.proposals.audit(proposal.key) if entry.event in _OF_A_WRITE][-1]
    if last.event == Event.SENDING and Dispatch(store).is_running():
        raise UserError(_IN_FLIGHT)
    # GitHub may still be carrying the write out.
    time.sleep(max(0.0, config.actions.posting.settle_seconds - (datetime.now(UTC) - last.at).total_seconds()))
    steps = ", ".join(proposal.progress.tried)
    impatient = config.github.model_copy(update={"tries": 1, "longest_wait_seconds": 0})
    try:
        live = read_issue(Client(impatient, lambda _: None), proposal.key)
    except UserError as error:
        raise UserError(f"GitHub did not say whether it has the {steps}. {error} Try again later.") from error
    missing = {call.step for call in calls.forward(proposal, live.issue)}
    if not missing.issuperset(proposal.progress.tried):
        raise UserError(deciding.PARTLY_POSTED.format(steps))
    unsent = replace(proposal, progress=PostingProgress())
    if not (saved := store.proposals.change([(unsent, f"{steps}: found not to have arrived")], Event.WARNING, by, at)):
        raise UserError(_IN_FLIGHT)
    return saved[0]
