"""What several pages say about approved proposals: that they wait, what holds them up, and what went wrong."""

from collections.abc import Sequence

import streamlit as st

from dashboard import guidance, links
from dashboard.markup import clipped, literal
from dashboard.visit import Visit
from dashboard.words import numbers
from pipeline.actions.background import Status
from pipeline.actions.trouble import Cause
from pipeline.quantities import counted
from store.issues import IssueKey
from store.outbox import Outbox
from store.proposals import QUEUED, Proposal

_MOST_REFUSALS = 3


def reminder(visit: Visit, is_running: bool) -> None:
    counts = visit.store.proposals.counts()
    if queued := sum(counts[state] for state in QUEUED):
        doing = "in the queue while posting runs" if is_running else "approved and not posted yet"
        st.page_link(links.page("posting"), label=f"{counted(queued, 'proposal')} {doing}", icon=":material/send:")


def trouble(status: Status) -> None:
    if not (trouble := status.trouble):
        return
    # GitHub's words are text. The next step is ours, and is Markdown.
    message = f"{literal(trouble.what)} {trouble.next_step}"
    if trouble.cause == Cause.PACE:
        st.info(message, icon=":material/hourglass_top:")
    elif status.running:
        st.warning(message, icon=":material/hourglass_top:")
    else:
        last = f" Its last words: {literal(clipped(status.message, 300))}" * bool(status.message)
        left = f"{counted(len(status.left_over), 'proposal')} could not be posted."
        st.error(f"{left} {message}{last * (trouble.cause == Cause.DIED)}", icon=":material/error:")


def refused_undos(proposals: Sequence[Proposal]) -> None:
    for proposal in proposals[:_MOST_REFUSALS]:
        st.error(f"#{proposal.number} is not undone. {literal(proposal.problem)}", icon=":material/error:")
    if others := proposals[_MOST_REFUSALS:]:
        st.error(f"Also not undone: {numbers([proposal.key for proposal in others])}.", icon=":material/error:")


def lapses(visit: Visit, only: IssueKey | None = None) -> None:
    """Each stays until somebody has decided on its issue again, or a sweep has found nothing more to propose."""
    found = [lapse for lapse in Outbox(visit.store.database).lapses() if only in (None, lapse.key)]
    for is_proposed_again in (False, True):
        if not (alike := [lapse for lapse in found if lapse.is_proposed_again == is_proposed_again]):
            continue
        keys = [lapse.key for lapse in alike]
        why = f" {literal(alike[0].why)}" if len(alike) == 1 and not only else ""
        next_step = (
            "Read what is proposed now, and decide again."
            if is_proposed_again
            else "Sweep again, so that the change is read and a new proposal comes to Review."
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(f"**The approval of {numbers(keys)} lapsed.**{why} {next_step}", icon=":material/timer_off:")
            if is_proposed_again:
                query = {"search": " ".join(f"{key}" for key in keys[:50])}
                st.page_link(links.page("review"), label="Review again", query_params=query)
            elif visit.can_decide:
                is_swept = guidance.under_way(visit).started_here.issuperset(keys)
                again = (visit, keys)
                st.button("Sweep again", "sweep_lapsed", disabled=is_swept, on_click=guidance.sweep_again, args=again)
