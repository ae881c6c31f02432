"""Instruments a script to record the statements that it executes and the values of its expressions."""

import ast
import json
import re
from pathlib import Path

import libcst as cst

from minimize.names import is_import_rooted, is_read, names_of
from minimize.parsing import parse_expression
from minimize.script import ParsedScript, simple
from minimize.values import Literal, Other, Tensor, Trace, Value

_RECORDER = (Path(__file__).parent / "recorder.py").read_text("utf-8")
_COMPUTED = (
    cst.Call, cst.Attribute, cst.Subscript, cst.BinaryOperation, cst.UnaryOperation, cst.Comparison,
    cst.BooleanOperation, cst.IfExp,
)  # fmt: skip
_UNTOUCHABLE = (cst.Annotation, cst.Decorator, cst.FormattedString, cst.Import, cst.ImportFrom, cst.MatchPattern)
_LINE = re.compile(r"^@(\d{1,9}) (.*)$", re.MULTILINE)


def _is_recorded(script: ParsedScript, node: cst.BaseExpression) -> bool:
    parent = script.parent(node)
    if isinstance(node, cst.Name):
        wanted = node in names_of(script).variables
    else:
        wanted = isinstance(node, _COMPUTED) and not is_import_rooted(script, node)
    called = isinstance(parent, cst.Call) and parent.func is node
    if not wanted or called or not is_read(script, node):
        return False
    return not any(isinstance(ancestor, _UNTOUCHABLE) for ancestor in script.ancestors(node))


def instrument(script: ParsedScript) -> str:
    insertions: list[tuple[int, int, str]] = []  # where, in which order at that place, and what
    start = 0
    for statement in script.statements:
        if script.code(statement).startswith("from __future__"):
            start = script.span(statement)[1] + 1
        elif not _is_docstring(statement):
            change = script.insert_before(statement, f"_record({script.number(statement)})")
            insertions.append((change.start, 0, change.text))
    for node in script.nodes:
        if isinstance(node, cst.BaseExpression) and _is_recorded(script, node):
            (first, last), number = script.span(node), script.number(node)
            insertions += [(first, number, f"_record({number}, ("), (last, -1, "))")]
    pieces, position = [script.text[:start], _RECORDER], start
    for place, _, text in sorted(insertions):
        pieces += [script.text[position:place], text]
        position = place
    return "".join([*pieces, script.text[position:]])


def _is_docstring(statement: cst.CSTNode) -> bool:
    inner = simple(statement)
    return isinstance(inner, cst.Expr) and isinstance(inner.value, cst.SimpleString)


def read_trace(output: str) -> Trace:
    """The script can print anything, so only what is plainly a value ever gets into code."""
    values: dict[int, list[Value]] = {}
    executed: dict[int, None] = {}
    for found in _LINE.finditer(output):
        number = int(found[1])
        if found[2]:
            values.setdefault(number, []).append(_value(found[2]))
        else:
            executed.pop(number, None)
            executed[number] = None
    return Trace(values, tuple(executed))


def _value(text: str) -> Value:
    try:
        match json.loads(text):
            case {"=": str(code)}:
                is_named = re.fullmatch(r"torch\.\w+", code)
                return Literal(code if is_named else repr(ast.literal_eval(parse_expression(code))))
            case [
                list(shape),
                str(dtype),
                grad,
                str(device),
                [] | [_, _] as extremes,
                "" | "nan" | "inf" | "-inf" as odd,
            ]:
                if dtype.isidentifier():
                    return Tensor(tuple(map(int, shape)), dtype, bool(grad), device, tuple(map(int, extremes)), odd)
            case "module" | "sequence" as kind:
                return Other(kind)
    except (ValueError, SyntaxError, TypeError, RecursionError, OverflowError, MemoryError):
        pass  # cut short, or the repr of an infinity
    return Other("object")
