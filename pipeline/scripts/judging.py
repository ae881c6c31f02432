"""Scripts that judge their own result without an assertion: by their exit status, or by what they choose to print."""

import ast
import textwrap
from collections.abc import Iterator
from functools import lru_cache

from pipeline.scripts import source
from pipeline.text.cues import Cue, normalise
from store.repros import Repro

_EXITS = ("sys.exit", "exit", "quit", "SystemExit")
_COMPARING = frozenset({"allclose", "isclose", "equal", "eq", "array_equal", "isnan", "isinf", "isfinite"})
_MARK = Cue(
    "a comment marks the statement that should raise",
    r"#.*\b((should|must|expected to|ought to|supposed to)( have)? (fail|raise|throw|error)|no error)",
    ("f(x)  # should raise",),
    ("f(x)  # raises",),
)
_SHOWING = {"print", "repr", "type", "len"}


def _status(statement: ast.AST) -> ast.expr | None:
    """What the statement exits with, if it is an exit."""
    call = statement.exc if isinstance(statement, ast.Raise) else getattr(statement, "value", None)
    is_exit = isinstance(call, ast.Call) and source.dotted(call.func) in _EXITS and len(call.args) == 1
    return call.args[0] if is_exit and isinstance(call, ast.Call) else None


def _is_print(statement: ast.AST) -> bool:
    call = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(call, ast.Call) and source.dotted(call.func) == "print"


def _only_reports(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return all(map(_only_reports, statement.body + statement.orelse))
    return _is_print(statement) or _status(statement) is not None


def _last_exits(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those that skip no work. An earlier one is a guard, as for a device that is missing."""
    for statement in reversed(body):
        if isinstance(statement, ast.If):
            yield from _last_exits(statement.body)
            yield from _last_exits(statement.orelse)
        elif _status(statement):
            yield statement
        if not _only_reports(statement):
            return


def _asserting(status: ast.expr) -> str:
    if isinstance(status, ast.Constant):
        return f"raise AssertionError({source.literal(f'it exits with {status.value!s}')})"
    return f'status = {ast.unparse(status)}\nassert not status, f"it exits with {{status}}"\nraise SystemExit'


def assert_exit_status(repro: Repro) -> Repro:
    script = repro.script
    bodies = [node.body for node in source.nodes(script) if isinstance(node, ast.Module | ast.FunctionDef)]
    edits = []
    for statement in (found for body in bodies for found in _last_exits(body)):
        status, indent = _status(statement), source.indent_of(script, statement)
        if status and not (isinstance(status, ast.Constant) and not status.value):
            edits.append((statement, textwrap.indent(_asserting(status), indent)))
    changed = source.replace_statements(script, edits)
    return repro.repaired(changed, "assert_exit_status", "Made its exit status an assertion.")


def deciding_statement(script: str, line: int) -> ast.stmt | None:
    """The `if` that chooses between the `print` at ``line`` and another, or else that statement itself."""
    choices = [node for node in source.nodes(script) if isinstance(node, ast.If)]
    for choice in choices:
        sides = [[statement for statement in side if _is_print(statement)] for side in (choice.body, choice.orelse)]
        if all(sides) and any(statement.lineno == line for side in sides for statement in side):
            return choice
    return next((statement for statement in source.simple_statements(script) if statement.lineno == line), None)


def prints_a_check(script: str, line: int) -> bool:
    """Whether what is printed at ``line`` depends on a comparison of values, there or where a name in it was set."""
    statement = deciding_statement(script, line)
    if not statement:
        return False
    asked = statement.test if isinstance(statement, ast.If) else statement
    names = source.names_read(asked)
    setting = [other for other in source.simple_statements(script) if source.names_bound(other) & names]
    return any(map(_compares, (node for part in (asked, *setting) for node in ast.walk(part))))


def _compares(node: ast.AST) -> bool:
    if isinstance(node, ast.Compare):
        return not any(isinstance(operator, ast.In | ast.NotIn | ast.Is | ast.IsNot) for operator in node.ops)
    return isinstance(node, ast.Attribute) and node.attr in _COMPARING


@lru_cache(maxsize=64)
def marked_to_raise(script: str) -> ast.stmt | None:
    lines = ["", *script.split("\n")]
    for statement in sorted(source.simple_statements(script), key=lambda node: node.lineno):
        above = lines[statement.lineno - 1] if lines[statement.lineno - 1].lstrip().startswith("#") else ""
        if _MARK.search(normalise(f"{above[:300]} {lines[statement.end_lineno or 0][:300]}")):
            return statement
    return None


def _last_call(body: list[ast.stmt]) -> ast.stmt | None:
    for statement in reversed(body):
        called = {source.dotted(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)}
        if not isinstance(statement, source.Definition) and called - _SHOWING:
            return _last_call(statement.body) if isinstance(statement, ast.Try) else statement
    return None


@lru_cache(maxsize=64)
def line_that_should_raise(script: str) -> int | None:
    """That of the statement which a comment marks, or else of the last call."""
    statement = marked_to_raise(script) or _last_call(source.tree(script).body)
    return statement.lineno if statement else None


def statement_at(script: str, line: int) -> ast.stmt | None:
    holding = (node for node in source.simple_statements(script) if node.lineno <= line <= (node.end_lineno or 0))
    return next((statement for statement in holding if not isinstance(statement, ast.Return)), None)
