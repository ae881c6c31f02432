"""The audit log, with its filters in the address."""

from typing import Any

import streamlit as st

from dashboard import downloads, filters
from dashboard.markup import draw, literal, quiet
from dashboard.tables import audit_table
from dashboard.visit import Visit
from dashboard.words import spoken
from pipeline.errors import UserError
from pipeline.quantities import counted
from pipeline.sources.references import parse_reference
from store.audit import AuditFilter, AuditLog
from store.proposals import Event

_LINES = 50
_LONGEST_TEXT = 200
_COLUMNS = ("repo", "number", "at", "event", "by", "detail")


def show(visit: Visit) -> None:
    log = AuditLog(visit.store.database)
    try:
        chosen = _filter_bar(log)
    except UserError as error:
        st.error(literal(str(error)))
        return
    page = filters.page_number()
    found = log.page(chosen, _LINES, page)
    if found.total and not found.entries:
        page = -(-found.total // _LINES)
        found = log.page(chosen, _LINES, page)
    if not found.total and chosen != AuditFilter():
        st.info("No entry matches this filter.", icon=":material/search_off:")
        return
    draw(quiet(f"{counted(found.total, 'entry', 'entries')}, the latest first."), audit_table(found.entries))
    filters.pager(page, found.total, _LINES)
    if found.total:
        downloads.records("audit", _COLUMNS, lambda: _lines(log, chosen))


def _lines(log: AuditLog, chosen: AuditFilter) -> list[tuple[object, ...]]:
    entries = reversed(log.page(chosen).entries)
    return [(*entry.key, entry.at, entry.event, entry.actor, entry.detail) for entry in entries]


def _filter_bar(log: AuditLog) -> AuditFilter:
    issue, actor, text = (st.query_params.get(name, "").strip()[:_LONGEST_TEXT] for name in ("issue", "by", "text"))
    events = [Event(name) for name in st.query_params.get_all("event") if name in tuple(Event)]
    with st.container(horizontal=True, gap="xsmall"):
        box: dict[str, Any] = {"label_visibility": "collapsed", "max_chars": _LONGEST_TEXT}
        st.text_input("Issue", placeholder="Issue", width=170, **box, **filters.bound("issue", issue))
        hidden: dict[str, Any] = {"placeholder": "Event", "label_visibility": "collapsed", "width": 290}
        st.multiselect("Event", list(Event), format_func=spoken, **hidden, **filters.bound("event", events))
        filters.choice("by", "By", log.actors(), actor, str)
        st.text_input("Text", placeholder="Search the details", **box, **filters.bound("text", text))
    repo, number = parse_reference(issue) if issue else (None, None)
    return AuditFilter(repo, number, tuple(events), actor or None, search=text or None)
