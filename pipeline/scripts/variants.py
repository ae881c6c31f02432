"""Puts the definitions of one block in place of another's, as in "if I change f to this, it fails"."""

import ast
import textwrap

from pipeline.scripts import entry, source
from pipeline.scripts.subjects import top_level


def _name(statement: ast.stmt) -> str:
    """What it defines or assigns, or empty if it does something else."""
    if isinstance(statement, source.Definition):
        return statement.name
    return source.dotted(statement.targets[0]) if isinstance(statement, ast.Assign) else ""


def _replaceable(script: str) -> dict[str, ast.stmt]:
    """The first statement that gives each name at module level, and the last method or attribute of each name."""
    found: dict[str, ast.stmt] = {}
    for node in source.nodes(script):
        if isinstance(node, ast.ClassDef):
            found |= {f"self.{method.name}": method for method in node.body if isinstance(method, ast.FunctionDef)}
        elif isinstance(node, ast.Assign) and _name(node).startswith("self."):
            found[_name(node)] = node
    return found | {_name(statement): statement for statement in reversed(list(top_level(script))) if _name(statement)}


def with_variant(script: str, variant: str) -> tuple[str, list[str]] | None:
    """The changed script, and the names that ``variant`` gave anew. None if it is no variant, or a script itself."""
    places = _replaceable(script)
    edits: dict[str, tuple[ast.stmt, str]] = {}
    added: list[str] = []  # what the new definitions may need
    for statement in source.tree(variant).body:
        is_method = isinstance(statement, ast.FunctionDef) and entry.is_method(statement)
        name = f"self.{_name(statement)}" if is_method else _name(statement)
        if not name and not isinstance(statement, source.Import):
            return None
        text = source.text_of(variant, statement)
        if old := places.get(name):
            edits[name] = old, textwrap.indent(text, source.indent_of(script, old))
        elif not is_method and not name.startswith("self."):
            added.append(text)
    names = [name for name, (old, text) in edits.items() if text != source.text_of(script, old)]
    if not names:
        return None
    changed = source.replace_statements(script, [edits[name] for name in names])
    added = [text for text in added if text not in script]
    changed = source.after_imports(changed, "\n".join(added)) if added else changed
    return changed, [name.removeprefix("self.") for name in names]
