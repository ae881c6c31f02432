"""The confirmations before a batch of proposals is approved or rejected."""

from collections import Counter
from collections.abc import Callable, Mapping

import streamlit as st

from dashboard import decisions
from dashboard.markup import draw, html, join, literal, table
from dashboard.visit import Visit
from dashboard.words import counted, spoken
from pipeline.actions import deciding
from store.issues import IssueKey
from store.proposals import Proposal, Ticket


@st.dialog("Approve the selected proposals?", width="medium")
def confirm_approval(visit: Visit, batch: Mapping[IssueKey, Ticket], audit: Callable[[], None]) -> None:
    proposals = _proposals(visit, batch)
    _tally(proposals)
    if doubtful := sum(not each.preselected for each in proposals):
        st.markdown(f"You ticked {counted(doubtful, 'proposal')} that “Select all” leaves out.")
    if warning := deciding.closure_warning(proposals, visit.config, visit.now.date()):
        st.warning(literal(warning), icon=":material/update:")
    settings = visit.config.dashboard
    if len(batch) >= settings.audit_from:
        label = f"This is a large batch. Read {min(settings.audit_size, len(batch))} at random first"
        if st.button(label, key="audit_first", icon=":material/shuffle:", width="stretch"):
            audit()
            st.rerun()
    note = ""
    if any(each.actions.comment and not each.note for each in proposals):
        need = "required" if visit.config.actions.require_note else "optional"
        note = st.text_area(f"Your own note, for each comment that has none ({need})", key="batch_note", height=68)
    can_post = decisions.can_post()
    if not can_post:
        st.caption("There is no GitHub token, so nothing will be posted. The Posting page shows what would be.")
    with st.container(horizontal=True, horizontal_alignment="right"):
        only = st.button("Approve", key="confirm_approve", type="secondary" if can_post else "primary")
        post = can_post and st.button("Approve and post", key="confirm_post", type="primary")
    if only or post:
        tickets = list(batch.values())
        decided = deciding.approve(visit.store, visit.config, tickets, visit.name, visit.now, note=note or None)
        decisions.report(decided, "Approved")
        if post and decided.done:
            decisions.start_posting(visit)
        st.rerun()


@st.dialog("Reject the selected proposals?")
def confirm_rejection(visit: Visit, batch: Mapping[IssueKey, Ticket]) -> None:
    tally = deciding.tally(_proposals(visit, batch))
    st.markdown(f"On **{counted(tally.issues, 'issue')}**, this drops {tally}.")
    st.caption("They are proposed again only if the verdict changes.")
    reason = st.text_input("Why, for the audit log (optional)", key="batch_reason")
    with st.container(horizontal=True, horizontal_alignment="right"):
        if st.button("Reject", key="confirm_reject", type="primary"):
            decided = deciding.reject(visit.store, list(batch.values()), visit.name, visit.now, reason)
            decisions.report(decided, "Rejected")
            st.rerun()


def _proposals(visit: Visit, batch: Mapping[IssueKey, Ticket]) -> list[Proposal]:
    return list(visit.store.proposals.by_id([ticket.id for ticket in batch.values()]).values())


def _tally(proposals: list[Proposal]) -> None:
    tally = deciding.tally(proposals)
    counts = {"Issues": tally.issues, "Comments": tally.comments, "Labels": tally.labels, "Closures": tally.closures}
    tiles = (html('<div class="tile"><span>{}</span> <b>{:,}</b></div>', *each) for each in counts.items())
    kinds = Counter((each.kind, ", ".join(each.actions.describe())) for each in proposals)
    rows = [[spoken(kind), spoken(actions), count] for (kind, actions), count in kinds.most_common()]
    shown = table(["Proposal", "Actions", "Issues"], rows, figures=[2])
    draw(html('<div class="stack"><div class="tiles small">{}</div>{}</div>', join(tiles), shown))
