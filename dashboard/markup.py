"""The only place where text becomes HTML or Markdown. Whatever is not already `Markup` is escaped."""

import re
from collections.abc import Iterable, Sequence

import streamlit as st
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from pipeline.textfiles import printable

# GitHub's limit for a body or a comment. A file can hold longer ones.
_LONGEST_PROSE = 65_536


def html(template: str, *values: object) -> Markup:
    """Our own ``template``, with each ``{}`` replaced by an escaped value."""
    return Markup(template).format(*values)


def join(parts: Iterable[object], separator: str = "") -> Markup:
    return Markup(separator).join(escape(part) for part in parts if part)


def draw(*parts: Markup) -> None:
    if body := join(parts):
        st.html(html('<div class="ts">{}</div>', body))


def literal(text: str) -> str:
    """``text`` for a Streamlit label or message, which are Markdown. Only a code span is left wholly alone there."""
    line = " ".join(printable(text).split()) or "(empty)"
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}"


def clipped(text: str, length: int) -> str:
    line = " ".join(printable(text[: 4 * length]).split())
    return line if len(line) <= length else line[: length - 1] + "…"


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


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], figures: Sequence[int] = ()) -> Markup:
    """The columns numbered in ``figures`` are set flush right."""

    def line(tag: str, cells: Sequence[object]) -> Markup:
        shown = (f"{cell:,}" if isinstance(cell, int) else "" if cell is None else cell for cell in cells)
        template = f'<{tag} class="{{}}">{{}}</{tag}>'
        return html("<tr>{}</tr>", join(html(template, "figure" * (at in figures), c) for at, c in enumerate(shown)))

    head = line("th", headers) if any(headers) else ""
    return html('<div class="wide"><table>{}{}</table></div>', head, join(line("td", row) for row in rows))


def facts(pairs: Iterable[tuple[str, object]]) -> Markup:
    """Names and values in two columns, less those without a value."""
    return html("<dl>{}</dl>", join(html("<dt>{}</dt><dd>{}</dd>", name, value) for name, value in pairs if value))


def is_web_address(address: str) -> bool:
    return bool(re.match(r"https?://[^\s/]", address, re.IGNORECASE))


def _image_as_link(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    image = tokens[index]
    template = '<a href="{}" target="_blank" rel="noreferrer">[image, not loaded: {}]</a>'
    return str(html(template, image.attrs["src"], image.content or "no description"))


def _link_elsewhere(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    return str(html('<a href="{0}" title="{0}" target="_blank" rel="noreferrer">', tokens[index].attrs["href"]))


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_web_address(url)


_MARKDOWN = _Markdown("js-default", {"html": False, "breaks": True})
_MARKDOWN.add_render_rule("image", _image_as_link)
_MARKDOWN.add_render_rule("link_open", _link_elsewhere)


def prose(markdown: str) -> Markup:
    """Someone's Markdown. Its HTML tags stay text, and its images become links."""
    cut = quiet("The rest is too long to show.") if len(markdown) > _LONGEST_PROSE else ""
    rendered = Markup(_MARKDOWN.render(printable(markdown[:_LONGEST_PROSE])))
    return html('<div class="prose">{}{}</div>', rendered, cut)


def our_comment(markdown: str) -> Markup:
    """One of our comments as GitHub shows it: with its script folded, and without its hidden marker."""
    shown = str(prose(re.sub(r"\n<!--[^\n]*-->\Z", "", markdown)))
    # The text is escaped by now, so these two patterns are all the HTML that can come of it.
    folded = r"<p>&lt;details&gt;&lt;summary&gt;([\w ,]+)&lt;/summary&gt;</p>"
    shown = re.sub(folded, r"<details open><summary>\1</summary>", shown)
    return Markup(shown.replace("<p>&lt;/details&gt;</p>", "</details>"))
