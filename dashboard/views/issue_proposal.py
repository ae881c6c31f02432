"""An issue's proposal: edit its comment, add a note, and approve or reject it."""

from typing import Any

import streamlit as st

from dashboard import decisions, edits, live
from dashboard.edits import widget
from dashboard.markup import draw, html, join, literal, our_comment, quiet
from dashboard.notices import tell
from dashboard.views import confirming, standing
from dashboard.visit import Visit
from dashboard.words import spoken
from pipeline.actions import deciding
from pipeline.actions.background import posting_status
from pipeline.actions.record import distrust
from pipeline.errors import UserError
from store.issues import IssueKey
from store.proposals import QUEUED, Proposal, State


def show(visit: Visit, key: IssueKey) -> None:
    proposal = next(iter(visit.store.proposals.get([key])), None)
    with st.card("Proposal", height="content"):
        _rescue_edit(key, proposal)
        if not proposal or proposal.state == State.NOTHING:
            draw(quiet(f"Nothing to post. {proposal.why if proposal else 'The next sweep drafts a proposal.'}"))
        elif proposal.state == State.PROPOSED and visit.can_decide:
            _editable(visit, proposal)
        else:
            _settled(visit, proposal)
        if proposal and proposal.set_aside and proposal.state in (State.NOTHING, State.PROPOSED):
            st.caption("Written by a maintainer for an earlier draft, and not posted:")
            st.code(proposal.set_aside, language=None, wrap_lines=True)
    confirming.open_asked()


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


def _editable(visit: Visit, proposal: Proposal) -> None:
    st.session_state["editing"] = proposal
    ticket, shown = proposal.ticket, edits.applied(proposal)
    why = distrust(visit.store, visit.config).reasons.get(proposal.id, proposal.why)
    doubt = why and html('<p class="doubt">{}</p>', why)
    hint = proposal.fix_note and quiet(proposal.fix_note)
    draw(html('<div class="stack">{}</div>', join([decisions.action_pills(shown), doubt, hint])))

    def kept(name: str) -> dict[str, Any]:
        return {"key": widget(name, ticket), "on_change": edits.keep, "args": (proposal,)}

    if proposal.actions.comment:
        previewing, editing = st.tabs(["Preview", "Edit"])
        with previewing:
            draw(our_comment(deciding.preview(shown, visit.config, visit.name) or ""))
        with editing, st.container(key="editor_comment"):
            st.text_area("Comment", shown.actions.comment, 300, label_visibility="collapsed", **kept("comment"))
        need = "required" if visit.config.actions.require_note else "optional"
        st.text_area(f"Your own note ({need})", shown.note, 68, **kept("note"))
    if proposal.offered_close:
        st.checkbox(f"Close the issue as {spoken(proposal.offered_close)}", bool(shown.actions.close), **kept("close"))
    if warning := deciding.closure_warning([shown], visit.config, visit.now.date()):
        st.warning(literal(warning), icon=":material/update:")
    with st.container(horizontal=True, gap="xsmall"):
        st.button("Approve", widget("approve", ticket), type="primary", on_click=_save, args=(visit, proposal, True))
        rejection = (confirming.confirm_rejection, visit, {proposal.key: ticket})
        st.button("Reject…", widget("reject", ticket), on_click=confirming.ask, args=rejection)
        if proposal.actions.comment or proposal.offered_close:
            st.button("Save for later", widget("save", ticket), on_click=_save, args=(visit, proposal, False))
    if edits.of(proposal):
        st.caption("Your edit is not saved. It lasts until this tab is closed or reloaded, and goes with an approval.")


def _save(visit: Visit, proposal: Proposal, approving: bool) -> None:
    edits.keep(proposal)  # a box's own callback may come after this one
    try:
        ticket = edits.save(visit, proposal.key, proposal.ticket)
    except UserError as error:
        tell("error", f"Not saved. {literal(str(error))}")
        return
    if proposal.key in decisions.selection():
        decisions.selection()[proposal.key] = ticket
    st.session_state.pop("editing", None)
    if approving:
        decisions.report(deciding.approve(visit.store, visit.config, [ticket], visit.name, visit.now), "Approved")
    else:
        tell("success", "Saved. It still waits for a decision.")


def _settled(visit: Visit, proposal: Proposal) -> None:
    undecided = proposal.state == State.PROPOSED
    text = deciding.preview(proposal, visit.config, "a maintainer")  # an approved one has its text, with the name
    shown = [decisions.action_pills(proposal) if undecided else standing.summary(proposal), text and our_comment(text)]
    draw(html('<div class="stack">{}</div>', join(shown)))
    being_sent = (
        proposal.state in QUEUED and proposal.id in posting_status(visit.store, visit.config, visit.now).sending
    )
    if being_sent:
        live.follow(visit)
    if not visit.can_decide:
        return
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
        standing.buttons(visit, proposal, being_sent=being_sent)
        if proposal.state == State.REJECTED and proposal.can_reopen:
            name = widget("approve", proposal.ticket)
            st.button("Approve after all", name, on_click=_save, args=(visit, proposal, True))
    decisions.queue_reminder(visit)
