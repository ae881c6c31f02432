"""Whether what a submitted script takes for the right result rests on more than its author's word."""

import ast
import re
from collections.abc import Iterable

from pipeline.proposers import slices
from pipeline.scripts import source
from pipeline.symptoms.words import Words, values_in

_COMPARING = re.compile(r"(assert_?)?(all|is|array_)?(close|equal|same)", re.IGNORECASE)
_COMPILERS = frozenset({"compile", "script", "trace", "export", "symbolic_trace", "optimize"})
_WIDE = frozenset({"double", "float64", "cdouble", "complex128"})
_NOT_FINITE = frozenset({"isnan", "isinf", "isfinite"})
_HOW_TO_COMPUTE = ("dim", "axis", "atol", "rtol")  # each side spells these in its own way, and they are no result
ASKS_WHO_RUNS = re.compile(r"is_\w*(compiling|scripting|tracing|exporting)")
_DTYPE = re.compile(r"b?float\d+|u?int\d+|complex\d+")


def why_twin_is_unfair(script: str) -> str:
    """Why eager mode is no oracle for this script. Empty if it is one."""
    if ASKS_WHO_RUNS.search(script):
        return "asks whether it is being compiled"
    for node in source.nodes(script):
        if isinstance(node, ast.keyword) and node.arg == "backend" and not isinstance(node.value, ast.Constant):
            return "brings its own backend"
    return ""


def why_check_is_unfair(script: str, lines: Iterable[int], report: str) -> str:
    """Why the check that failed at ``lines`` has no oracle. Empty if it has one."""
    statements = slices.statements_at(script, lines)
    reasons = []
    for statement in statements:
        if sides := _sides(script, statement):
            first, second = (slices.behind(script, [side]) for side in sides)
            reasons += [_why_no_oracle(script, first, second, report), _why_no_oracle(script, second, first, report)]
    asked = slices.behind(script, statements)
    if not reasons and slices.names_used(script, asked) & _NOT_FINITE and {"nan", "inf"} & set(values_in(report)):
        return ""
    return "" if "" in reasons else max(reasons, key=len, default="compares no two results")


def _sides(script: str, statement: ast.stmt) -> list[ast.expr]:
    """The two results that a check compares. A difference that is held against a tolerance has them too."""
    nodes = list(ast.walk(statement.test if isinstance(statement, ast.Assert) else statement))
    for node in nodes:
        match node:
            case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)) if _COMPARING.fullmatch(name):
                owner = [node.func.value] if isinstance(node.func, ast.Attribute) and len(node.args) == 1 else []
                return [*owner, *node.args][:2] if len(owner) + len(node.args) > 1 else []
            case ast.Compare(ops=[ast.Eq() | ast.Is()]):
                return [node.left, *node.comparators]
    differences = (node for node in nodes if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub))
    return next(([node.left, node.right] for node in differences), [])


def _why_no_oracle(script: str, actual: set[ast.AST], expected: set[ast.AST], report: str) -> str:
    if not slices.computes(script, actual):
        return "has no result of torch's"
    only_actual, only_expected = actual - expected, expected - actual
    if not slices.computes(script, expected):
        return "" if _is_quoted(script, actual, expected, report) else "expects values that the report does not give"
    calls = [node for node in only_expected if isinstance(node, ast.Call) and slices.computes(script, [node])]
    is_outside = any(source.qualified(script, call.func).startswith(("numpy.", "math.")) for call in calls)
    is_wider = slices.names_used(script, only_expected) & _WIDE
    is_eager = slices.names_used(script, only_actual) & _COMPILERS
    if not (is_outside or is_wider or is_eager):
        return "compares with something that is none of these"
    if made_up := (_numbers(only_expected) ^ _numbers(only_actual)) - _numbers(actual & expected):
        return f"has the number {min(made_up)} on one side only"
    return why_twin_is_unfair(script) if is_eager else ""


def _numbers(nodes: set[ast.AST]) -> set[str]:
    options = [node for node in nodes if isinstance(node, ast.keyword) and node.arg in _HOW_TO_COMPUTE]
    indexes = [node.slice for node in nodes if isinstance(node, ast.Subscript)]
    exempt = {node for option in (*options, *indexes) for node in ast.walk(option)}
    constants = [node.value for node in nodes - exempt if isinstance(node, ast.Constant)]
    return {value for constant in constants if type(constant) in (int, float) for value in values_in(repr(constant))}


def _is_quoted(script: str, actual: set[ast.AST], expected: set[ast.AST], report: str) -> bool:
    roots = [node for node in expected if isinstance(node, ast.Constant | ast.List | ast.Tuple | ast.UnaryOp)]
    inner = {child for root in roots for child in ast.walk(root) if child is not root}
    literals = [ast.unparse(root) for root in roots if root not in inner and values_in(ast.unparse(root))]
    beside = " ".join(slices.names_used(script, actual))
    if literals:
        return all(Words(report).quotes_values(literal, beside) for literal in literals)
    dtypes = [name for name in slices.names_used(script, expected) if _DTYPE.fullmatch(name)]
    return bool(dtypes) and all(dtype in report for dtype in dtypes)
