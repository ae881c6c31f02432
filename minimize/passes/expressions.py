"""Passes that simplify operations and expressions."""

from collections.abc import Iterator

import libcst as cst

from minimize.edits import Edit
from minimize.names import is_import_rooted, is_literal, is_read, names_of
from minimize.script import ParsedScript, callee, positional
from minimize.values import Literal, Other, Tensor, Value

_LONGEST_CONSTANT = 20  # a longer one is clearer by its name or its formula
_LONGEST_NUMBER = 8
_READS_DATA = ("item", "tolist")


def operands(node: cst.CSTNode) -> list[cst.BaseExpression]:
    """What an operation works on."""
    match node:
        case cst.Call(func=function):
            receiver = [function.value] if isinstance(function, cst.Attribute) else []
            given = [argument.value for argument in positional(node)]
            listed = [
                item.value for inner in given if isinstance(inner, cst.List | cst.Tuple) for item in inner.elements
            ]
            return receiver + given + listed
        case cst.BinaryOperation() | cst.BooleanOperation():
            return [node.left, node.right]
        case cst.UnaryOperation():
            return [node.expression]
        case cst.Comparison():
            return [node.left]
        case cst.IfExp():
            return [node.body, node.orelse]
        case cst.Subscript() | cst.Attribute():
            return [node.value]
    return []


def _is_called(script: ParsedScript, node: cst.CSTNode) -> bool:
    parent = script.parent(node)
    return isinstance(parent, cst.Call) and parent.func is node


def _constants(script: ParsedScript, node: cst.CSTNode) -> list[str]:
    """The values that it had, latest first, if each is a short constant."""
    if is_literal(script, node) or any(callee(call) in _READS_DATA for call in script.find(cst.Call, node)):
        return []
    values = script.trace.values.get(script.number(node), [])
    codes = [_short(value.code) for value in reversed(values) if isinstance(value, Literal)]
    return list(dict.fromkeys(filter(None, codes))) if len(codes) == len(values) and all(codes) else []


def _short(code: str) -> str | None:
    if code.lstrip("-").isdigit():
        return code if len(code) <= _LONGEST_NUMBER else None
    try:
        return code if len(code) <= _LONGEST_NUMBER and float(code) else repr(float(f"{float(code):.3g}"))
    except ValueError:
        return code if len(code) <= _LONGEST_CONSTANT else None


def _is_foldable(script: ParsedScript, node: cst.CSTNode) -> bool:
    """Not a statement of its own, and not what an assertion is about."""
    whole = isinstance(script.parent(node), cst.Expr)
    asserted = script.enclosing(cst.Assert, node) and not isinstance(node, cst.Name)
    acts = any(
        callee(call) and not is_literal(script, call.func) and not _is_query(call)
        for call in script.find(cst.Call, node)
    )
    return not (whole or asserted or acts)


def _is_query(call: cst.Call) -> bool:
    return callee(call) in ("size", "dim", "numel", "len", "int", "float", "min", "max", "abs", "get", "round")


def fold_constants(script: ParsedScript) -> Iterator[Edit]:
    """Writes out an expression that always had one value, such as ``config.width`` or ``x.size(0)``.

    All uses of one expression go together, since it is only then that its source can go.
    """
    groups: dict[str, list[cst.CSTNode]] = {}
    folded: cst.CSTNode | None = None
    for node in script.find(cst.BaseExpression):  # type: ignore[type-abstract]
        inside = folded is not None and script.contains(folded, node)
        if not inside and len(_constants(script, node)) == 1 and _is_foldable(script, node):
            groups.setdefault(script.code(node), []).append(folded := node)
    for nodes in groups.values():
        yield tuple(script.replace(node, _constants(script, node)[0]) for node in nodes)


def pick_recorded_values(script: ParsedScript) -> Iterator[Edit]:
    """One of the values of an expression that had several, or of a call that `fold_constants` leaves alone."""
    for node in script.find(cst.BaseExpression):  # type: ignore[type-abstract]
        if not isinstance(script.parent(node), cst.Expr) and not script.enclosing(cst.Assert, node):
            yield from ((script.replace(node, constant),) for constant in _constants(script, node)[:2])


def _fits(result: Value | None, given: Value | None) -> bool:
    if result is None or given is None:
        return True
    if isinstance(result, Tensor):
        return isinstance(given, Tensor)
    if isinstance(result, Other) and isinstance(given, Other):
        return given == result or (result.kind != "module" and given.kind != "sequence")
    return isinstance(given, type(result))


def simplify_operations(script: ParsedScript) -> Iterator[Edit]:
    """Puts an operand in the place of its operation."""
    for node in script.find(cst.BaseExpression):  # type: ignore[type-abstract]
        is_method = isinstance(node, cst.Attribute) and _is_called(script, node)
        if is_method or is_import_rooted(script, node) or not is_read(script, node) or callee(node) == "__init__":
            continue
        discarded = isinstance(script.parent(node), cst.Expr)
        for part in operands(node):
            pointless = is_literal(script, part) and not isinstance(node, cst.BinaryOperation | cst.IfExp)
            pointless = pointless or (discarded and not script.find(cst.Call, part))
            if not pointless and (discarded or _fits(script.value(node), script.value(part))):
                variable = names_of(script).of(part)
                if not variable or variable.name != "self":
                    yield (script.hoist(node, part),)
