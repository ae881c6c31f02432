"""Turns a Jupyter notebook into a script. Whatever could change how it runs is kept or refused, never dropped."""

import ast
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from pipeline.errors import UserError
from pipeline.textfiles import tidy

# Lines that install, display or list something.
_IDLE_LINE = re.compile(
    r"^([ \t]*)([%!] ?(?:pip3?|conda|mamba|uv|apt|apt-get|matplotlib|load_ext|autoreload|config|nvidia-smi|ls|pwd)\b.*"
    r"|%%(?:time|timeit|capture)\b.*)$",
    re.MULTILINE,
)
_TIMED_LINE = re.compile(r"^([ \t]*)%(?:time|timeit)(?: +-[nr] ?\d+)* +", re.MULTILINE)


class _Cell(BaseModel):
    cell_type: Literal["code", "markdown", "raw"]
    source: str | list[str] = ""


class _Kernel(BaseModel):
    language: str = "python"


class _Metadata(BaseModel):
    kernelspec: _Kernel = _Kernel()


class _Notebook(BaseModel):
    cells: list[_Cell]
    metadata: _Metadata = _Metadata()


def notebook_script(document: object, path: Path) -> str:
    """The code cells, from top to bottom."""
    try:
        notebook = _Notebook.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise UserError(f"{path} is not a notebook of format 4 ({where}: {first['msg']}).") from error
    language = notebook.metadata.kernelspec.language
    if not language.lower().startswith("python"):
        raise UserError(f"{path} is a notebook in {language}, not in Python.")
    scripts = []
    for number, cell in enumerate(notebook.cells, 1):
        code = tidy("".join(cell.source)).strip("\n")
        if cell.cell_type == "code" and code.strip():
            scripts.append(_as_python(code, f"{path}, cell {number}"))
    if not scripts:
        raise UserError(f"{path} is a notebook with no code.")
    return "\n\n".join(scripts) + "\n"


def _as_python(code: str, where: str) -> str:
    if _syntax_error(code):
        code = _IDLE_LINE.sub(_commented, _TIMED_LINE.sub(r"\1", code))
    if error := _syntax_error(code):
        line = (error.text or "").strip()
        raise UserError(f"{where}, line {error.lineno}: {line[:80]!r} is not plain Python. Rewrite it or remove it.")
    return code


def _commented(line: re.Match[str]) -> str:
    indent, text = line.groups()
    return f"{indent}pass  # {text}" if indent else f"# {text}"


def _syntax_error(code: str) -> SyntaxError | None:
    try:
        ast.parse(code)
    except SyntaxError as error:
        return error
    return None
