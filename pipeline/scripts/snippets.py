"""Gets the Python out of one block: from a session, a diff, a shell transcript, or code with output pasted in."""

import ast
import html
import io
import re
import shlex
import textwrap
from dataclasses import dataclass, replace

from pipeline.scripts import names, source, transcripts
from pipeline.text.markdown import Block
from store.repros import Repro

_SHELL = re.compile(
    r"(\(\S{1,40}\) )?(\S{1,80} ?)?[$%] (cat|python|pytest|torchrun|pip|\w+=)|[!%]%?[a-z]|(pip3?|conda) install "
)
_ERROR_START = re.compile(
    r"\s{0,12}(Traceback \(most|File \".{0,400}\", line \d|-{20,}$)"
    r"|>? ?[\w.]{0,100}(Error|Exception|Warning|Unsupported)(:|\s+Traceback)"
)
_REMARK = re.compile(r"\s+(=+>|<[-=]+|-+>(?!.*:$)|//) ?[A-Za-z].*$")
_PRINTED_VALUES = ("tensor", "array", "torch.Size")
_TYPOGRAPHY = str.maketrans({"\xa0": " ", "\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'", "\u200b": None})
_OTHER_LANGUAGES = ("#include", "std::", "torch::", "at::", "graph(%", "cmake_", "template<", "template <")
_MOST_LINES = 2000  # a real script that fills a whole GitHub post has fewer
_LONGEST_HEADING = 6
_MOST_MENDS = 12  # each costs a parse


@dataclass(frozen=True)
class Snippet:
    repro: Repro
    output: str = ""  # what was pasted among the code
    transcript: transcripts.Transcript = ()


def read_block(block: Block, origin: str) -> Snippet | None:
    """The block as Python that parses, or None if it is something else."""
    text = block.text + "\n"
    if text.count("\n") > _MOST_LINES:
        return None
    if "(" not in text and "import " not in text:
        return None
    if "import torch" not in text and any(line.lstrip().startswith(_OTHER_LANGUAGES) for line in text.split("\n")):
        return None
    snippet = Snippet(Repro.of(text, origin))
    for step in _STEPS:
        snippet = step(snippet)
    script = snippet.repro.script
    body = source.tree(script).body
    is_code = any(isinstance(statement, source.Definition | source.Import | ast.Assign) for statement in body)
    return snippet if is_code or _calls_torch(script) else None


def _calls_torch(script: str) -> bool:
    """Also under a name that it never imports."""
    called = {name for name, _ in source.calls(script) if "." in name}
    if any(name.startswith(("torch.", "nn.", "F.", "self.assert")) for name in called):
        return True
    return bool(called) and any(
        "torch" in line for line in names.aliases(script, source.undefined_names(script)).values()
    )


def _changed(snippet: Snippet, lines: list[str], name: str, note: str, output: list[str] | None = None) -> Snippet:
    script = "\n".join(lines).strip("\n") + "\n"
    pasted = "\n".join(filter(None, [snippet.output, *(output or [])]))
    return replace(snippet, repro=snippet.repro.repaired(script, name, note), output=pasted)


def _lift_from_diff(snippet: Snippet) -> Snippet:
    text = snippet.repro.script
    added = [line[1:] for line in text.split("\n") if line.startswith("+") and not line.startswith("+++")]
    if not re.search(r"^(@@ |diff --git|\+ *def test)", text, re.MULTILINE):
        return snippet
    imports = [line for line in added if line.startswith(("import ", "from "))]
    start = next((index for index, line in enumerate(added) if line.lstrip().startswith(("@", "def test"))), None)
    if start is None or not any("def test" in line for line in added):
        return _changed(snippet, [], "lift_test", "The diff adds no test.")
    test = textwrap.dedent("\n".join(line for line in added[start:] if line not in imports))
    return _changed(snippet, [*imports, "", test], "lift_test", "Took the test that the diff adds.")


def _strip_markup(snippet: Snippet) -> Snippet:
    text = snippet.repro.script.strip()
    if not text.startswith("<code>"):
        return snippet
    code = html.unescape(text.removeprefix("<code>").removesuffix("</code>"))
    return _changed(snippet, [code], "dedent", "Removed HTML.")


def _strip_prompts(snippet: Snippet) -> Snippet:
    text = snippet.repro.script
    if not transcripts.has_prompts(text) or not source.syntax_error(text):
        return snippet
    script, pasted, transcript = transcripts.read(text)
    changed = _changed(snippet, script, "strip_prompts", "Removed the prompts and what was printed after them.", pasted)
    return replace(changed, transcript=transcript)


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
    lines = [transcripts.without_magic(line) for line in text.split("\n")]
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


def _strip_heading(snippet: Snippet) -> Snippet:
    """Drops a few lines of something else, such as a file's name, that stand before the first import."""
    lines = snippet.repro.script.split("\n")
    error = source.syntax_error(snippet.repro.script)
    start = next(
        (index for index, line in enumerate(lines[:_LONGEST_HEADING]) if line.startswith(("import ", "from "))), 0
    )
    if not error or (error.lineno or 0) > start or source.syntax_error("\n".join(lines[start:])):
        return snippet
    return _changed(snippet, lines[start:], "strip_output", "Removed what stood before the code.")


def _in_python_3(line: str) -> str:
    code = line.strip()
    indent = line[: len(line) - len(line.lstrip())]
    if code.startswith("print ") and not source.syntax_error(call := f"print({code.removeprefix('print ')})"):
        return indent + call
    if (len(code) > 1 and not code.strip(". \u2026")) or code == "\u2026":
        return f"{indent}..."
    return line.replace("async=", "non_blocking=")


def _mend_syntax(snippet: Snippet) -> Snippet:
    """Mends the lines at which the parser stops, if they are Python 2, or dots that stand for code left out."""
    lines = snippet.repro.script.split("\n")
    for _ in range(_MOST_MENDS):
        error = source.syntax_error("\n".join(lines))
        if not error or not error.lineno or error.lineno > len(lines):
            break
        line = lines[error.lineno - 1]
        if (mended := _in_python_3(line)) == line:
            break
        lines[error.lineno - 1] = mended
    if "\n".join(lines) == snippet.repro.script:
        return snippet
    return _changed(snippet, lines, "mend_syntax", "Wrote Python 2 and placeholders as Python 3.")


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


def _lift_child(snippet: Snippet) -> Snippet:
    """A script that expects a crash often runs the code that matters in a new interpreter, from a string."""
    script = snippet.repro.script
    texts = [node.value for node in source.nodes(script) if isinstance(node, ast.Constant)]
    programs = [textwrap.dedent(text) for text in texts if isinstance(text, str) and "import torch" in text]
    is_plain_start = "sys.executable" in script and "env=" not in script
    if not is_plain_start or len(programs) != 1 or "argv" in programs[0] or not _is_whole(programs[0], script):
        return snippet
    return _changed(snippet, [programs[0]], "lift_child", "Took the program that it runs in a new interpreter.")


def _is_whole(program: str, script: str) -> bool:
    """Not if the script fills in or adds a part of it."""
    pieces = [node for node in source.nodes(script) if isinstance(node, ast.JoinedStr | ast.BinOp)]
    is_piece = any("import torch" in ast.unparse(piece) for piece in pieces) or ".format(" in script
    return not is_piece and _calls_torch(program) and not source.undefined_names(program)


def _print_values(snippet: Snippet) -> Snippet:
    """A notebook shows the value of a bare expression, which its author then pastes as a comment."""
    script = snippet.repro.script
    lines = [*script.split("\n"), ""]
    edits = []
    for statement in source.tree(script).body:
        last, following = lines[(statement.end_lineno or 1) - 1], lines[statement.end_lineno or 1]
        comment = last.partition("#")[2] or (following[1:] if following.startswith("#") else "")
        has_value = comment.strip().startswith(tuple(f"{name}(" for name in _PRINTED_VALUES))
        if has_value and isinstance(statement, ast.Expr) and "print" not in source.names_read(statement):
            edits.append((statement.value, f"print({source.code_of(script, statement.value)})"))
    shown = source.replace_expressions(script, edits).split("\n")
    return _changed(snippet, shown, "print_values", "Printed the values that its comments give.") if edits else snippet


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
        is_repr = name in _PRINTED_VALUES or name.startswith("torch.return_types.")
        return is_repr and ("." in name or name in source.undefined_names(text))
    return isinstance(value, ast.Constant) and isinstance(value.value, int | float)


_STEPS = (
    _strip_markup, _lift_from_diff, _strip_prompts, _strip_shell, _dedent, _strip_heading, _mend_syntax, _strip_output,
    _lift_child, _print_values,
)  # fmt: skip
