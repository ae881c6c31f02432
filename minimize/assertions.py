"""Describes an assertion by its kind of comparison, so that an edit that weakens it can be refused."""

import ast
import re

# Calls that judge values. Their options, such as tolerances, are part of the claim.
COMPARES = re.compile(r"assert\w*|allclose|isclose|equal|array_equal|isnan|isinf|isfinite|gradcheck|gradgradcheck")
TOLERANCE = re.compile(r"tol|^eps|places|delta|threshold")


def _callee(call: ast.Call) -> str:
    function = call.func
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")


def _form(node: ast.AST) -> str:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not | ast.Invert):
        return f"not {_form(node.operand)}"
    if isinstance(node, ast.Compare):
        return " ".join(type(operator).__name__ for operator in node.ops)
    if isinstance(node, ast.BoolOp):
        return f"{type(node.op).__name__}({', '.join(map(_form, node.values))})"
    if not isinstance(node, ast.Call):
        return "_"
    name = _callee(node)
    if name in ("all", "any", "item", "bool"):
        return f"{name}({_form(node.args[0] if node.args else getattr(node.func, 'value', node.func))})"
    options = sorted(keyword.arg for keyword in node.keywords if keyword.arg and keyword.arg not in ("msg", "err_msg"))
    return f"{name}({', '.join(options)})" if COMPARES.fullmatch(name) else "_"


def comparison_in(statement: ast.stmt | None) -> str:
    """The statement's comparison without its operands, as in ``allclose(atol)`` or ``not any(isnan())``."""
    if isinstance(statement, ast.Assert | ast.If):
        return _form(statement.test)
    return _form(statement.value) if isinstance(statement, ast.Expr) else ""


def is_assertion(statement: ast.AST) -> bool:
    called = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(statement, ast.Assert) or (isinstance(called, ast.Call) and _callee(called).startswith("assert"))


def comparisons(tree: ast.AST) -> set[str]:
    """Those of all the assertions in a script."""
    return {comparison_in(node) for node in ast.walk(tree) if isinstance(node, ast.stmt) and is_assertion(node)}
