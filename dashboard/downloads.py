"""Buttons that download a list as CSV. The file is made when it is asked for, and holds every page of the list."""

import io
from collections.abc import Callable, Iterable, Sequence
from typing import IO

import streamlit as st

from dashboard.visit import Visit
from pipeline.reports.formats import write_csv, write_figures
from pipeline.reports.rows import Report
from store.browse import Listing
from store.issues import IssueKey


def issues(visit: Visit, name: str, keys: Sequence[IssueKey]) -> None:
    """The current findings of ``keys`` in that order, as `torchscrub report --format csv` writes them."""
    _button(name, lambda file: write_csv(Report(visit.store, keys), file))


def listing(visit: Visit, name: str, listed: Listing) -> None:
    """Like `issues`, with the findings that the list shows."""
    _button(name, lambda file: write_csv(Report(visit.store, listed.keys, listed.counted), file))


def figures(name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    kept = list(rows)
    records(name, columns, lambda: kept)


def records(name: str, columns: Sequence[str], read: Callable[[], Iterable[Sequence[object]]]) -> None:
    """For rows that the page has not read, and that would take a while."""
    _button(name, lambda file: write_figures(columns, read(), file))


def _button(name: str, write: Callable[[IO[str]], None]) -> None:
    def contents() -> str:
        write(file := io.StringIO())
        return file.getvalue()

    st.download_button(
        "CSV",
        contents,
        f"torchscrub-{name}.csv",
        "text/csv",
        key=f"download_{name}",
        help="Download the whole list",
        icon=":material/download:",
        type="tertiary",
        on_click="ignore",
    )
