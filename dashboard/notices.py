"""Messages that outlive the click that caused them, and warnings that several pages share."""

import shlex
from typing import Literal

import streamlit as st

from dashboard import live
from dashboard.markup import heading
from dashboard.visit import Visit
from pipeline.environments.history import newer_than

Level = Literal["success", "info", "warning", "error"]


def tell(level: Level, message: str) -> None:
    """Shows ``message``, which is Markdown, at the foot of the window, where it is always in view."""
    st.session_state.setdefault("notices", []).append((level, message))


def draw_notices() -> None:
    """Called after the page, which may have told something too."""
    if notices := live.lasting("notices", st.session_state.pop("notices", [])):
        with st.bottom.container(horizontal=True, wrap=False, vertical_alignment="center", key="notices"):
            with st.container(gap="xsmall"):
                for level, message in notices:
                    getattr(st, level)(message)
            st.button("Dismiss", "dismiss", type="tertiary", on_click=live.forget, args=("notices",))


def say_read_only(visit: Visit) -> None:
    text = "This dashboard is read-only: nothing can be approved, edited, run or posted from it."
    if visit.store.database.is_copy:
        text += " Its store has an earlier format, so it shows a copy that was made when it started."
    st.caption(f":material/lock: {text}")


def warn_of_newer_release(visit: Visit, current: str | None) -> None:
    if current and (newer := newer_than(current, visit.config.environments.folder, visit.now.date())):
        st.warning(
            f"These verdicts are for torch {current}, and {newer} is out. A bug could have come back or gone since. "
            f"To be sure, run `torchscrub envs add {newer}` and sweep again.",
            icon=":material/update:",
        )


def nothing_swept(visit: Visit, title: str) -> None:
    heading(title, "There are no issues in this store yet.")
    st.markdown("Fill it with a sweep. This page then fills by itself.")
    settings = ["--config", str(visit.site.config_file)] if visit.site.config_file else []
    here = shlex.join(["--store", str(visit.store.folder), *settings])
    st.code(f"torchscrub sweep --repo pytorch/pytorch --limit 200 {here}", language="bash", wrap_lines=True)
    st.markdown("Or look around first, with a small example backlog:")
    st.code(f"torchscrub demo {here}", language="bash", wrap_lines=True)
    live.follow(visit)
