"""The controls above a list. They write to the address, and the address alone says what is chosen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import streamlit as st

from dashboard import links
from dashboard.markup import literal
from dashboard.visit import Visit
from dashboard.words import spoken
from store.analytics_records import RateBasis
from store.browse import IssueFilter, Openness, Order
from store.diagnoses import TorchLayer
from store.findings import Kind, Verdict
from store.search import LONGEST_SEARCH
from store.symptoms import SymptomKind

_STAGES = {1: "all issues", 2: "actionable", 3: "with a script", 4: "run", 5: "decided"}


def bound(name: str, value: object) -> dict[str, Any]:
    """The arguments by which a widget shows ``value`` and keeps its changes in the address, under ``name``."""
    key = f"filter_{name}"
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: _keep(name, st.session_state[key])}


def _keep(name: str, value: object) -> None:
    st.query_params.pop("page", None)
    st.query_params.pop("open", None)
    if value:
        st.query_params[name] = [str(item) for item in value] if isinstance(value, list) else str(value)
    else:
        st.query_params.pop(name, None)


def choice(name: str, label: str, options: Sequence[str], value: str | None, text: Callable[[str], str]) -> None:
    """A box that may stay empty. A value from the address is offered even if no issue has it."""
    offered = [*options, *([value] if value and value not in options else [])]
    hidden: dict[str, Any] = {"placeholder": label, "label_visibility": "collapsed", "width": 140}
    st.selectbox(label, offered, index=None, format_func=text, **hidden, **bound(name, value or None))


def filter_bar(visit: Visit, chosen: IssueFilter, more: Callable[[IssueFilter], None]) -> None:
    """``more`` draws the controls that only this list has."""
    with st.container(horizontal=True, gap="xsmall"):
        st.text_input(
            "Search",
            placeholder="Search titles, labels, errors, numbers or a URL",
            max_chars=LONGEST_SEARCH,
            icon=":material/search:",
            label_visibility="collapsed",
            **bound("search", chosen.search[:LONGEST_SEARCH]),
        )
        st.selectbox(
            "Order",
            list(Order),
            format_func=lambda order: spoken(order).capitalize(),
            label_visibility="collapsed",
            icon=":material/sort:",
            width=190,
            **bound("order", chosen.order),
        )
    with st.container(horizontal=True, gap="xsmall"):
        more(chosen)
        choice("label", "Label", visit.browser.labels(), chosen.label, str)
        choice("symptom", "Symptom", list(SymptomKind), chosen.symptom, spoken)
        choice("layer", "Layer", list(TorchLayer), chosen.layer, str)
        releases = visit.browser.ladder()[::-1]
        choice("fixed_in", "Fixed in", releases, chosen.fixed_in, "fixed in {}".format)
        choice("introduced_in", "Introduced in", releases, chosen.introduced_in, "since {}".format)
    _chips(chosen)


def verdict_and_kind(chosen: IssueFilter) -> None:
    hidden: dict[str, Any] = {"placeholder": "Verdict", "label_visibility": "collapsed", "width": 230}
    st.multiselect("Verdict", list(Verdict), format_func=spoken, **hidden, **bound("verdict", list(chosen.verdict)))
    choice("kind", "Kind", list(Kind), chosen.kind, str)
    choice("openness", "Open or closed", list(Openness), chosen.openness, str)


def _chips(chosen: IssueFilter) -> None:
    """What came with a link from a chart or a table, and has no control of its own."""
    on = chosen.release or "some release"
    basis = f" ({chosen.basis})" if chosen.basis in (RateBasis.MEASURED, RateBasis.INFERRED) else ""
    change = f"{spoken(chosen.before or 'any verdict')} to {spoken(chosen.after or 'another')}"
    chips = {
        ("age",): chosen.age and f"age: {chosen.age}",
        ("reached",): chosen.reached and _STAGES.get(chosen.reached),
        ("stopped",): chosen.stopped and f"stopped at: {_STAGES.get(chosen.stopped)}",
        ("only",): chosen.only and f"{len(chosen.only)} chosen issues",
        ("need",): chosen.need and f"needs {chosen.need}",
        ("release", "state", "basis"): (chosen.state or chosen.basis)
        and f"{spoken(chosen.state or 'any state')} on {on}{basis}",
        ("release", "change"): chosen.change and f"{spoken(chosen.change)} in {on}",
        ("regressed",): chosen.regressed and "fixed, then came back",
        ("span",): chosen.span and f"time to fix: {chosen.span}",
        ("sweep", "before", "after"): chosen.sweep and f"sweep {chosen.sweep}: {change}",
    }
    if shown := {names: str(text) for names, text in chips.items() if text}:
        with st.container(horizontal=True, gap="xsmall", key="chips"):
            for names, text in shown.items():
                st.button(literal(text), f"chip_{names[-1]}", icon=":material/close:", on_click=_drop, args=names)


def section(name: str, counts: Mapping[str, int | None], fallback: str) -> str:
    """A choice of one part of a page, each with the number of things in it."""
    asked = st.query_params.get(name, "")
    asked = asked if asked in counts else fallback
    labels = {part: part.capitalize() + ("" if n is None else f" **{n:,}**") for part, n in counts.items()}
    hidden: dict[str, Any] = {"required": True, "label_visibility": "collapsed"}
    st.segmented_control("Show", list(counts), format_func=labels.__getitem__, **hidden, **bound(name, asked))
    return asked


def nothing_matches() -> None:
    st.info("Nothing matches this filter.", icon=":material/search_off:")
    names = [field.name for field in fields(IssueFilter)]
    st.button("Clear the filter", "clear_filter", on_click=_drop, args=tuple(names))


def _drop(*names: str) -> None:
    for name in names:
        _keep(name, None)


def page_number() -> int:
    return links.number_in_address("page") or 1


def pager(page: int, items: int, size: int) -> None:
    if items > size:
        with st.container(horizontal_alignment="center"):
            key = f"page_{page}_of_{items}"
            st.pagination(
                -(-items // size), default=page, key=key, on_change=lambda: _keep("page", st.session_state[key])
            )


def one_page(items: Sequence[Any], size: int) -> tuple[int, slice]:
    """The page that the address asks for, or else the last, and its part of ``items``."""
    page = max(1, min(page_number(), -(-len(items) // size)))
    return page, slice((page - 1) * size, page * size)
