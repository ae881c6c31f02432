"""Messages that outlive the click that caused them, and warnings that several pages share."""

from typing import Literal

import streamlit as st

from dashboard import live
from dashboard.markup import heading
from dashboard.visit import Visit
from pipeline.environments.history import newer_than

Level = Literal["success", "info", "warning", "error"]


def tell(level: Level, message: str) -> None:
    """Shows ``message``, which is Markdown, at the top of the next page that is drawn."""
    st.session_state.setdefault("notices", []).append((level, message))


def draw_notices() -> None:
    # The container is always there, so that a notice does not shift the widgets below it and reset them.
    with st.container(key="notices"):
        for level, message in live.lasting("notices", st.session_state.pop("notices", [])):
            getattr(st, level)(message)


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


def nothing_swept(title: str) -> None:
    heading(title, "There are no issues in this store yet.")
    st.markdown("Fill it with a sweep. You can keep this page open meanwhile.")
    st.code("torchscrub sweep --repo pytorch/pytorch --limit 200", language="bash")
    st.markdown("Or look around first: `torchscrub demo` sweeps a small example backlog.")
