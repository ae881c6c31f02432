"""Reads the script that a user gives to a command: a Python file, or the code cells of a notebook."""

import io
import json
import re
import tokenize
from pathlib import Path

from pipeline.errors import UserError
from pipeline.textfiles import NestingError, decoded, encoding_of, parse_nested, read_bytes

# A notebook holds its outputs, pictures included.
_LARGEST_NOTEBOOK = 64 << 20
# PEP 263: a comment in the first or second line.
_CODING_LINE = re.compile(r"\A((?:[ \t\f]*(?:#.*)?\n)??[ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+")


def read_script_file(path: Path) -> str:
    """``-`` is the standard input."""
    is_notebook = path.suffix.lower() == ".ipynb"
    text = decoded(read_bytes(path, _LARGEST_NOTEBOOK), path) if is_notebook else _python_source(path)
    # JSON is often valid Python, which would do nothing and pass.
    try:
        document = parse_nested(json.loads, text)
    except NestingError as error:
        raise UserError(f"Cannot read {path}: {error}.") from error
    except ValueError as error:
        if is_notebook:
            raise UserError(f"{path} is not a valid notebook: {error}.") from error
        return text
    if isinstance(document, dict) and ("cells" in document or "nbformat" in document):
        from pipeline.sources.notebooks import notebook_script  # nbformat is slow to import

        return notebook_script(document, path)
    raise UserError(f"{path} is JSON data, not a Python script or a notebook. Issues are read by sweep --from.")


def _python_source(path: Path) -> str:
    data = read_bytes(path, stdin=True)
    if not encoding_of(data).startswith("utf-8"):  # Python itself does not read UTF-16
        text = decoded(data, path)
    else:
        try:
            # What tokenize.open does, but that takes no standard input.
            text = decoded(data, path, tokenize.detect_encoding(io.BytesIO(data).readline)[0])
        except (SyntaxError, LookupError) as error:
            raise UserError(f"{path} cannot be read: {error}. Save the file as UTF-8.") from error
    return _CODING_LINE.sub(r"\1utf-8", text)  # which is how the script is saved for its runs
