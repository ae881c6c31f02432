"""Completes a script from the other blocks of the thread: the definitions and the files that it needs."""

import ast
import re
from collections.abc import Sequence
from functools import lru_cache

from pipeline.scripts import imports, source
from store.repros import Repro

_IN_PLACE = ("eval", "train", "to", "half", "double", "add", "append")


def _prepares(statement: ast.stmt, names: set[str]) -> bool:
    """Whether it changes one of ``names`` in place, as ``model.eval()`` does, or one of torch's settings."""
    if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Attribute | ast.Subscript):
        return bool(source.names_read(statement.targets[0]) & (names | {"torch", "os"}))
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        root, _, method = source.dotted(statement.value.func).partition(".")
        if root == "torch":
            return "seed" in method or method.startswith(("set_", "use_"))
        return root in names and (method in _IN_PLACE or method.endswith("_") or method.startswith("register"))
    return False


@lru_cache(maxsize=32)
def _bound(script: str) -> list[set[str]]:
    return [source.names_bound(statement) for statement in source.tree(script).body]


def _definitions(script: str, wanted: set[str]) -> list[str]:
    """The statements of ``script`` that ``wanted`` rests on. The others may well be a variant that fails."""
    body = source.tree(script).body
    bound = _bound(script)
    kept: set[int] = set()
    if not any(names & wanted for names in bound):
        return []
    for _ in range(3):  # a function may use what is defined after it
        for index in reversed(range(len(body))):
            if index not in kept and (bound[index] & wanted or _prepares(body[index], wanted)):
                kept.add(index)
                wanted = wanted | source.names_read(body[index])
    return [_alone(script, body[index]) for index in sorted(kept)]


def _alone(script: str, statement: ast.stmt) -> str:
    """Its neighbour on the line may be the very call that fails."""
    return (
        source.code_of(script, statement)
        if source.shares_line(script, statement)
        else source.text_of(script, statement)
    )


def join(repro: Repro, others: Sequence[str], room: int) -> tuple[Repro, list[int]]:
    """Takes undefined names from ``others``, nearest first, until it has added ``room`` characters.

    Also returns which of them it drew on.
    """
    script, used = repro.script, []
    for index, other in enumerate(others):
        if len(script) - len(repro.script) >= room or not imports.unknown_names(script):
            break
        wanted = set(source.undefined_names(script))
        if statements := _definitions(other, wanted):
            script = source.prepend(script, "\n".join(statements) + "\n")
            used.append(index)
    return repro.repaired(script, "join_blocks", "Added the definitions that it needs from other blocks."), used


def companion_for(module: str, script: str, others: Sequence[tuple[str, str]]) -> int | None:
    """Which of ``others``, each a text and its intro, is the file of ``module``: by its name, or by what it defines."""
    used = set()
    for node in source.nodes(script):
        if isinstance(node, ast.Attribute) and source.qualified(script, node.value) == module:
            used.add(node.attr)
        elif isinstance(node, ast.ImportFrom) and node.module == module:
            used |= {alias.name for alias in node.names}
    for index, (text, intro) in enumerate(others):
        if module in source.imported_modules(text):
            continue
        named = re.search(rf"\b{re.escape(module)}\.py\b", intro[-100:] + text.split("\n", 1)[0])
        defined = {node.name for node in source.tree(text).body if isinstance(node, source.Definition)}
        if named or (used and used <= defined):
            return index
    return None


def write_companion(repro: Repro, module: str, text: str) -> Repro:
    """Has the script write its second file itself, so that a repro is always one file."""
    text = imports.add_missing(Repro.of(text, "")).script
    code = (
        "import importlib\nimport pathlib\n\n"
        f'pathlib.Path(__file__).with_name("{module}.py").write_text({source.literal(text)})\n'
        "importlib.invalidate_caches()\n"
    )
    return repro.repaired(source.prepend(repro.script, code), "write_companion", f"Wrote {module}.py from its block.")
