"""The only place where text becomes HTML or Markdown. Whatever is not already `Markup` is escaped."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

import streamlit as st
from markupsafe import Markup, escape

from dashboard.github_markdown import is_web_address as is_web_address
from dashboard.github_markdown import render
from pipeline.textfiles import printable
from store.issues import Author, Issue

# GitHub's limit for a body or a comment. A file can hold longer ones.
_LONGEST_PROSE = 65_536


def html(template: str, *values: object) -> Markup:
    """Our own ``template``, with each ``{}`` replaced by an escaped value."""
    return Markup(template).format(*values)


def join(parts: Iterable[object], separator: str = "") -> Markup:
    return Markup(separator).join(escape(part) for part in parts if part)


def draw(*parts: Markup, fill: bool = True) -> None:
    """Without ``fill``, it is only as wide as it needs to be."""
    if body := join(parts):
        st.html(html('<div class="ts">{}</div>', body), width="stretch" if fill else "content")


def literal(text: str) -> str:
    """``text`` for a Streamlit label or message, which are Markdown. Only a code span is left wholly alone there."""
    line = " ".join(printable(text).split()) or "(empty)"
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}"


def clipped(text: str, length: int) -> str:
    line = " ".join(printable(text[: 4 * length]).split())
    return line if len(line) <= length else line[: length - 1] + "…"


def whole(text: str, length: int = 120) -> Markup:
    """Its first line, which opens to all of it if there is more."""
    start = clipped(text.strip().partition("\n")[0], length)
    if start == text.strip():
        return html("{}", start)
    return html('<details class="more"><summary>{}</summary><pre>{}</pre></details>', start, printable(text))


def with_code(text: str) -> Markup:
    """Backticks set off code."""
    pieces = printable(text).split("`")
    return join(html("<code>{}</code>", piece) if at % 2 else piece for at, piece in enumerate(pieces))


def byline(author: Author, date: str) -> Markup:
    return quiet(" ".join(part for part in (author.login and f"by {author.login}", date and f"on {date}") if part))


def heading(title: str, sentence: str) -> None:
    st.title(title, anchor=False)
    st.caption(sentence)


def quiet(text: object) -> Markup:
    return html('<span class="quiet">{}</span>', text)


def pill(text: str, tone: str = "plain") -> Markup:
    return html('<span class="pill {}">{}</span>', tone, text)


def link(text: object, address: str) -> Markup:
    """A link to one of our own pages."""
    return html('<a href="{}" target="_self">{}</a>', address, text)


def bar(*parts: tuple[float, str]) -> Markup:
    """Shares of a whole, side by side, each with its tone."""
    pieces = (html('<i class="{}" style="width:{:.2%}"></i>', tone, share) for share, tone in parts if share)
    return html('<span class="bar">{}</span>', join(pieces))


def table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], figures: Sequence[int] = (), *, sentences: bool = False
) -> Markup:
    """The columns numbered in ``figures`` are set flush right. On a phone, cells of ``sentences`` flow as text."""

    def line(tag: str, cells: Sequence[object]) -> Markup:
        shown = (f"{cell:,}" if isinstance(cell, int) else "" if cell is None else cell for cell in cells)
        template = f'<{tag} class="{{}}">{{}}</{tag}>'
        return html("<tr>{}</tr>", join(html(template, "figure" * (at in figures), c) for at, c in enumerate(shown)))

    head = line("th", headers) if any(headers) else ""
    body = join(line("td", row) for row in rows)
    return html('<div class="wide {}"><table>{}{}</table></div>', "sentences" * sentences, head, body)


def facts(pairs: Iterable[tuple[str, object]]) -> Markup:
    """Names and values in two columns, less those without a value."""
    return html("<dl>{}</dl>", join(html("<dt>{}</dt><dd>{}</dd>", name, value) for name, value in pairs if value))


def prose(markdown: str, issue: Issue | None = None, *, unfolded: bool = False) -> Markup:
    """Someone's Markdown, as GitHub shows it in the thread of ``issue``. Its images become links."""
    cut = quiet("The rest is too long to show.") if len(markdown) > _LONGEST_PROSE else ""
    addresses = partial(_address_from, issue) if issue else None
    rendered = render(printable(markdown[:_LONGEST_PROSE]), addresses, unfolded=unfolded)
    return html('<div class="prose">{}{}</div>', rendered, cut)


def _address_from(issue: Issue, repo: str | None, number: int) -> str:
    """Where a reference in ``issue`` leads: to its own GitHub, or to our page if there is no repository to go by."""
    if not (repo or issue.repo):
        return f"./issue?number={number}"
    site = re.match(r"https?://[^/\s]+(?=/[^/]+/[^/]+/issues/)", issue.url)
    return f"{site[0] if site else 'https://github.com'}/{repo or issue.repo}/issues/{number}"


def our_comment(markdown: str) -> Markup:
    """One of our comments. Its script is unfolded, since whoever approves it should read that too."""
    return prose(markdown, unfolded=True)
