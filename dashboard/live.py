"""The one way in which a page follows running work: the whole page is drawn again every few seconds.

Pages use no timed fragments. A fragment refreshes only itself, so the counts and rows around it go stale, and its call
for a whole redraw overwrites a click on another page that is on its way.
"""

from typing import TypeVar

import streamlit as st
from streamlit.delta_generator_singletons import context_dg_stack, get_default_dg_stack_value

from dashboard.visit import Visit

Shown = TypeVar("Shown")

_LEAST_SECONDS = 1.0  # Streamlit refuses less
# Streamlit fades all that a slow drawing has not reached yet, which would make a followed page blink.
_NO_FADING = '<style>[data-stale="true"] { opacity: 1 !important; }</style>'


def follow(visit: Visit, seconds: float | None = None) -> None:
    """Has the page drawn again shortly. It stops after the first drawing that does not call this.

    The wait begins when a drawing ends, starts anew at a click, and pauses while a dialog is open.
    """
    st.set_page_config(run_every=max(_LEAST_SECONDS, seconds or visit.config.dashboard.refresh_seconds))
    st.html(_NO_FADING)
    st.session_state["followed"] = st.session_state["place"]


def lasting(name: str, message: Shown) -> Shown:
    """``message``, or if that is empty, the last one of this name since the page began to follow.

    For what is said only once, which the next timed drawing would wipe out before it has been read.
    """
    messages: dict[str, Shown] = st.session_state["lasting"]
    if message:
        messages[name] = message
    return messages.get(name, message)


def forget(name: str) -> None:
    st.session_state["lasting"].pop(name, None)


def enter(path: str) -> None:
    """Called before each drawing of the page at ``path``."""
    st.session_state["place"] = (path, st.query_params.to_dict())
    if st.session_state.pop("followed", None) != st.session_state["place"]:
        st.session_state["lasting"] = {}


def leave_fragment() -> None:
    """Makes a drawing of the whole page start at the top.

    After a fragment, such as a dialog, has run by itself, Streamlit 1.69 stays inside its container. With
    `runner.fastReruns` off, a click that comes just as that run ends is served by the same thread, and the whole page
    is drawn into that container. The browser may have dropped it by then, and goes white: "Bad delta path index".
    """
    context_dg_stack.set(get_default_dg_stack_value())
