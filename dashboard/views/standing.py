"""Where a decided proposal stands, and what can still be done about it."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from dashboard import decisions, edits
from dashboard.markup import html, join, pill, quiet
from dashboard.views.confirming import ask, confirm_rejection, confirm_undo
from dashboard.visit import Visit
from dashboard.words import when
from pipeline.actions import deciding, taking_back
from pipeline.actions.calls import owed_labels
from pipeline.textfiles import printable
from store.proposals import QUEUED, Proposal, State, Ticket


def summary(proposal: Proposal) -> Markup:
    """Its actions, who decided and why, and how posting went."""
    verb = "Rejected" if proposal.state == State.REJECTED else "Approved"
    story = f"{verb} by {proposal.decided_by} on {when(proposal.decided_at)}."
    if proposal.posted_at:
        story += f" Posted on {when(proposal.posted_at)}."
    elif proposal.progress.done and proposal.state not in (State.UNDOING, State.UNDONE):
        story += f" Already sent: {', '.join(proposal.progress.done)}."
    line = [
        pill(proposal.state, "warn" if proposal.state in (State.FAILED, State.LAPSED) else "plain"),
        decisions.action_pills(proposal),
        decisions.edit_pills(proposal),
        quiet(story),
    ]
    remarks = [proposal.reason and f"Reason: {proposal.reason}", proposal.problem]
    shown = (html('<p class="doubt">{}</p>', printable(remark)) for remark in remarks if remark)
    return html("<p>{}</p>{}", join(line, " "), join(shown))


def buttons(visit: Visit, proposal: Proposal, *, being_sent: bool) -> None:
    """A page that has these must call `confirming.open_asked` after them."""
    ticket = proposal.ticket

    def key(name: str) -> str:
        return edits.widget(name, ticket)

    if proposal.state == State.FAILED:
        st.button("Retry", key("retry"), on_click=retry, args=(visit, [ticket]))
    if proposal.state in QUEUED and not being_sent and decisions.can_post():
        st.button("Send", key("send"), on_click=decisions.start_posting, args=(visit, {proposal.id}))
    if proposal.is_unsent or proposal.is_in_doubt:
        st.button(
            "Take back", key("take_back"), help="Return it to Review.", on_click=_take_back, args=(visit, proposal)
        )
    if proposal.state in (State.APPROVED, State.FAILED) and not owed_labels(proposal):
        st.button("Reject…", key("reject"), on_click=ask, args=(confirm_rejection, visit, {proposal.key: ticket}))
    if proposal.can_undo:
        st.button("Undo…", key("undo"), on_click=ask, args=(confirm_undo, visit, proposal))
    if proposal.can_reopen:
        st.button("Reopen", key("reopen"), help="Return it to Review.", on_click=reopen, args=(visit, [ticket]))


def retry(visit: Visit, tickets: Sequence[Ticket]) -> None:
    decisions.queue_and_post(visit, deciding.retry, tickets, "Queued again:")


def reopen(visit: Visit, tickets: Sequence[Ticket]) -> None:
    decisions.report(deciding.reopen(visit.store, visit.config, tickets, visit.name, visit.now), "Back in Review:")


def _take_back(visit: Visit, proposal: Proposal) -> None:
    decided = taking_back.take_back(visit.store, visit.config, [proposal], visit.name, visit.now)
    decisions.report(decided, "Back in Review:")
