"""An issue's proposal: edit its comment, add a note, and approve or reject it."""

from dataclasses import dataclass, replace

import streamlit as st

from dashboard import decisions
from dashboard.markup import draw, html, join, literal, our_comment, quiet
from dashboard.notices import tell
from dashboard.views import posting
from dashboard.visit import Visit
from dashboard.words import spoken
from pipeline.actions import deciding
from pipeline.errors import UserError
from store.issues import IssueKey
from store.proposals import Proposal, State, Ticket


@dataclass(frozen=True)
class _Draft:
    """What the maintainer has changed and not saved. None is as it was."""

    comment: str | None = None
    note: str | None = None
    close: bool | None = None

    def applied_to(self, proposal: Proposal) -> Proposal:
        """For the preview alone. Saving goes through `deciding.edit`, which has the checks."""
        actions = replace(proposal.actions, comment=self.comment or proposal.actions.comment)
        if self.close is not None:
            actions = replace(actions, close=proposal.offered_close if self.close else None)
        note = proposal.note if self.note is None else self.note.strip()
        return replace(proposal, actions=actions, note=note, edited=proposal.edited or bool(self.comment))


def show(visit: Visit, key: IssueKey) -> None:
    proposal = next(iter(visit.store.proposals.get([key])), None)
    with st.card("Proposal", height="content"):
        _rescue_draft(key, proposal)
        if not proposal or proposal.state == State.NOTHING:
            draw(quiet(f"Nothing to post. {proposal.why if proposal else 'The next sweep drafts a proposal.'}"))
        elif proposal.state == State.PROPOSED and visit.can_decide:
            _editable(visit, proposal)
        else:
            _settled(visit, proposal)


def _widget(name: str, ticket: Ticket) -> str:
    """A widget belongs to one revision, so that no click or text meant for it can reach a later one."""
    return f"{name}_{ticket.id}_{ticket.revision}"


def _typed(proposal: Proposal) -> _Draft:
    stored = {"comment": proposal.actions.comment, "note": proposal.note, "close": bool(proposal.actions.close)}
    typed = {name: st.session_state.get(_widget(name, proposal.ticket), value) for name, value in stored.items()}
    return _Draft(**{name: value for name, value in typed.items() if value != stored[name]})


def _rescue_draft(key: IssueKey, proposal: Proposal | None) -> None:
    """If the proposal changed under the maintainer's hands, says so, and gives back what was typed."""
    seen: Proposal | None = st.session_state.pop("editing", None)
    still_open = seen and seen.key == key and _widget("approve", seen.ticket) in st.session_state
    if not seen or not still_open or (proposal and proposal.ticket == seen.ticket):
        return
    draft = _typed(seen)
    unsaved = "\n\n".join(text for text in (draft.comment, draft.note) if text)
    st.warning("Somebody else, or a sweep, changed this proposal while you had it open. This is how it stands now.")
    if unsaved:
        st.caption("What you had typed was not saved:")
        st.code(unsaved, language=None, wrap_lines=True)


def _editable(visit: Visit, proposal: Proposal) -> None:
    st.session_state["editing"] = proposal
    ticket, draft = proposal.ticket, _typed(proposal)
    shown = draft.applied_to(proposal)
    doubt = proposal.why and html('<p class="doubt">{}</p>', proposal.why)
    hint = proposal.fix_note and quiet(proposal.fix_note)
    draw(html('<div class="stack">{}</div>', join([decisions.action_pills(shown), doubt, hint])))
    if proposal.actions.comment:
        previewing, editing = st.tabs(["Preview", "Edit"])
        with previewing:
            draw(our_comment(deciding.preview(shown, visit.config, visit.name) or ""))
        with editing, st.container(key="editor_comment"):
            st.text_area(
                "Comment", proposal.actions.comment, 300, key=_widget("comment", ticket), label_visibility="collapsed"
            )
        need = "required" if visit.config.actions.require_note else "optional"
        st.text_area(f"Your own note ({need})", proposal.note, 68, key=_widget("note", ticket))
    if proposal.offered_close:
        label = f"Close the issue as {spoken(proposal.offered_close)}"
        st.checkbox(label, bool(proposal.actions.close), key=_widget("close", ticket))
    if warning := deciding.closure_warning([shown], visit.config, visit.now.date()):
        st.warning(literal(warning), icon=":material/update:")
    with st.container(horizontal=True, gap="xsmall"):
        st.button("Approve", _widget("approve", ticket), type="primary", on_click=_save, args=(visit, proposal, True))
        st.button("Reject", _widget("reject", ticket), on_click=_reject, args=(visit, ticket))
        if proposal.actions.comment or proposal.offered_close:
            st.button("Save for later", _widget("save", ticket), on_click=_save, args=(visit, proposal, False))


def _save(visit: Visit, proposal: Proposal, approving: bool) -> None:
    draft, ticket = _typed(proposal), proposal.ticket
    if draft != _Draft():
        try:
            changes = {"comment": draft.comment, "note": draft.note}
            ticket = deciding.edit(visit.store, ticket, visit.name, visit.now, **changes, close=draft.close).ticket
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


def _reject(visit: Visit, ticket: Ticket) -> None:
    st.session_state.pop("editing", None)
    decisions.decide(visit, deciding.reject, [ticket], "Rejected")


def _settled(visit: Visit, proposal: Proposal) -> None:
    undecided = proposal.state == State.PROPOSED
    text = deciding.preview(proposal, visit.config, proposal.decided_by or "a maintainer")
    shown = [decisions.action_pills(proposal) if undecided else posting.standing(proposal), text and our_comment(text)]
    draw(html('<div class="stack">{}</div>', join(shown)))
    if not visit.can_decide:
        return
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
        posting.buttons(visit, proposal)
        if proposal.state == State.APPROVED and not proposal.progress.tried:
            st.button("Edit again", _widget("reopen", proposal.ticket), on_click=_reopen, args=(visit, proposal.ticket))
        if proposal.state == State.REJECTED and not proposal.progress.tried:
            name = _widget("approve", proposal.ticket)
            st.button("Approve after all", name, on_click=_save, args=(visit, proposal, True))
    decisions.queue_reminder(visit)


def _reopen(visit: Visit, ticket: Ticket) -> None:
    try:
        deciding.edit(visit.store, ticket, visit.name, visit.now)
    except UserError as error:
        tell("error", literal(str(error)))
