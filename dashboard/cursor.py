"""Which row of Review is open. It is in the address, and moves on when its proposal leaves the list."""

import json
from collections.abc import Sequence

import streamlit as st

from store.issues import IssueKey, digest

# Only our own text and a digest go into it. It runs once for each row that opens, since the text differs by row.
# The page arrives in parts, each of which may move the row, so it is kept in view until the visitor does something.
_SCROLL = """<script>/* {} */ {{
const scroll = () => document.querySelector({})?.scrollIntoView();
const watcher = new MutationObserver(scroll);
watcher.observe(document.body, {{childList: true, subtree: true}});
for (const event of ["wheel", "pointerdown", "keydown"]) {{
  addEventListener(event, () => watcher.disconnect(), {{capture: true, once: true}});
}}
scroll();
}}</script>"""
_OPEN_ROW = '[class*="st-key-row_open_"]'


def skipped() -> set[IssueKey]:
    """What this visitor has put off. The keys pass over it, until it is opened by a click or the tab is reloaded."""
    keys: set[IssueKey] = st.session_state.setdefault("skipped", set())
    return keys


def place(keys: Sequence[IssueKey], page_size: int) -> IssueKey | None:
    """The open row among ``keys``, which are the whole list. The address is turned to its page."""
    before: Sequence[IssueKey] = st.session_state.get("listed", ())
    st.session_state["listed"] = keys
    found = _named(keys)
    if not found and (gone := _named(before)):
        left = {*keys, gone}
        remaining = [key for key in before if key in left]
        found = beside(remaining, gone, 1) or beside(remaining, gone, -1)
    if "open" in st.query_params:
        _keep("open", str(found) if found else None)
    if found:
        page = keys.index(found) // page_size + 1
        _keep("page", str(page) if page > 1 else None)
    return found


def beside(keys: Sequence[IssueKey], key: IssueKey | None, step: int) -> IssueKey | None:
    """The nearest that is not skipped, after ``key`` or before it. With no ``key``, the first."""
    ordered = keys[::step]
    onward = ordered[ordered.index(key) + 1 :] if key in ordered else ordered
    return next((other for other in onward if other not in skipped()), None)


def open_row(key: IssueKey | None) -> None:
    if key:
        skipped().discard(key)
    _keep("open", str(key) if key else None)


def step(by: int) -> None:
    keys = st.session_state["listed"]
    if target := beside(keys, _named(keys), by):
        open_row(target)


def skip(key: IssueKey) -> None:
    skipped().add(key)
    open_row(beside(st.session_state["listed"], key, 1))


def scroll_to(key: IssueKey) -> None:
    with st.container(key="scroll", width="content"):
        st.html(_SCROLL.format(digest(key), json.dumps(_OPEN_ROW)), unsafe_allow_javascript=True)


def _named(keys: Sequence[IssueKey]) -> IssueKey | None:
    """The address may have a bare number."""
    if not (asked := st.query_params.get("open")):
        return None
    repo, _, number = asked.rpartition("#")
    return next((key for key in keys if str(key.number) == number and repo in ("", key.repo)), None)


def _keep(name: str, value: str | None) -> None:
    """Only a change, since each write is an entry in the browser's history."""
    if value is None:
        st.query_params.pop(name, None)
    elif st.query_params.get(name) != value:
        st.query_params[name] = value
