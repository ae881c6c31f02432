"""Renders Markdown as GitHub does, but passes none of its HTML on.

The few tags that shape a report are recognised and written anew, without their attributes. All others stay text.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from html import unescape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

# From the repository that a reference names, if any, and its number, to the address of that issue.
Addresses = Callable[[str | None, int], str]

_ATTRIBUTES = r"""(?:\s(?:[^<>"']|"[^"]*"|'[^']*'){0,4000})?"""
_FOLD = re.compile(rf"<(/?(?:details|summary)){_ATTRIBUTES}>", re.IGNORECASE)
_IMAGE = re.compile(rf"<img{_ATTRIBUTES}>", re.IGNORECASE)
_BREAK = re.compile(r"<br\s?/?>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""\s([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")
_REFERENCE = re.compile(r"(?<![\w/.#&-])(\w[\w-]{0,38}/[\w.-]{1,100})?#(\d{1,15})\b", re.ASCII)
_INTERRUPTS: Any = {"alt": ["paragraph", "reference", "blockquote"]}


def is_web_address(address: str) -> bool:
    return bool(re.match(r"https?://[^\s/]", address, re.IGNORECASE))


def _line(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _comment_block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """A comment that starts a line may hold blank lines and code. One that never ends stays text, and hides nothing."""
    if state.is_code_block(first) or not _line(state, first).startswith("<!--"):
        return False
    closing = state.src.find("-->", state.bMarks[first], state.eMarks[end - 1])
    if closing < 0:
        return False
    if not silent:
        last = next(line for line in range(first, end) if state.eMarks[line] > closing)
        _push_lines(state, first, last + 1)
    return True


def _fold_block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Lines that open or close a fold, which belong to no paragraph, list or table before them."""
    if state.is_code_block(first) or not _FOLD.match(_line(state, first)):
        return False
    if not silent:
        after, in_summary = first, False
        while after < end and not state.isEmpty(after) and (in_summary or _FOLD.match(_line(state, after))):
            tags = _FOLD.findall(_line(state, after))
            in_summary = tags[-1].lower() == "summary" if tags else in_summary
            after += 1
        _push_lines(state, first, after)
    return True


def _push_lines(state: StateBlock, first: int, after: int) -> None:
    token = state.push("inline", "", 0)
    token.content, token.children = " ".join(_line(state, line) for line in range(first, after)), []
    state.line = after


def _tag(state: StateInline, silent: bool) -> bool:
    """A comment, a tag of a fold, an image or a line break."""
    text, start, end = state.src, state.pos, state.posMax
    if text.startswith("<!--", start) and (closing := text.find("-->", start, end)) >= 0:
        state.pos = closing + len("-->")
        return True
    found = _FOLD.match(text, start, end) or _IMAGE.match(text, start, end) or _BREAK.match(text, start, end)
    if not found:
        return False
    if found.re is _IMAGE:
        given = {name.lower(): unescape("".join(value)) for name, *value in _ATTRIBUTE.findall(found[0])}
        if not is_web_address(given.get("src", "")):
            return False
        if not silent:
            image = state.push("image", "img", 0)
            image.attrs, image.content = {"src": given["src"]}, given.get("alt", "")
    elif not silent:
        state.push("fold" if found.re is _FOLD else "hardbreak", found[1].lower() if found.re is _FOLD else "br", 0)
    state.pos = found.end()
    return True


def _link_references(state: StateCore) -> None:
    if addresses := state.env["addresses"]:
        for block in state.tokens:
            block.children = list(_with_references(block.children or [], addresses))


def _with_references(tokens: Sequence[Token], addresses: Addresses) -> Iterator[Token]:
    in_link = False
    for token in tokens:
        in_link = token.type == "link_open" or (in_link and token.type != "link_close")
        if token.type != "text" or in_link:
            yield token
            continue
        done = 0
        for found in _REFERENCE.finditer(token.content):
            yield Token("text", "", 0, content=token.content[done : found.start()])
            yield Token("link_open", "a", 1, attrs={"href": addresses(found[1], int(found[2]))})
            yield Token("text", "", 0, content=found[0])
            yield Token("link_close", "a", -1)
            done = found.end()
        yield Token("text", "", 0, content=token.content[done:])


def _image_as_link(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    image = tokens[index]
    template = Markup('<a href="{}" target="_blank" rel="noreferrer">[image, not loaded: {}]</a>')
    return str(template.format(image.attrs["src"], image.content or "no description"))


def _link_elsewhere(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    template = Markup('<a href="{0}" title="{0}" target="_blank" rel="noreferrer">')
    return str(template.format(tokens[index].attrs["href"]))


def _fold(_: RendererHTML, tokens: Sequence[Token], index: int, __: object, env: dict[str, Any]) -> str:
    """A browser ends a fold with the post that holds it, and ignores a closing tag too many."""
    name = tokens[index].tag
    return "<details open>" if name == "details" and env["unfolded"] else f"<{name}>"


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_web_address(url)


def _parser() -> MarkdownIt:
    parser = _Markdown("js-default", {"html": False, "breaks": True, "linkify": True})
    assert parser.linkify
    parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # or setup.py would be a site in Paraguay
    parser.block.ruler.before("table", "comment", _comment_block, _INTERRUPTS)
    parser.block.ruler.before("table", "fold", _fold_block, _INTERRUPTS)
    parser.inline.ruler.after("autolink", "tag", _tag)
    parser.core.ruler.after("linkify", "references", _link_references)
    parser.add_render_rule("image", _image_as_link)
    parser.add_render_rule("link_open", _link_elsewhere)
    parser.add_render_rule("fold", _fold)
    return parser


def render(markdown: str, addresses: Addresses | None = None, *, unfolded: bool = False) -> Markup:
    """Without ``addresses``, a reference such as ``#123`` stays text."""
    # A parser for each text, since its linkifier keeps state and every visitor has a thread.
    return Markup(_parser().render(markdown, {"addresses": addresses, "unfolded": unfolded}))
