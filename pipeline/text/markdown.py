"""Splits a post into prose and blocks, as its author meant it and not as CommonMark would.

People open fences in the middle of a line, close them at the end of one, forget to close them,
and leave them out. One pass over the lines copes with that in linear time.
"""

import re
from dataclasses import dataclass

from pipeline.text.cues import Cue

_OPENING = re.compile(r"(`{3,}|~{3,})[ \t]*([\w+#.\[\]-]{0,30})[ \t]*$")
_BACKTICKS = re.compile("`{3,}")
_TAG_WITH_ATTRIBUTE = re.compile(r"\w+ +(title|name|file)\w*=")
_TAG_BEFORE_CODE = re.compile(r"^python3? (?=import |from )")
_QUOTE_MARK = re.compile(r"^ {0,3}> ?")
_CODE_LINE = re.compile(r" {0,3}(?:(?:\d{1,2}\.|[-*]) {1,3})?(?:`([^`]+)`|(torch\.[\w.]+\(.*\)))")
_TORCH_CALL = re.compile(r"\btorch\.[\w.]{1,200}\(")
_QUOTED_SPAN = re.compile(
    r"`([^`\n]{1,1000})`|[\"\u201c]([^\"\u201d\n]{1,300})[\"\u201d]|^> ?(.{16,1000})$", re.MULTILINE
)

_UNFENCED_START = Cue(
    "the first line of code that has no fence",
    r"\A\s*(import \w|from [\w.]+ import |>>> ?\w|In \[\d+\]:|class \w+\(.*:$|def \w+\(.*:$|@torch)",
    matches=("import torch", ">>> x = 1", "def step(x):", "In [3]: x"),
    misses=("from what I can tell", "The import fails", "class weights (all of them) are ignored"),
    verbatim=True,
)
_UNFENCED_LINE = Cue(
    "a line that goes on with code that has no fence",
    r"\A(?:[ \t]|$|#(?!##)|>>>|\.\.\.|In \[|Out\[|@\w+[.(]|[)\]}]"
    r"|(import|from|def|class|for|with|if|else|elif|try|except|finally|while|assert|del)\b.{0,300}[^.?!]$"
    r"|[\w.]{1,80}(\[|\(|\s{0,9}[-+*/]?=[^=]|, ?[\w, ]{1,80}=|: [\w.\[\]]{1,80} =))",
    matches=("    return x", "", "a, b = pair", "model.eval()", "for row in rows:"),
    misses=("This prints 3", "### Versions", "if I remove that, it passes."),
    verbatim=True,
)
_VERSIONS_HEADING = Cue(
    "the heading of the section on versions",
    r"(?i)\A#+ *(versions?|environment|system info\w*)\b",
    matches=("### Versions", "## System Information"),
    misses=("## Shorter version", "Versions differ"),
    verbatim=True,
)
_LEAD, _LONGEST_CODE_LINE = 300, 300


@dataclass(frozen=True)
class Block:
    text: str
    tag: str = ""
    intro: str = ""  # the prose just before it


@dataclass(frozen=True)
class Post:
    prose: str  # without blocks, HTML comments and the section on versions
    blocks: tuple[Block, ...]
    versions: str  # that section, which lists hardware that may have nothing to do with the bug


def _without_html_comments(text: str) -> str:
    """One that begins inside a fence is code."""
    kept, position, searched, fences = [], 0, 0, 0
    while (start := text.find("<!--", searched)) >= 0:
        fences += len(_BACKTICKS.findall(text, searched, start))
        if fences % 2:
            searched = start + 1
        elif (end := text.find("-->", start)) >= 0:
            kept.append(text[position:start])
            position = searched = end + 3
        else:
            break
    return "".join([*kept, text[position:]])


def _fence(line: str) -> tuple[str, str, str, str] | None:
    """The prose before an opening fence, the fence, its tag, and any code that follows on the same line."""
    start = line.find("```")
    if start < 0 and line.lstrip().startswith("~~~"):
        start = line.find("~~~")
    if start < 0:
        return None
    rest = line[start:].lstrip(line[start])
    mark = line[start : len(line) - len(rest)]
    if opening := _OPENING.match(mark[:3] + rest):
        return line[:start], mark, opening[2].lower(), ""
    if mark[0] == "~" or "```" in rest:
        return None  # an underline in an error message, or inline code
    if _TAG_WITH_ATTRIBUTE.match(rest):
        return line[:start], mark, rest.split()[0].lower(), ""
    return line[:start], mark, "", _TAG_BEFORE_CODE.sub("", rest)


def _fenced(lines: list[str], index: int, mark: str, quoted: bool) -> tuple[list[str], int, str]:
    """The lines of a block, the index after it, and any prose that follows its closing fence."""
    body: list[str] = []
    for position in range(index, len(lines)):
        line = _QUOTE_MARK.sub("", lines[position]) if quoted else lines[position]
        stripped = line.strip()
        if mark[0] == "~":
            if stripped == mark:
                return body, position + 1, ""
        elif stripped.startswith(mark):
            after = stripped.lstrip("`")
            reopens = after.lower() in ("python", "py")  # the author never closed the block before this one
            return (body, position, "") if reopens else (body, position + 1, after)
        elif stripped.endswith(mark) and stripped.count("```") == 1:
            return [*body, line.rstrip().rstrip("`")], position + 1, ""
        body.append(line)
    return body, len(lines), ""


def _unfenced(lines: list[str], index: int) -> int:
    """Where code that starts at ``index`` without a fence ends."""
    is_transcript = lines[index].lstrip().startswith((">>>", "In ["))
    end = index + 1
    while end < len(lines) and "```" not in lines[end] and not lines[end].startswith(("## ", "Traceback")):
        is_output = is_transcript and lines[end - 1].strip()
        if not (_UNFENCED_LINE.search(lines[end]) or is_output):
            break
        end += 1
    return end


def split(text: str) -> Post:
    lines = _without_html_comments(text).replace("<pre>", "\n```\n").replace("</pre>", "\n```\n").split("\n")
    prose: list[str] = []
    versions: list[str] = []
    blocks: list[Block] = []
    intro, index, in_versions = "", 0, False
    while index < len(lines):
        line, body, tag, after = lines[index], None, "", ""
        index += 1
        if fence := _fence(line):
            line, mark, tag, first = fence
            body, index, after = _fenced(lines, index, mark, line.lstrip().startswith(">"))
            body = [first, *body] if first else body
        elif _UNFENCED_START.search(line.lstrip("`")[:_LONGEST_CODE_LINE]) and not _inside_traceback(prose):
            start, index = index - 1, _unfenced(lines, index - 1)
            if index - start > 1:
                body = [code.strip("`") if code.count("`") == 1 else code for code in lines[start:index]]
                line = ""
        if line.startswith("#"):
            in_versions = bool(_VERSIONS_HEADING.search(line))
        section = versions if in_versions else prose
        section.append(line)
        intro = f"{intro}\n{line}"[-_LEAD:] if line.strip() else intro
        if body is not None:
            blocks.append(Block("\n".join(body).strip("\n"), tag, intro.strip()))
            if in_versions:
                section.extend(body)
            section.append(after)
            intro = after[-_LEAD:]
    blocks += _code_among(prose)
    return Post("\n".join(prose), tuple(block for block in blocks if block.text.strip()), "\n".join(versions))


def _code_among(prose: list[str]) -> list[Block]:
    """Code that was written a line at a time, each in backticks or as a step of a list."""
    matches = (_CODE_LINE.fullmatch(line.rstrip()) for line in prose if len(line) < _LONGEST_CODE_LINE)
    text = "\n".join(code[1] or code[2] for code in matches if code)
    return [Block(text)] if _TORCH_CALL.search(text) else []


def _inside_traceback(prose: list[str]) -> bool:
    return bool(prose) and prose[-1].lstrip().startswith("File ")


def inline_code(prose: str) -> list[str]:
    """What stands between backticks or double quotes, and in block quotes."""
    return ["".join(span).strip() for span in _QUOTED_SPAN.findall(prose)]
