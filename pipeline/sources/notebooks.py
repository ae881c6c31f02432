"""Turns a Jupyter notebook into a script. Whatever could change how it runs is kept or refused, never dropped."""

import ast
import io
import json
import re
import tokenize
from pathlib import Path
from typing import Any

import nbformat

from pipeline.errors import UserError
from pipeline.textfiles import LARGEST_FILE, tidy

# A magic, a shell command or a request for help, with the lines that a backslash joins to it.
_IPYTHON_LINE = re.compile(r"^([ \t]*)((?:[%!?]|pip3? install )(?:.*\\\n)*.*|[\w.*]+\?\??[ \t]*$)", re.MULTILINE)
# The options of the two timers, and the code that follows them. After `%%timeit`, that code is the set-up.
_TIMER = re.compile(
    r"%%?time(?:it)?\b(?:\s+(?:--no-raise-error|-[tcqo]*[nrpv] ?\w+|-[tcqo]+)(?!\S))*\s*(.*)", re.DOTALL
)
_HELP = re.compile(r"\?\??[\w.*]*|[\w.*]+\?\??")
# Commands that install, display or list something.
_IDLE_COMMAND = re.compile(
    r"(?:pip3?|(?:conda|mamba|uv)(?! +run)|apt|apt-get|matplotlib|load_ext|autoreload|config|capture"
    r"|nvidia-smi|ls|pwd|which|uname|lscpu|free|df)(?:[\s|].*)?"
    r"|(?:python[\d.]*|\{sys\.executable\}) +(?:-V|-m +(?:pip|torch\.utils\.collect_env)\b.*)"
    r"|[\w.+-]+ +--version"
)
_NEXT_COMMAND = re.compile(r"&&|\|\||;")
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")


def notebook_script(document: dict[str, Any], path: Path) -> str:
    """The code cells, from top to bottom."""
    try:
        for part in (document, *document.get("cells", ())):
            part.setdefault("metadata", {})  # programs that write notebooks often leave it out
        # Not nbformat.reads, which also logs each breach of the schema, such as the extra keys that Colab writes.
        notebook = nbformat.convert(nbformat.reader.reads(json.dumps({"nbformat": 4, **document})), 4)
        language = notebook.metadata.get("kernelspec", {}).get("language", "python").lower()
        cells = [(cell.cell_type, tidy(cell.source).strip("\n")) for cell in notebook.cells]
    except (nbformat.ValidationError, ValueError, TypeError, AttributeError, KeyError) as error:
        raise UserError(f"{path} is not a valid notebook: {error}") from error
    if not language.startswith("python"):
        raise UserError(f"{path} is a notebook in {language}, not in Python.")
    if sum(len(code) for cell_type, code in cells if cell_type == "code") > LARGEST_FILE:
        raise UserError(f"The code in {path} is larger than the limit of {LARGEST_FILE >> 20} MB.")
    scripts = []
    for number, (cell_type, code) in enumerate(cells, 1):
        if cell_type not in ("code", "markdown", "raw"):
            raise UserError(f"{path}, cell {number}: its cell_type is {cell_type!r}, not code, markdown or raw.")
        if cell_type == "code" and code.strip():
            scripts.append(_as_python(code, f"{path}, cell {number}"))
    if not scripts:
        raise UserError(f"{path} is a notebook with no code.")
    return "\n\n".join(scripts) + "\n"


def _as_python(cell: str, where: str) -> str:
    code, done = "", 0
    for line in _IPYTHON_LINE.finditer(cell):
        if _ends_with_statement(before := cell[done : line.start()]):
            code += before + _translated(*line.groups())
            done = line.end()
    code += cell[done:]
    try:
        ast.parse(code)
    except SyntaxError as error:
        text = (error.text or "").strip()[:80]
        raise UserError(f"{where}, line {error.lineno}: {text!r} is not plain Python. Rewrite or remove it.") from error
    except (RecursionError, MemoryError) as error:
        raise UserError(f"{where} is nested too deeply for Python's parser.") from error
    return code


def _ends_with_statement(code: str) -> bool:
    """False within a string or brackets, or after a backslash: there, a line that begins with % is Python."""
    unindented = _INDENT.sub("", code)  # it may begin within a block
    try:
        list(tokenize.generate_tokens(io.StringIO(unindented).readline))
    except (tokenize.TokenError, SyntaxError):
        return False
    return True


def _translated(indent: str, text: str) -> str:
    """As many lines of Python. What has no translation stays, for the parser to refuse."""
    timer = _TIMER.fullmatch(text)
    if timer and timer[1]:
        return _translated(indent, timer[1]) if timer[1].startswith("!") else indent + timer[1]
    if timer or _is_idle(text):
        comment = "# " + text.replace("\n", "\n# ")
        return f"{indent}pass  {comment}" if indent else comment
    return indent + text


def _is_idle(text: str) -> bool:
    commands = _NEXT_COMMAND.split(_QUOTED.sub("quoted", text.lstrip("%!").replace("\\\n", " ")))
    all_idle = all(_IDLE_COMMAND.fullmatch(command.strip()) for command in commands if command.strip())
    return all_idle or bool(_HELP.fullmatch(text.strip()))
