"""Finds the checks that torchscrub added to a script, which the reducer must leave as they are."""

import ast
from functools import cache

from pipeline.scripts import checks, comparisons, source
from store.observations import Raised
from store.repros import Repro

_SAMPLE = "import torch\nfast = torch.compile(abs)\nactual = fast(1)\nexpected = 1\n"


@cache
def _added() -> dict[str, tuple[ast.stmt, ...]]:
    """The statements of each check, by its mark. They are learned by adding it, so they cannot go out of date."""
    sample = Repro.of(_SAMPLE, "")
    checked = {
        comparisons.WRONG_RESULT: comparisons.assert_compiled_matches_eager(sample),
        checks.WRONG_OUTPUT: checks.assert_output(sample, ["wrong"], ["right"]),
        checks.GRAPH_BREAK: checks.assert_no_graph_break(sample, (), branches=True),
        checks.RECOMPILE: checks.assert_few_recompiles(sample, 2),
        checks.WARNING: checks.assert_no_warning(sample, Raised("UserWarning", "")),
    }
    own = set(map(ast.dump, source.tree(_SAMPLE).body))
    return {
        mark: tuple(statement for statement in source.tree(repro.script).body if ast.dump(statement) not in own)
        for mark, repro in checked.items()
    }


def _role(statement: ast.stmt) -> str:
    """What a statement of a check has in common with the same one for another issue."""
    if isinstance(statement, ast.Assert):
        texts = (node.value for node in ast.walk(statement.msg or statement) if isinstance(node, ast.Constant))
        return f"assert {next(texts, '')!r}"
    return " ".join(sorted(source.names_bound(statement))) or ast.dump(statement)


def pinned_statements(script: str, mark: str) -> tuple[str, ...]:
    """``mark`` is the `Symptom.check` of the script."""
    if mark == checks.MISSING_ERROR:
        guards = (node for node in source.nodes(script) if isinstance(node, ast.Try))
        raised = (statement for guard in guards if mark in ast.unparse(guard) for statement in guard.orelse)
        return tuple(map(ast.unparse, raised))
    roles = {_role(statement) for statement in _added().get(mark, ()) if not isinstance(statement, source.Import)}
    last = {
        _role(statement): statement for statement in source.tree(script).body
    }  # the author may use one of our names first
    return tuple(ast.unparse(statement) for role, statement in last.items() if role in roles)
