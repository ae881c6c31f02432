"""Takes markers out of a checkout's source: as edits for a trial run, as a diff, and at last for real."""

import ast
import difflib
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from pipeline.ci import checkouts
from pipeline.ci.checkouts import Checkout
from pipeline.ci.markers import Marker, comments_above, mentions
from pipeline.ci.running import Edits
from pipeline.errors import UserError
from store.ci import Patch
from store.ci_tables import patched_issues
from store.findings import Finding
from store.issues import IssueKey
from store.store import Store


def on_offer(store: Store) -> list[Finding]:
    """The findings that have a patch, one for each issue. That of a user's own build is for the newer checkout."""
    findings = (*store.findings.get(patched_issues(store.database)), *store.builds.with_patches())
    by_issue = {finding.key: finding for finding in findings}
    return [by_issue[key] for key in sorted(by_issue)]


def _lines(text: str) -> list[str]:
    """As Python and git count them, which str.splitlines does not."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _cut(lines: list[str], node: ast.expr | ast.alias | ast.stmt, issue: IssueKey | None = None) -> None:
    """Takes out ``node`` and its comma. A line that goes is left empty, so that the numbers of the others hold."""
    first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
    before = lines[first].encode()[: node.col_offset].decode()
    after = lines[last].encode()[node.end_col_offset :].decode()
    if comma := re.match(r"[ \t]*,[ \t]*", after):
        after = after[comma.end() :]
    elif isinstance(node, ast.alias):
        before = before.rstrip().removesuffix(",") if before.rstrip().endswith(",") else before
    lines[first : last + 1] = [""] * (last + 1 - first)
    if before.strip(" \t@") or re.match(r"\s*[^\s#]", after):
        lines[first] = (before.rstrip() if not after.strip() else before) + after
    elif issue and mentions("".join(lines[(start := comments_above(lines, first)) : first]), issue):
        lines[start:first] = [""] * (first - start)


def _keep_tuple(lines: list[str], marker: Marker, gone: Sequence[ast.expr | None]) -> None:
    """``(a, b)`` without ``a`` must become ``(b,)``."""
    left = (
        [element for element in marker.parent.elts if element not in gone]
        if isinstance(marker.parent, ast.Tuple)
        else []
    )
    if len(left) == 1 and left[0].end_lineno:
        line, column = lines[left[0].end_lineno - 1].encode(), left[0].end_col_offset
        if not line[column:].lstrip().startswith(b","):
            lines[left[0].end_lineno - 1] = (line[:column] + b"," + line[column:]).decode()


def _drop_imports(source: str, names: set[str]) -> str:
    """Of ``names``, those that nothing uses any more. PyTorch's linter would refuse the patch otherwise."""
    for name in sorted(names):
        tree, lines = checkouts.parse(source), _lines(source)
        if any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(tree)):
            continue
        for statement in (statement for statement in tree.body if isinstance(statement, ast.Import | ast.ImportFrom)):
            if alias := next((alias for alias in statement.names if (alias.asname or alias.name) == name), None):
                _cut(lines, alias if len(statement.names) > 1 else statement)
                break
        source = "".join(lines)
    return source


def _without(source: str, markers: Sequence[Marker], issue: IssueKey) -> str:
    lines, nodes = _lines(source), [marker.node for marker in markers if marker.node]
    for marker in {id(marker.parent): marker for marker in markers}.values():
        _keep_tuple(lines, marker, nodes)
    for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        _cut(lines, node, issue)
    return _drop_imports(
        "".join(lines), {inner.id for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Name)}
    )


def removal(checkout: Checkout, markers: Sequence[Marker], issue: IssueKey) -> Edits:
    edits: dict[str, list[tuple[int, int, str]] | None] = {marker.file: None for marker in markers}
    for file in {marker.file for marker in markers if marker.node}:
        old = _lines(checkout.read(file))
        new = _lines(_without("".join(old), [marker for marker in markers if marker.file == file], issue))
        changes = difflib.SequenceMatcher(None, old, new).get_opcodes()
        edits[file] = [(start, stop, "".join(new[i:j])) for kind, start, stop, i, j in changes if kind != "equal"]
    return edits


def as_patch(checkout: Checkout, edits: Edits) -> Patch:
    parts = []
    for file, changes in sorted(edits.items()):
        old = _lines(checkout.read(file))
        new = [] if changes is None else list(old)
        for start, stop, text in reversed(changes or ()):
            new[start:stop] = _lines(text)
        parts.append(f"diff --git a/{file} b/{file}\n" + ("deleted file mode 100644\n" if changes is None else ""))
        for line in difflib.unified_diff(old, new, f"a/{file}", "/dev/null" if changes is None else f"b/{file}"):
            parts.append(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n")
    return Patch(str(checkout.root), "".join(parts))


class PatchState(StrEnum):
    WAITING = "waiting"
    APPLIED = "applied"
    OUTDATED = "outdated"  # the checkout has changed there, or is gone


def _git_apply(patch: Patch, *options: str) -> subprocess.CompletedProcess[bytes]:
    if not shutil.which("git"):
        raise UserError("Applying a patch needs git, which is not installed.")
    # Inside another repository, git would take the paths from that one's root and pass over them in silence.
    variables = {**os.environ, "GIT_CEILING_DIRECTORIES": str(Path(patch.checkout).parent)}
    command = ["git", "-C", patch.checkout, "apply", *options, "-"]
    return subprocess.run(command, input=patch.diff.encode(), env=variables, capture_output=True, check=False)


def state_of(patch: Patch) -> PatchState:
    if _git_apply(patch, "--check").returncode == 0:
        return PatchState.WAITING
    return PatchState.APPLIED if _git_apply(patch, "--check", "--reverse").returncode == 0 else PatchState.OUTDATED


def apply(patch: Patch) -> None:
    """Changes the checkout's working tree, wholly or not at all, and commits nothing."""
    if state_of(patch) == PatchState.APPLIED:
        return
    if (done := _git_apply(patch)).returncode:
        why = done.stderr.decode(errors="replace").strip().split("\n")[0]
        raise UserError(f"The patch no longer fits {patch.checkout} ({why}). Sweep the issue again.")
