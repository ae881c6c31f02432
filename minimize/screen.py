"""Rejects, without a run, the candidates that cannot be right."""

import ast
from collections.abc import Sequence

from pyflakes import messages

from minimize.assertions import comparisons
from minimize.parsing import pyflakes_messages
from minimize.tidy import parse

_FATAL = (
    messages.UndefinedName, messages.UndefinedLocal, messages.ReturnOutsideFunction, messages.YieldOutsideFunction,
    messages.BreakOutsideLoop, messages.ContinueOutsideLoop, messages.DuplicateArgument,
)  # fmt: skip


def _faults(text: str) -> set[str]:
    found = pyflakes_messages(text)
    return {f"{type(message).__name__} {message.message_args[:1]}" for message in found if isinstance(message, _FATAL)}


def _members(tree: ast.Module) -> tuple[set[str], set[str]]:
    """The attributes that the script defines, and those that it reads of ``self``."""
    defined, read = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            defined.add(node.name)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            defined.add(node.value)  # as in register_buffer("name", ...)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            defined.add(node.attr)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "self":
            read.add(node.attr)
    return defined, read


def _flat(text: str) -> str:
    return "".join(f"\n{line.strip()}" for line in text.split("\n") if line.strip()) + "\n"


class Screen:
    """The original's own faults are let through: a name may come from a star import, or sit in dead code."""

    def __init__(self, original: str, pinned: Sequence[str]) -> None:
        tree = parse(original) or ast.Module([], [])
        self._members = _members(tree)[0]
        self._comparisons = comparisons(tree)
        self._faults = _faults(original)
        self._pinned = [_flat(statement) for statement in pinned if _flat(statement) in _flat(original)]

    def passes(self, text: str) -> bool:
        tree, flat = parse(text), _flat(text)
        if tree is None or not all(statement in flat for statement in self._pinned):
            return False
        defined, read = _members(tree)
        lost = (read - defined) & self._members
        return not lost and comparisons(tree) <= self._comparisons and _faults(text) <= self._faults
