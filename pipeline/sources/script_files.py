"""Reads the script that a user gives to a command: a Python file, or the code cells of a notebook."""

import importlib.util
import json
import re
from pathlib import Path

from pipeline.errors import UserError
from pipeline.sources.notebooks import notebook_script
from pipeline.textfiles import decoded, read_bytes, tidy

# A notebook holds its outputs, pictures included.
_LARGEST_NOTEBOOK = 64 << 20
# PEP 263: a comment in the first or second line.
_CODING_LINE = re.compile(r"\A((?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+")


def read_script_file(path: Path) -> str:
    """``-`` is the standard input."""
    is_notebook = path.suffix.lower() == ".ipynb"
    text = _source(read_bytes(path, _LARGEST_NOTEBOOK) if is_notebook else read_bytes(path, stdin=True), path)
    if not is_notebook and not text.lstrip().startswith(("{", "[")):
        return text
    # JSON is often valid Python, which would do nothing and pass.
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        if is_notebook:
            raise UserError(f"{path} is not a valid notebook: {error}.") from error
        return text
    if isinstance(document, dict) and ("cells" in document or "nbformat" in document):
        return notebook_script(document, path)
    raise UserError(f"{path} is JSON data, not a Python script or a notebook. Issues are read by sweep --from.")


def _source(data: bytes, path: Path) -> str:
    if not _CODING_LINE.match(data.decode("latin-1")):
        text = decoded(data, path)
    else:
        try:
            text = tidy(importlib.util.decode_source(data))
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise UserError(f"{path} cannot be read as its coding line says: {error}.") from error
    return _CODING_LINE.sub(r"\1utf-8", text)  # which is how the script is saved for its runs
