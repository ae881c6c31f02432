"""A digest of the code that reaches a finding, so that a sweep redoes findings when a rule has changed."""

import ast
from collections.abc import Iterator
from pathlib import Path

from store.issues import digest

_Scope = ast.Module | ast.ClassDef | ast.FunctionDef


def rules_digest(root: Path, entry_points: list[str]) -> str:
    """Of the modules of the package at ``root`` that ``entry_points`` import, directly or not.

    Comments, docstrings, layout, imports and the names of files do not count. So moving code redoes nothing.
    """
    trees: dict[Path, ast.Module] = {}
    waiting = [file for module in entry_points for file in _file_of(root, module)]
    if len(waiting) < len(entry_points):
        raise ModuleNotFoundError(f"One of {', '.join(entry_points)} is not in {root}.")
    while waiting:
        file = waiting.pop()
        if file not in trees:
            trees[file] = ast.parse(file.read_bytes())
            waiting += [found for module in _imported(trees[file]) for found in _file_of(root, module)]
            waiting += file.parent.glob("inside/*.py")  # these run in the sandbox, and nothing imports them
    return digest(sorted(filter(None, map(_code, trees.values()))))


def _file_of(root: Path, module: str) -> list[Path]:
    """Empty for a module of another package, and for a name that is no module."""
    package, *parts = module.split(".")
    path = root.joinpath(*parts)
    return [file for file in (path.with_suffix(".py"), path / "__init__.py") if package == root.name and file.is_file()]


def _imported(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _code(tree: ast.Module) -> str:
    for scope in ast.walk(tree):
        if isinstance(scope, _Scope):
            statements = scope.body[1:] if ast.get_docstring(scope) else scope.body
            scope.body = [each for each in statements if not isinstance(each, ast.Import | ast.ImportFrom)]
    return ast.dump(tree) if tree.body else ""
