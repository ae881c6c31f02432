"""An issue's proposal: approve or reject it, edit its comment, and add a note."""

from typing import Any

import streamlit as st

from dashboard import decisions, edits, live, queue
from dashboard.edits import widget
from dashboard.markup import draw, html, join, literal, our_comment, quiet
from dashboard.notices import tell
from dashboard.views import confirming, standing
from dashboard.views.opened import OpenedIssue
from dashboard.visit import Visit
from dashboard.words import spoken
from pipeline.actions import deciding
from pipeline.actions.background import posting_status
from pipeline.errors import UserError
from store.issues import IssueKey
from store.proposals import APPROVED, QUEUED, Proposal, State

_UNSAVED = "Your edit is not saved. It lasts until this tab is closed or reloaded, and goes with an approval."


def buttons(visit: Visit, opened: OpenedIssue) -> None:
    """What an undecided proposal would do, and the decision on it. For a horizontal container."""
    proposal = opened.proposal
    if not proposal or proposal.state != State.PROPOSED:
        return
    draw(join([decisions.action_pills(edits.applied(proposal)), decisions.edit_pills(proposal)], " "), fill=False)
    if not visit.can_decide:
        return
    ticket, approval = proposal.ticket, (visit, opened, proposal, True)
    st.button(
        "Approve", widget("approve", ticket), type="primary", on_click=_save, args=approval, **confirming.key("A")
    )
    rejection = (confirming.confirm_rejection, visit, {proposal.key: ticket})
    st.button("Reject…", widget("reject", ticket), on_click=confirming.ask, args=rejection, **confirming.key("X"))


def status(visit: Visit, opened: OpenedIssue) -> None:
    """What must be seen whichever tab is open: a change by somebody else, a warning, and how posting went."""
    proposal = opened.proposal
    _rescue_edit(opened.key, proposal)
    if not proposal or proposal.state == State.NOTHING:
        return
    if proposal.state != State.PROPOSED:
        _settled(visit, opened, proposal)
    elif visit.can_decide:
        st.session_state["editing"] = proposal


def comment(visit: Visit, opened: OpenedIssue) -> None:
    proposal = opened.proposal
    if not proposal or proposal.state == State.NOTHING:
        draw(quiet(f"Nothing to post. {proposal.why if proposal else 'The next sweep drafts a proposal.'}"))
    elif proposal.state == State.PROPOSED and visit.can_decide:
        _editable(visit, opened, proposal)
    elif text := deciding.preview(proposal, visit.config, "a maintainer"):  # an approved one has its text and name
        draw(html('<div class="post">{}</div>', our_comment(text)))
    else:
        draw(quiet("This proposal has no comment."))
    if proposal and proposal.set_aside and proposal.state in (State.NOTHING, State.PROPOSED):
        st.caption("Written by a maintainer for an earlier draft, and not posted:")
        st.code(proposal.set_aside, language=None, wrap_lines=True)


def _rescue_edit(key: IssueKey, proposal: Proposal | None) -> None:
    """If the proposal changed under the maintainer's hands, says so, and gives back what was typed."""
    ticket = proposal.ticket if proposal else None
    seen: Proposal | None = st.session_state.pop("editing", None)
    was_open = seen and seen.key == key and seen.ticket != ticket and widget("approve", seen.ticket) in st.session_state
    edit = edits.unsaved().get(key)
    lost = edits.unsaved().pop(key) if edit and edit.ticket != ticket else None
    if live.lasting("proposal changed", bool(was_open or lost)):
        st.warning("Somebody else, or a sweep, changed this proposal while you had it open. This is how it stands now.")
    if typed := live.lasting("typed", "\n\n".join(filter(None, (lost.comment, lost.note))) if lost else ""):
        st.caption("What you had typed was not saved:")
        st.code(typed, language=None, wrap_lines=True)


def _editable(visit: Visit, opened: OpenedIssue, proposal: Proposal) -> None:
    ticket, shown = proposal.ticket, edits.applied(proposal)

    def kept(name: str) -> dict[str, Any]:
        return {"key": widget(name, ticket), "on_change": edits.keep, "args": (proposal,)}

    previewing, editing = st.columns(2)
    with previewing:
        text = deciding.preview(shown, visit.config, visit.name)
        draw(html('<div class="post">{}</div>', our_comment(text)) if text else quiet("This proposal has no comment."))
    with editing:
        if proposal.actions.comment:
            need = "required" if deciding.why_note_is_missing(proposal, opened.finding, visit.config) else "optional"
            st.text_area(f"Your own note ({need})", shown.note, 68, **kept("note"))
            with st.container(key="editor_comment"):
                st.text_area("Comment", shown.actions.comment, 260, **kept("comment"))
        if proposal.offered_close:
            label = f"Close the issue as {spoken(proposal.offered_close)}"
            st.checkbox(label, bool(shown.actions.close), **kept("close"))
        if proposal.fix_note:
            draw(quiet(proposal.fix_note))
        if proposal.actions.comment or proposal.offered_close:
            st.button("Save for later", widget("save", ticket), on_click=_save, args=(visit, opened, proposal, False))
        if edits.of(proposal):
            st.caption(_UNSAVED)


def _save(visit: Visit, opened: OpenedIssue, proposal: Proposal, approving: bool) -> None:
    edits.keep(proposal)  # a box's own callback may come after this one
    if approving and (why := deciding.why_note_is_missing(edits.applied(proposal), opened.finding, visit.config)):
        tell("error", f"#{proposal.number} is not approved. {why}")
        st.query_params["tab"] = "Comment"
        return
    try:
        ticket = edits.save(visit, proposal.key, proposal.ticket)
    except UserError as error:
        tell("error", f"Not saved. {literal(str(error))}")
        return
    if proposal.key in decisions.selection():
        decisions.selection()[proposal.key] = ticket
    st.session_state.pop("editing", None)
    if not approving:
        tell("success", "Saved. It still waits for a decision.")
        return
    decisions.report(deciding.approve(visit.store, visit.config, [ticket], visit.name, visit.now), "Approved")


def _settled(visit: Visit, opened: OpenedIssue, proposal: Proposal) -> None:
    posting = posting_status(visit.store, visit.config, visit.now)
    being_sent = proposal.state in QUEUED and proposal.id in posting.sending
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center", border=True):
        draw(standing.summary(proposal))
        if visit.can_decide:
            standing.buttons(visit, proposal, being_sent=being_sent)
        if visit.can_decide and proposal.state == State.REJECTED and proposal.can_reopen:
            name = widget("approve", proposal.ticket)
            st.button("Approve after all", name, on_click=_save, args=(visit, opened, proposal, True))
    if being_sent or proposal.id in posting.left_over:
        queue.trouble(posting)
    queue.refused_undos([refused for refused in posting.refused_undos if refused.id == proposal.id])
    if proposal.state == State.LAPSED:
        queue.lapses(visit, only=proposal.key)
    if being_sent:
        live.follow(visit)
    if visit.can_decide and proposal.state in (*APPROVED, State.UNDOING):
        queue.reminder(visit, posting.running)
