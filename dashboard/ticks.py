"""The boxes by which proposals are selected.

With every click, a browser sends the values of all its boxes. After "Select all" or "Clear" it may not have redrawn
them yet, and their old values would pass for clicks. So a box is never changed from here: it is replaced by a new one,
and what a replaced box says is ignored.
"""

from collections import Counter

import streamlit as st

from dashboard import decisions
from store.proposals import Proposal


def box(proposal: Proposal) -> None:
    ticked = proposal.key in decisions.selection()
    if st.session_state.get(_current(proposal)) != ticked:
        _replaced()[proposal.id] += 1
    key = _current(proposal)
    st.checkbox(
        f"Select #{proposal.number}",
        ticked,
        key=key,
        label_visibility="collapsed",
        on_change=_toggle,
        args=(key, proposal),
    )


def _replaced() -> Counter[int]:
    counts: Counter[int] = st.session_state.setdefault("replaced_boxes", Counter())
    return counts


def _current(proposal: Proposal) -> str:
    return f"tick_{proposal.id}_{proposal.revision}_{_replaced()[proposal.id]}"


def _toggle(key: str, proposal: Proposal) -> None:
    if key != _current(proposal) or key not in st.session_state:
        return
    if st.session_state[key]:
        decisions.selection()[proposal.key] = proposal.ticket
    else:
        decisions.selection().pop(proposal.key, None)
