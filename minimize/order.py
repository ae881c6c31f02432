"""What "simpler" means, and how long a script is to a reader.

Every step of the search goes strictly down in `complexity`, which is a tuple of natural numbers, so the search ends.
"""

import ast
import re
from collections.abc import Iterable

from minimize.tidy import parse
from minimize.values import FACTORIES, RANDOM_FACTORIES

_WEIGHTS: dict[type[ast.AST], int] = {
    ast.ClassDef: 20, ast.FunctionDef: 14, ast.For: 18, ast.While: 12, ast.comprehension: 8, ast.Try: 6,
    ast.Call: 3, ast.arg: 2, ast.keyword: 1, ast.alias: 1, ast.Import: 0, ast.ImportFrom: 0, ast.Pass: 0,
}  # fmt: skip
_STATEMENT = 4
_NEW_TENSOR = 2  # less than any call on a variable, so that a recorded tensor may replace one
_HIDDEN_INPUT = 12  # a random tensor inside a function would be clearer as its argument
_BACKENDS = {"'eager'": 0, "'aot_eager'": 2}
_ANY_OTHER_BACKEND = 4
# What a tensor subclass or a custom function must define, whatever the bug.
_REQUIRED = re.compile(r"__(?!init__|call__)\w+__|backward|setup_context")
_EXTENDED = re.compile(r"(Tensor|Parameter|Function|Mode)$")


def _is_constant(node: ast.AST, imported: set[str]) -> bool:
    if isinstance(node, ast.UnaryOp):
        return _is_constant(node.operand, imported)
    if isinstance(node, ast.Tuple):
        return all(_is_constant(element, imported) for element in node.elts)
    if isinstance(node, ast.Attribute):
        return not isinstance(node.value, ast.Constant) and _is_constant(node.value, imported)
    return isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and node.id in imported)


def _weight(node: ast.AST, imported: set[str], in_function: bool) -> int:
    if _is_constant(node, imported):
        return 0
    weight = _WEIGHTS.get(type(node), _STATEMENT if isinstance(node, ast.stmt) else int(isinstance(node, ast.expr)))
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple):
        weight *= len(node.targets[0].elts)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and _is_constant(node.func, imported):
        name = node.func.attr
        if name in FACTORIES and all(_is_constant(argument, imported) for argument in _arguments(node)):
            return _NEW_TENSOR + _HIDDEN_INPUT * (in_function and name in RANDOM_FACTORIES)
        if name == "compile":
            backend = next((ast.unparse(keyword.value) for keyword in node.keywords if keyword.arg == "backend"), "")
            weight += _BACKENDS.get(backend, _ANY_OTHER_BACKEND)
    elif isinstance(node, ast.FunctionDef):
        weight += sum(
            _ANY_OTHER_BACKEND + _WEIGHTS[ast.Call] for expr in node.decorator_list if _is_constant(expr, imported)
        )
    inside = in_function or isinstance(node, ast.FunctionDef | ast.Lambda)
    return weight + sum(_weight(child, imported, inside) for child in ast.iter_child_nodes(node))


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def complexity(text: str) -> tuple[int, int, int]:
    """Structure first, then the sizes of the numbers, then the length."""
    tree = parse(text) or ast.Module([], [])
    nodes = list(ast.walk(tree))
    imported = {node.asname or node.name.split(".")[0] for node in nodes if isinstance(node, ast.alias)}
    numbers = sum(node.value for node in nodes if isinstance(node, ast.Constant) and type(node.value) is int)
    return _weight(tree, imported, False), numbers, len(text)


def size(text: str, pinned: Iterable[str] = ()) -> int:
    """Lines that are not blank, comments, imports, ``pinned`` statements or required boilerplate."""
    free: set[int] = set()
    pinned = set(pinned)
    for node in ast.walk(parse(text) or ast.Module([], [])):
        exempt: list[ast.stmt] = []
        is_pinned = pinned and isinstance(node, ast.stmt) and ast.unparse(node) in pinned
        if isinstance(node, ast.stmt) and (is_pinned or isinstance(node, ast.Import | ast.ImportFrom)):
            exempt = [node]
        elif isinstance(node, ast.ClassDef) and any(_EXTENDED.search(ast.unparse(base)) for base in node.bases):
            exempt = [
                statement
                for statement in node.body
                if isinstance(statement, ast.FunctionDef) and _REQUIRED.fullmatch(statement.name)
            ]
        for statement in exempt:
            first = min(part.lineno for part in (statement, *getattr(statement, "decorator_list", ())))
            free.update(range(first, (statement.end_lineno or first) + 1))
    lines = enumerate((line.strip() for line in text.split("\n")), 1)
    return sum(1 for number, line in lines if line and not line.startswith("#") and number not in free)
