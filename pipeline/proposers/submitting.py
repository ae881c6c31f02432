"""From what a proposer hands in to a `Submission`, and from that to the script that is run."""

import ast
import io
import re
import tokenize

from pipeline.errors import UserError
from pipeline.scripts import source
from pipeline.textfiles import tidy
from store.repros import Repro
from store.submissions import Submission

LONGEST_SCRIPT, LONGEST_ERROR = 20_000, 4000  # characters
_NAME = re.compile(r"\w[\w .:/@+-]{0,79}")


def checked_script(script: str) -> str:
    """Raises `UserError` unless it is Python, and of a size that a maintainer would read."""
    if len(script) > LONGEST_SCRIPT:
        raise UserError(f"The script has {len(script):,} characters, and the limit is {LONGEST_SCRIPT:,}.")
    return checked_python(tidy(script))


def checked_python(script: str) -> str:
    if error := source.syntax_error(script):
        raise UserError(f"Line {error.lineno or 1} of the script is not Python: {error.msg}.")
    if not source.tree(script).body:
        raise UserError("The script has no code.")
    return script


def submission_of(script: str, author: str, error: str | None = None, model: str | None = None) -> Submission:
    """Raises `UserError` for what is not worth storing."""
    for what, name in (("The author", author), ("The model", model)):
        if name is not None and not _NAME.fullmatch(name):
            raise UserError(f"{what} needs a name of at most 80 letters, digits, spaces and .:/@+-, not {name[:90]!r}.")
    if error and len(error) > LONGEST_ERROR:
        raise UserError(f"The error has {len(error):,} characters, and the limit is {LONGEST_ERROR:,}.")
    return Submission(checked_script(script), author, tidy(error or "").strip() or None, model)


def repro_of(submission: Submission) -> Repro:
    """Without its remarks, and with every line where it was.

    torch copies lines of source into its errors, and our rules read comments for what is expected. Neither may rest on
    the author's word.
    """
    repro = Repro(submission.script, submission.script, submission.origin)
    bare = _without_comments(_without_docstrings(submission.script))
    return repro.repaired(bare, "strip_remarks", "Removed its comments and docstrings.")


def _without_docstrings(script: str) -> str:
    edits = []
    for node in source.nodes(script):
        body = getattr(node, "body", None)
        for statement in body if isinstance(body, list) else ():
            if _is_text(statement) and not source.shares_line(script, statement):
                edits.append((statement, "pass" if all(map(_is_text, node.body)) else ""))  # type: ignore[attr-defined]
    lines = script.split("\n")
    for statement, code in edits:
        first, last = statement.lineno - 1, statement.end_lineno or statement.lineno
        lines[first:last] = [(source.indent_of(script, statement) + code).rstrip()] + [""] * (last - first - 1)
    return "\n".join(lines)


def _is_text(statement: ast.AST) -> bool:
    value = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)


def _without_comments(script: str) -> str:
    """But for the types that TorchScript reads."""
    lines = script.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(script).readline):
        if token.type == tokenize.COMMENT and not token.string.startswith("# type: ("):
            line, column = token.start
            lines[line - 1] = lines[line - 1][:column].rstrip()
    return "\n".join(lines)
