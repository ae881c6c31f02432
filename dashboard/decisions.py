"""What the pages that decide on proposals share: the selection, the report of a decision, and the start of posting."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import datetime

import streamlit as st
from markupsafe import Markup

from dashboard import edits
from dashboard.markup import html, join, literal, pill
from dashboard.notices import Level, tell
from dashboard.visit import Visit
from dashboard.words import numbers, spoken
from pipeline.actions import background, posting
from pipeline.actions.deciding import Decided
from pipeline.errors import UserError
from pipeline.quantities import counted
from store.issues import IssueKey
from store.proposals import Proposal, Ticket
from store.store import Store

Decision = Callable[[Store, Sequence[Ticket], str, datetime], Decided]

_MOST_REASONS = 4


def selection() -> dict[IssueKey, Ticket]:
    """What this visitor has ticked, each as it was then. It lasts across pages and filters."""
    selected: dict[IssueKey, Ticket] = st.session_state.setdefault("selected", {})
    return selected


def action_pills(proposal: Proposal) -> Markup:
    actions = proposal.actions
    pills = [
        actions.comment and pill("comment", "action"),
        *(pill(f"remove “{name}”", "action") for name in actions.remove_labels),
        *(pill(f"refresh “{name}”", "action") for name in actions.refresh_labels),
        *(pill(f"add “{name}”", "action") for name in actions.add_labels),
        actions.close and pill(f"close as {spoken(actions.close)}", "action closing"),
    ]
    return html('<span class="actions">{}</span>', join(pills, " "))


def edit_pills(proposal: Proposal) -> Markup:
    """What maintainers have changed in the stored ``proposal``."""
    pills = [
        proposal.edited and pill("comment edited", "warn"),
        proposal.note and pill("with a note", "warn"),
        edits.of(proposal) and pill("your unsaved edit", "warn"),
    ]
    return join(pills, " ")


def report(decided: Decided, verb: str, level: Level = "success") -> None:
    """A refused proposal keeps its tick, unless it has changed."""
    if done := decided.done:
        for proposal in done:
            selection().pop(proposal.key, None)
            edits.unsaved().pop(proposal.key, None)
        st.session_state.pop("editing", None)  # or the visitor's own decision would pass for somebody else's
        tell(level, f"{verb} {f'#{done[0].number}' if len(done) == 1 else counted(len(done), 'proposal')}.")
    by_reason = defaultdict(list)
    for refusal in decided.refused:
        by_reason[refusal.reason].append(refusal.key)
    reasons = list(by_reason.items())
    for reason, keys in reasons[:_MOST_REASONS]:
        tell("error", f"Left as it was: {numbers(keys)}. {literal(reason)}")
    if others := [key for _, keys in reasons[_MOST_REASONS:] for key in keys]:
        tell("error", f"Also left as it was: {numbers(others)}.")


def queue_and_post(visit: Visit, decision: Decision, tickets: Sequence[Ticket], verb: str) -> None:
    """It is no success until GitHub has answered."""
    decided = decision(visit.store, tickets, visit.name, visit.now)
    report(decided, verb, "info")
    if decided.done and can_post():
        start_posting(visit, {proposal.id for proposal in decided.done})


def can_post() -> bool:
    """Asked once for each visitor, since it may start `gh`."""
    if "has_token" not in st.session_state:
        st.session_state["has_token"] = posting.has_token()
    return bool(st.session_state["has_token"])


def start_posting(visit: Visit, only: Collection[int]) -> None:
    """A click sends the proposals that it was about, and nothing else that is in the queue."""
    try:
        background.start_posting(visit.store, visit.config, only)
    except UserError as error:
        tell("error", literal(str(error)))
