"""The confirmations before proposals are approved, rejected or undone."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from dashboard import decisions, edits
from dashboard.markup import draw, html, join, literal, table
from dashboard.notices import tell
from dashboard.visit import Visit
from dashboard.words import numbers, spoken
from pipeline.actions import batches, deciding
from pipeline.actions.record import distrust
from pipeline.errors import UserError
from pipeline.quantities import counted
from store.issues import IssueKey
from store.proposals import Proposal, Ticket

_UNDOING = "reopen, restore the labels and delete our comment"


def ask(dialog: Callable[..., None], *arguments: object) -> None:
    """For a button's ``on_click``, which also works if posting has moved the button's row off the page meanwhile."""
    st.session_state["asked"] = partial(dialog, *arguments)


def key(shortcut: str) -> dict[str, Any]:
    """The argument that gives a button a key. It has none behind a dialog, where a stray letter would act unseen."""
    return {"shortcut": None if "asked" in st.session_state else shortcut}


def open_asked() -> None:
    if dialog := st.session_state.pop("asked", None):
        dialog()


@st.dialog("Approve the selected proposals?", width="medium", on_dismiss="rerun")
def confirm_approval(visit: Visit, batch: Mapping[IssueKey, Ticket], audit: Callable[[], None]) -> None:
    stored = distrust(visit.store, visit.config).applied_to(_proposals(visit, batch))
    proposals = [edits.applied(proposal) for proposal in stored]
    _tally(proposals)
    if edited := [proposal.key for proposal in stored if edits.of(proposal)]:
        st.markdown(f"This includes your unsaved edits of {numbers(edited)}.")
    if doubtful := sum(not proposal.preselected for proposal in proposals):
        st.markdown(f"You ticked {counted(doubtful, 'proposal')} that “Select all” leaves out.")
    if warning := deciding.closure_warning(proposals, visit.config, visit.now.date()):
        st.warning(literal(warning), icon=":material/update:")
    settings = visit.config.dashboard
    if len(batch) >= settings.audit_from:
        label = f"This is a large batch. Read {min(settings.audit_size, len(batch))} at random first"
        if st.button(label, key="audit_first", icon=":material/shuffle:", width="stretch"):
            audit()
            st.rerun()
    note, findings = "", {finding.key: finding for finding in visit.store.findings.get(list(batch))}
    lacking = {
        one.key: why for one in proposals if (why := deciding.why_note_is_missing(one, findings[one.key], visit.config))
    }
    if any(proposal.actions.comment and not proposal.note for proposal in proposals):
        need = "required" if lacking else "optional"
        note = st.text_area(f"Your own note, for each comment that has none ({need})", key="batch_note", height=68)
    can_post = decisions.can_post()
    if not can_post:
        st.caption("There is no GitHub token, so nothing will be posted. The Posting page shows what would be.")
    with st.container(horizontal=True, horizontal_alignment="right"):
        only = st.button("Approve", key="confirm_approve", type="secondary" if can_post else "primary")
        post = can_post and st.button("Approve and post", key="confirm_post", type="primary")
    if (only or post) and lacking and not note.strip():
        st.error(f"Nothing is approved yet. {numbers(list(lacking))}: {next(iter(lacking.values()))}")
    elif only or post:
        tickets = _with_edits_saved(visit, batch)
        decided = deciding.approve(visit.store, visit.config, tickets, visit.name, visit.now, note=note.strip() or None)
        decisions.report(decided, "Approved")
        if post and decided.done:
            decisions.start_posting(visit, {proposal.id for proposal in decided.done})
        st.rerun()


def _with_edits_saved(visit: Visit, batch: Mapping[IssueKey, Ticket]) -> list[Ticket]:
    tickets = []
    for key, ticket in batch.items():
        try:
            tickets.append(edits.save(visit, key, ticket))
        except UserError as error:
            tell("error", f"Not approved, since its edit cannot be saved. {literal(str(error))}")
    return tickets


@st.dialog("Reject?", on_dismiss="rerun")
def confirm_rejection(visit: Visit, batch: Mapping[IssueKey, Ticket]) -> None:
    st.markdown(f"On **{numbers(list(batch))}**, this drops {deciding.tally(_proposals(visit, batch))}.")
    st.caption("It is proposed again only if the verdict changes, or if you reopen it on the Posting page.")
    with st.form("rejection", border=False):
        label = "Why? Other maintainers see it, and it is not posted (optional)"
        reason = st.text_input(label, key="batch_reason", max_chars=deciding.LONGEST_REASON)
        with st.container(horizontal=True, horizontal_alignment="right"):
            confirmed = st.form_submit_button("Reject", key="confirm_reject", type="primary", shortcut="Enter")
    if confirmed:
        decisions.report(deciding.reject(visit.store, list(batch.values()), visit.name, visit.now, reason), "Rejected")
        st.rerun()


@st.dialog("Undo this post?", on_dismiss="rerun")
def confirm_undo(visit: Visit, proposal: Proposal) -> None:
    st.markdown(f"On **#{proposal.number}**: {_UNDOING}.")
    if _undo_confirmed():
        decisions.queue_and_post(visit, deciding.undo, [proposal.ticket], "Queued the undo of")
        st.rerun()


@st.dialog("Undo this batch?", on_dismiss="rerun")
def confirm_batch_undo(visit: Visit, number: int) -> None:
    batch = batches.find(visit.store, str(number))
    st.markdown(f"Batch {number}, approved by {literal(batch.approved_by)}, has {batches.standing(batch)}.")
    st.markdown(f"Its posting stops, and what is not posted returns to Review. On the other issues we {_UNDOING}.")
    if not _undo_confirmed():
        return
    taken_back, undone = batches.undo(visit.store, number, visit.name, visit.now)
    decisions.report(taken_back, "Back in Review:")
    decisions.report(undone, "Queued the undo of", "info")
    own = batches.undoing(visit.store, number)
    if own and decisions.can_post():
        decisions.start_posting(visit, own)
    elif not own and not taken_back.done and not undone.done:
        tell("info", f"Nothing of batch {number} was left to undo.")
    st.rerun()


def _undo_confirmed() -> bool:
    st.caption("Notifications that GitHub has sent stay sent.")
    with st.container(horizontal=True, horizontal_alignment="right"):
        return st.button("Undo", key="confirm_undo", type="primary")


def _proposals(visit: Visit, batch: Mapping[IssueKey, Ticket]) -> list[Proposal]:
    return list(visit.store.proposals.by_id([ticket.id for ticket in batch.values()]).values())


def _tally(proposals: list[Proposal]) -> None:
    tally = deciding.tally(proposals)
    counts = {"Issues": tally.issues, "Comments": tally.comments, "Labels": tally.labels, "Closures": tally.closures}
    tiles = (html('<div class="tile"><span>{}</span> <b>{:,}</b></div>', *count) for count in counts.items())
    kinds = Counter((proposal.kind, ", ".join(proposal.actions.describe())) for proposal in proposals)
    rows = [[spoken(kind), spoken(actions), count] for (kind, actions), count in kinds.most_common()]
    shown = table(["Proposal", "Actions", "Issues"], rows, figures=[2])
    draw(html('<div class="stack"><div class="tiles small">{}</div>{}</div>', join(tiles), shown))
