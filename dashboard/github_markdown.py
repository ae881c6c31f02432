"""Renders Markdown as GitHub does.

The tags that shape a report are passed on to a sanitizer, which drops nearly all of their attributes. An image becomes
a link. Any other tag stays text, since a report's `<module>` or `<lambda>` is meant to be read.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from html import unescape
from typing import Any

import nh3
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
_BLOCK_TAGS = {"details", "summary", "pre", "p", "div", "blockquote", "hr", "ul", "ol", "li", "dl", "dt", "dd"}
_BLOCK_TAGS |= {
    "table",
    "caption",
    "thead",
    "tbody",
    "tfoot",
    "tr",
    "th",
    "td",
    *(f"h{level}" for level in range(1, 7)),
}
_INLINE_TAGS = {"b", "strong", "i", "em", "s", "del", "ins", "code", "tt", "kbd", "samp", "sub", "sup", "span", "br"}
_BLOCK_TAG = re.compile(rf"<(/?(?:{'|'.join(_BLOCK_TAGS)})){_ATTRIBUTES}/?>", re.IGNORECASE)
_TAG = re.compile(rf"</?(?:{'|'.join(_BLOCK_TAGS | _INLINE_TAGS)}){_ATTRIBUTES}/?>|</a>", re.IGNORECASE)
_PREFORMATTED = re.compile(rf"<pre{_ATTRIBUTES}>\n?((?:(?!<pre\b).)*?)</pre>", re.IGNORECASE | re.DOTALL)
_LINE_END = re.compile(rf"(?P<pre>{_PREFORMATTED.pattern})|\n *", re.IGNORECASE | re.DOTALL)
_ANCHOR = re.compile(rf"<a{_ATTRIBUTES}>", re.IGNORECASE)
_HOLDS_TEXT = ("summary", "th", "td")  # which may stand on a line of its own
_TASK = re.compile(r"\[([ xX])\] ")
_SANITIZER = nh3.Cleaner(
    tags=_BLOCK_TAGS | _INLINE_TAGS | {"a"},
    attributes={
        "*": set(),
        "a": {"href", "title", "target", "rel"},
        "details": {"open"},
        "ol": {"start"},
        **{cell: {"colspan", "rowspan"} for cell in ("th", "td")},
    },
    url_schemes={"http", "https"},
    link_rel=None,
)
_IMAGE = re.compile(rf"<img{_ATTRIBUTES}>", re.IGNORECASE)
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


def _tag_block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Lines that open or close a fold, a table or the like, which belong to no paragraph or list before them."""
    if state.is_code_block(first) or not _BLOCK_TAG.match(_line(state, first)):
        return False
    if silent:
        return True
    after, holds_text = first, False
    while after < end and not state.isEmpty(after):
        line = _line(state, after)
        if not _BLOCK_TAG.match(line) and (not holds_text or line.startswith("```")):
            break
        tags = [tag.lower() for tag in _BLOCK_TAG.findall(line)]
        holds_text = tags[-1] in _HOLDS_TEXT if tags else holds_text
        if tags.count("pre") > tags.count("/pre"):
            closing = state.src.find("</pre>", state.bMarks[after], state.eMarks[end - 1])
            after = next(last for last in range(after, end) if state.eMarks[last] > closing)
        after += 1
    _push_lines(state, first, after)
    return True


def _push_lines(state: StateBlock, first: int, after: int) -> None:
    """Line ends count only in preformatted text."""
    text = state.getLines(first, after, state.blkIndent, False).strip()
    token = state.push("inline", "", 0)
    token.content, token.children = _LINE_END.sub(lambda found: found["pre"] or " ", text), []
    state.line = after


def _tag(state: StateInline, silent: bool) -> bool:
    """A comment, preformatted text, an image, a link, or another tag that is passed on."""
    text, start, end = state.src, state.pos, state.posMax
    if text[start] != "<":
        return False
    if text.startswith("<!--", start) and (closing := text.find("-->", start, end)) >= 0:
        state.pos = closing + len("-->")
        return True
    matches = (pattern.match(text, start, end) for pattern in (_PREFORMATTED, _IMAGE, _ANCHOR, _TAG))
    if not (found := next(filter(None, matches), None)):
        return False
    given = {name.lower(): unescape("".join(value)) for name, *value in _ATTRIBUTE.findall(found[0])}
    address = given.get("src" if found.re is _IMAGE else "href", "")
    if found.re in (_IMAGE, _ANCHOR) and not is_web_address(address):
        return False
    state.pos = found.end()
    if silent:
        return True
    if found.re is _PREFORMATTED:
        state.push("code_block", "code", 0).content = unescape(_TAG.sub("", found[1]))
    elif found.re is _IMAGE:
        image = state.push("image", "img", 0)
        image.attrs, image.content = {"src": address}, given.get("alt", "")
    elif found.re is _ANCHOR:
        state.push("anchor", "a", 0).attrs = {"href": address}
    else:
        state.push("html_inline", "", 0).content = found[0]
    return True


def _tick_tasks(state: StateCore) -> None:
    for item, block in zip(state.tokens, state.tokens[2:], strict=False):
        if item.type == "list_item_open" and (task := _TASK.match(block.content)) and block.type == "inline":
            block.content = ("\u2610 " if task[1] == " " else "\u2611 ") + block.content[task.end() :]


def _link_references(state: StateCore) -> None:
    if addresses := state.env["addresses"]:
        for block in state.tokens:
            block.children = list(_with_references(block.children or [], addresses))


def _with_references(tokens: Sequence[Token], addresses: Addresses) -> Iterator[Token]:
    in_link = False
    for token in tokens:
        ends_link = token.type == "link_close" or token.content == "</a>"
        in_link = token.type in ("link_open", "anchor") or (in_link and not ends_link)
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


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_web_address(url)


def _parser() -> MarkdownIt:
    parser = _Markdown("js-default", {"html": False, "breaks": True, "linkify": True})
    assert parser.linkify
    parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # or setup.py would be a site in Paraguay
    parser.block.ruler.before("table", "comment", _comment_block, _INTERRUPTS)
    parser.block.ruler.before("table", "tags", _tag_block, _INTERRUPTS)
    parser.inline.ruler.after("autolink", "tag", _tag)
    parser.core.ruler.before("inline", "tasks", _tick_tasks)
    parser.core.ruler.after("linkify", "references", _link_references)
    parser.add_render_rule("image", _image_as_link)
    parser.add_render_rule("link_open", _link_elsewhere)
    parser.add_render_rule("anchor", _link_elsewhere)
    return parser


def render(markdown: str, addresses: Addresses | None = None, *, unfolded: bool = False) -> Markup:
    """Without ``addresses``, a reference such as ``#123`` stays text."""
    # A parser for each text, since its linkifier keeps state and every visitor has a thread.
    rendered = _parser().render(markdown, {"addresses": addresses})
    return Markup(_SANITIZER.clean(rendered.replace("<details>", "<details open>") if unfolded else rendered))
