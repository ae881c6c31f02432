"""Addresses of pages. A list's filter lives in its address, so that every view can be bookmarked and shared."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup
from pydantic import TypeAdapter, ValidationError

from dashboard.markup import clipped, link, literal
from store.browse import IssueFilter
from store.issues import IssueKey

Query = dict[str, str | list[str]]

_FILTER = TypeAdapter(IssueFilter)
_NO_FILTER = IssueFilter()
# Past this, a number in an address would overflow the store's integers.
_MOST_DIGITS = 15


def register(pages: Mapping[str, st.Page]) -> None:
    st.session_state["pages"] = pages


def page(path: str) -> st.Page:
    found: st.Page = st.session_state["pages"][path]
    return found


def query_of(chosen: IssueFilter) -> Query:
    query: Query = {}
    for field in fields(chosen):
        if (value := getattr(chosen, field.name)) != field.default:
            query[field.name] = [str(item) for item in value] if isinstance(value, tuple) else str(value).strip()
    return query


def current_filter() -> IssueFilter:
    """The filter in the address. A value that makes no sense, as in an old bookmark, is left out."""
    given: dict[str, Any] = {
        field.name: st.query_params.get_all(field.name) if field.default == () else st.query_params[field.name]
        for field in fields(_NO_FILTER)
        if field.name in st.query_params
    }
    try:
        return _FILTER.validate_python(given)
    except ValidationError as error:
        wrong = {problem["loc"][0] for problem in error.errors()}
        return _FILTER.validate_python({name: value for name, value in given.items() if name not in wrong})


def number_in_address(name: str) -> int | None:
    text = st.query_params.get(name, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS else None


def issue_query(key: IssueKey, context: Query | None = None) -> Query:
    """``context`` names the list that the issue was opened from."""
    return {"number": str(key.number), **({"repo": key.repo} if key.repo else {}), **(context or {})}


def issue_link(key: IssueKey, title: str, context: Query | None = None) -> None:
    label = f"**#{key.number}** {literal(clipped(title, 200))}"
    st.page_link(page("issue"), label=label, query_params=issue_query(key, context), width="stretch")


def to_issue(key: IssueKey) -> Markup:
    return link(f"#{key.number}", address("issue", issue_query(key)))


def to_issues(text: object, chosen: IssueFilter) -> Markup:
    """A figure that leads to the issues behind it."""
    return link(f"{text:,}" if isinstance(text, int) else text, address("issues", query_of(chosen)))


def address(path: str, query: Query) -> str:
    return f"./{path}?{urlencode(query, doseq=True)}".removesuffix("?")
