"""Keeps an issue's words text in a terminal, a spreadsheet and Markdown."""

import re

from pipeline.actions.escaping import prose
from pipeline.textfiles import printable

# Spreadsheets skip leading space, and some take the full-width signs too.
_FORMULA = re.compile(r"\t|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_BARE_BAR = re.compile(r"(?<!\\)\|")


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def csv_text(text: str) -> str:
    """``text``, behind an apostrophe if a spreadsheet would take it for a formula."""
    text = printable(text)
    return f"'{text}" if _FORMULA.match(text) else text


def markdown_text(text: str) -> str:
    """``text`` for a table's cell, where it makes no link, image, markup or mention."""
    return _BARE_BAR.sub(r"\\|", prose(text))  # in a table, a bar ends the cell even within a code span
