"""What a visitor has changed in proposals and not saved yet.

Streamlit forgets a widget's value once the widget is off the page, so each change is copied out of it here.
"""

from dataclasses import dataclass, replace

import streamlit as st

from dashboard.visit import Visit
from pipeline.actions import deciding
from store.issues import IssueKey
from store.proposals import Proposal, Ticket


@dataclass(frozen=True)
class ProposalEdit:
    """Of one revision of a proposal. None is as it was."""

    ticket: Ticket
    comment: str | None = None
    note: str | None = None
    close: bool | None = None


def unsaved() -> dict[IssueKey, ProposalEdit]:
    edits: dict[IssueKey, ProposalEdit] = st.session_state.setdefault("unsaved_edits", {})
    return edits


def of(proposal: Proposal) -> ProposalEdit | None:
    edit = unsaved().get(proposal.key)
    return edit if edit and edit.ticket == proposal.ticket else None


def widget(name: str, ticket: Ticket) -> str:
    """A widget belongs to one revision, so that no click or text meant for it can reach a later one."""
    return f"{name}_{ticket.id}_{ticket.revision}"


def keep(proposal: Proposal) -> None:
    """Copies what the proposal's widgets hold. If they are on a tab that is not open, the edit stays as it is."""
    stored, edited = _values(proposal), _values(applied(proposal))
    typed = {name: st.session_state.get(widget(name, proposal.ticket), value) for name, value in edited.items()}
    if changed := {name: value for name, value in typed.items() if value != stored[name]}:
        unsaved()[proposal.key] = ProposalEdit(proposal.ticket, **changed)
    else:
        unsaved().pop(proposal.key, None)


def _values(proposal: Proposal) -> dict[str, object]:
    return {"comment": proposal.actions.comment, "note": proposal.note, "close": bool(proposal.actions.close)}


def applied(proposal: Proposal) -> Proposal:
    """For showing alone. Saving goes through `deciding.edit`, which has the checks."""
    if not (edit := of(proposal)):
        return proposal
    actions = replace(proposal.actions, comment=edit.comment or proposal.actions.comment)
    if edit.close is not None:
        actions = replace(actions, close=proposal.offered_close if edit.close else None)
    note = proposal.note if edit.note is None else edit.note.strip()
    return replace(proposal, actions=actions, note=note, edited=proposal.edited or bool(edit.comment))


def save(visit: Visit, key: IssueKey, ticket: Ticket) -> Ticket:
    """Returns the ticket of the proposal with its edit, if it has one. A refusal is a `UserError`."""
    edit = unsaved().get(key)
    if not edit or edit.ticket != ticket:
        return ticket
    saved = deciding.edit(
        visit.store, ticket, visit.name, visit.now, comment=edit.comment, note=edit.note, close=edit.close
    )
    del unsaved()[key]
    return saved.ticket
