"""Gets the Python out of one block: from a session, a diff, a shell transcript, or code with output pasted in."""

import ast
import io
import re
import shlex
import textwrap
from dataclasses import dataclass

from pipeline.scripts import source
from pipeline.text.markdown import Block
from store.findings import Repro

_PROMPT = re.compile(r"\s{0,12}(?:>>> ?|In ?\[\d*\]: ?)(.*)")
_CONTINUATION = re.compile(r"\s{0,12}\.\.\.:?(?: (.*))?$")
_SHELL = re.compile(
    r"(\(\S{1,40}\) )?(\S{1,80} ?)?[$%] (cat|python|pytest|torchrun|pip|\w+=)|[!%]%?[a-z]|(pip3?|conda) install "
)
_ERROR_START = re.compile(
    r"\s{0,12}(Traceback \(most|File \".{0,400}\", line \d|-{20,}$)"
    r"|>? ?[\w.]{0,100}(Error|Exception|Warning|Unsupported)(:|\s+Traceback)"
)
_REMARK = re.compile(r"\s+(=+>|<[-=]+|-+>(?!.*:$)|//) ?[A-Za-z].*$")
_PRINTED_VALUE = re.compile(r"(tensor|array|Variable containing|torch\.Size|torch\.return_types\.\w+)$")
_TYPOGRAPHY = str.maketrans({"\xa0": " ", "\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'", "\u200b": None})
_OTHER_LANGUAGE = re.compile(r"^\s{0,12}(#include|std::|torch::|at::|graph\(%|cmake_|template ?<)", re.MULTILINE)
_MOST_LINES = 2000  # a real script that fills a whole GitHub post has fewer
_MOST_MENDS = 12  # each costs a parse


@dataclass(frozen=True)
class Snippet:
    repro: Repro
    output: str = ""  # what was pasted among the code


def read_block(block: Block, origin: str) -> Snippet | None:
    """The block as Python that parses, or None if it is something else."""
    text = block.text + "\n"
    if text.count("\n") > _MOST_LINES:
        return None
    if ("(" not in text and "import " not in text) or (_OTHER_LANGUAGE.search(text) and "import torch" not in text):
        return None
    snippet = Snippet(Repro(text, text, origin))
    for step in (_lift_from_diff, _strip_prompts, _strip_shell, _dedent, _strip_output):
        snippet = step(snippet)
    script = snippet.repro.script
    body = source.tree(script).body
    is_code = any(isinstance(each, source.Definition | source.Import | ast.Assign) for each in body)
    return snippet if is_code or any(name.startswith("torch.") for name, _ in source.calls(script)) else None


def _changed(snippet: Snippet, lines: list[str], name: str, note: str, output: list[str] | None = None) -> Snippet:
    script = "\n".join(lines).strip("\n") + "\n"
    pasted = "\n".join(filter(None, [snippet.output, *(output or [])]))
    return Snippet(snippet.repro.repaired(script, name, note), pasted)


def _lift_from_diff(snippet: Snippet) -> Snippet:
    text = snippet.repro.script
    added = [line[1:] for line in text.split("\n") if line.startswith("+") and not line.startswith("+++")]
    if not re.search(r"^(@@ |diff --git|\+ *def test)", text, re.MULTILINE):
        return snippet
    imports = [line for line in added if line.startswith(("import ", "from "))]
    start = next((index for index, line in enumerate(added) if re.match(r"\s*(@|def test)", line)), None)
    if start is None or not any("def test" in line for line in added):
        return _changed(snippet, [], "lift_test", "The diff adds no test.")
    test = textwrap.dedent("\n".join(line for line in added[start:] if line not in imports))
    return _changed(snippet, [*imports, "", test], "lift_test", "Took the test that the diff adds.")


def _strip_prompts(snippet: Snippet) -> Snippet:
    lines = snippet.repro.script.split("\n")
    if not any(_PROMPT.match(line) for line in lines) or not source.syntax_error(snippet.repro.script):
        return snippet
    first = next(index for index, line in enumerate(lines) if _PROMPT.match(line))
    before = "\n".join(lines[:first])
    entries: list[tuple[list[str], list[str]]] = [([before], [])] if not source.syntax_error(before) else []
    for line in lines[first:]:
        if prompt := _PROMPT.match(line):
            entries.append(([prompt[1]], []))
            continue
        code, output = entries[-1]
        more = _CONTINUATION.match(line)
        if more and not output:
            code.append(more[1] or "")
        elif line.startswith((" ", "\t")) and not output and len(code) < 50 and code[-1].rstrip()[-1:] in tuple(":,(["):
            code.append(line)
        elif line.strip():
            output.append(re.sub(r"^\s*Out\[\d+\]: ?", "", line))
    script = [_echoed("\n".join(code), bool(output)) for code, output in entries]
    pasted = [line for _, output in entries for line in output]
    return _changed(snippet, script, "strip_prompts", "Removed the prompts and output of a session.", pasted)


def _echoed(code: str, has_output: bool) -> str:
    """A session shows the value of an expression, and a script must print it."""
    body = source.tree(code).body if has_output else []
    if len(body) == 1 and isinstance(body[0], ast.Expr) and not code.startswith("print("):
        value = body[0].value
        return f"print(repr({ast.unparse(value) if isinstance(value, ast.Tuple) else source.code_of(code, value)}))"
    return code


def _strip_shell(snippet: Snippet) -> Snippet:
    text = snippet.repro.script
    if not source.syntax_error(text):
        return snippet
    if (inline := re.search(r"\bpython[\d.]* +-c +(?=[\"'])", text)) and not text.startswith(("import ", "from ")):
        words = shlex.shlex(rest := io.StringIO(text[inline.end() :][:8000]), posix=True)
        words.whitespace_split = True
        try:
            code = words.get_token() or ""
        except ValueError:
            return snippet
        return _changed(snippet, [code], "strip_shell", "Took the argument of python -c.", [rest.read()])
    code_lines: list[str] = []
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if not (_SHELL.match(line) or line == "EOF" or re.match(r"(cat|python3?) .{0,80}<<", line)):
            code_lines.append(line)
        elif re.search(r"\b(python[\d.]*|pytest|torchrun) [^<]*$", line[:500]) and " pip " not in line:
            return _changed(snippet, code_lines, "strip_shell", "Removed shell commands.", lines[index + 1 :])
    return _changed(snippet, code_lines, "strip_shell", "Removed shell and notebook commands.")


def _dedent(snippet: Snippet) -> Snippet:
    text = snippet.repro.script
    if not source.syntax_error(text):
        return snippet
    plain = textwrap.dedent(text.translate(_TYPOGRAPHY).expandtabs(4))
    first, _, rest = plain.partition("\n")
    # Copying often starts at the first word, so that only the first line loses its indentation.
    for attempt in (plain, f"{first.lstrip()}\n{rest}", f"{first.lstrip()}\n{textwrap.dedent(rest)}"):
        if not source.syntax_error(attempt):
            plain = attempt
            break
    return _changed(snippet, [plain], "dedent", "Mended indentation and typographic characters.")


def _strip_output(snippet: Snippet) -> Snippet:
    lines = snippet.repro.script.split("\n")
    output: list[str] = []
    start = next((index for index, line in enumerate(lines) if _ERROR_START.match(line)), None)
    if start is not None and not source.syntax_error("\n".join(lines[:start])):
        lines, output = lines[:start], lines[start:]
    for _ in range(_MOST_MENDS):
        error = source.syntax_error("\n".join(lines))
        if not error or not error.lineno or error.lineno > len(lines):
            break
        index = error.lineno - 1
        if remark := _REMARK.search(lines[index][:400]):
            lines[index] = f"{lines[index][: remark.start()]}  # {remark[0].strip()}"
        elif lines[index].startswith((" ", "\t")) or not _is_code("\n".join(lines[:index])):
            break  # a mistake in the code itself, which is not ours to guess at
        else:
            output.append(lines.pop(index))
            while index < len(lines) and lines[index].startswith((" ", "\t")):
                output.append(lines.pop(index))
    text = "\n".join(lines)
    values = [statement for statement in source.tree(text).body if _is_printed_value(text, statement)]
    output = [source.text_of(text, value) for value in values[:200]] + output
    lines = source.replace_statements(text, [(value, "") for value in values]).split("\n")
    return _changed(snippet, lines, "strip_output", "Removed pasted output and remarks.", output)


def _is_code(text: str) -> bool:
    return bool(source.tree(text).body)


def _is_printed_value(text: str, statement: ast.stmt) -> bool:
    """Output that happens to be valid Python, such as ``tensor([1.])`` or ``loss: 0.5``."""
    if source.shares_line(text, statement):
        return False
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    if not isinstance(statement, ast.Expr):
        return False
    value = statement.value
    if isinstance(value, ast.Call):
        name = source.dotted(value.func)
        return bool(_PRINTED_VALUE.match(name)) and ("." in name or name in source.undefined_names(text))
    return isinstance(value, ast.Constant) and isinstance(value.value, int | float)
