"""Makes text from an issue harmless in a comment: no markup, no mention, no link and no command to a bot."""

import re
from collections.abc import Sequence

from pipeline.text.marker import MARKER
from pipeline.textfiles import printable

_JOINER = "\u2060"  # invisible, and enough to stop GitHub and bots from seeing a name
_SPAN = re.compile(r"(?<!`)`([^`]+)`(?!`)")
_MARKUP = re.compile(r"[\\`*_\[\]<>~|&$#]|^[-+=]")
_LINK = re.compile(r"(?<=#)(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)|(?<=GH-)(?=\d)", re.IGNORECASE)
_SLASH_COMMAND = re.compile(r"^([ \t]*)(?=/[a-z]+(?:[ \t]|$))", re.MULTILINE)


class Markdown(str):
    """Text that is ready for a comment, and that a template inserts as it is."""


def prose(text: object) -> Markdown:
    """One line of plain text. Only its code spans keep their meaning."""
    if isinstance(text, Markdown):
        return text
    line = _without_marker(" ".join(printable(str(text)).split())).replace("@", f"@{_JOINER}")
    parts = _SPAN.split(_JOINER + line if line.startswith("/") else line)
    parts[::2] = [_LINK.sub(_JOINER, _MARKUP.sub(r"\\\g<0>", part)) for part in parts[::2]]
    parts[1::2] = [f"`{part}`" for part in parts[1::2]]
    return Markdown("".join(parts))


def code(text: object) -> Markdown:
    """A code span."""
    return prose("`" + (str(text).replace("`", "'").strip() or "?") + "`")


def fenced(script: str, language: str = "python", *, bots: Sequence[str]) -> Markdown:
    """A block of code that cannot end early. GitHub notifies nobody from inside it, but bots read it."""
    names = "|".join([r"[\w-]{0,39}bot\b", *(rf"{re.escape(name)}\b" for name in bots)])
    # After a space, a decorator or a matrix product is still the same Python.
    text = re.sub(rf"@(?={names})", "@ ", _without_marker(printable(script)), flags=re.IGNORECASE)
    text = _SLASH_COMMAND.sub(rf"\1{_JOINER}", text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return Markdown(f"{fence}{language}\n{text.strip(chr(10))}\n{fence}")


def _without_marker(text: str) -> str:
    return text.replace(MARKER, MARKER.replace(" ", f" {_JOINER}"))
