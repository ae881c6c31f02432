"""Passes that shrink a model."""

import textwrap
from collections.abc import Iterator, Sequence

import libcst as cst

from minimize import calls
from minimize.edits import Edit
from minimize.names import is_literal
from minimize.passes.expressions import operands
from minimize.script import ParsedScript, callee, dotted, sole_target
from minimize.values import FACTORIES, Other, Tensor

_MODULE = Other("module")
_CONTAINERS = ("Sequential", "ModuleList")


def bypass_layers(script: ParsedScript) -> Iterator[Edit]:
    """Skips a layer or an operation whose result has the shape of its input, and a wrapper around a module."""
    for node in script.find(cst.BaseExpression):  # type: ignore[type-abstract]
        parts = [operand for operand in operands(node) if not is_literal(script, operand)]
        result = script.value(node) if parts else None
        for part in parts if result and not calls.is_compiler_call(script, node) else ():
            given = script.value(part)
            if isinstance(result, Tensor) and isinstance(given, Tensor):
                if (given.shape, given.dtype) == (result.shape, result.dtype):
                    yield (script.hoist(node, part),)
            elif given == _MODULE and (result == _MODULE or callee(node) == "Sequential"):
                yield (script.hoist(node, part),)


def skip_wrappers(script: ParsedScript) -> Iterator[Edit]:
    """A module that only calls one child becomes a function that makes that child, which can then be inlined."""
    for node in script.find(cst.ClassDef):
        methods = {inner.name.value: inner for inner in calls.body_of(node) if isinstance(inner, cst.FunctionDef)}
        entry, constructor = (
            next((methods[name] for name in calls.ENTRIES if name in methods), None),
            methods.get("__init__"),
        )
        called = [dotted(call.func).removesuffix(".forward") for call in script.find(cst.Call, entry)] if entry else []
        if not constructor or len(called) != 1:
            continue
        for assignment in script.find(cst.Assign, constructor):
            if dotted(sole_target(assignment) or assignment) == called[0]:
                yield (script.replace(node, _factory(script, node.name.value, constructor, assignment.value)),)


def _factory(script: ParsedScript, name: str, constructor: cst.FunctionDef, child: cst.BaseExpression) -> str:
    parameters = script.code(constructor.params).partition(",")[2].strip()
    if isinstance(child, cst.Call) and parameters.startswith("*") and script.code(child).endswith(f"({parameters})"):
        return f"{name} = {script.code(child.func)}"
    steps = [script.code(statement) for statement in calls.body_of(constructor)]
    body = [*(step for step in steps if not step.startswith(("super(", "self."))), f"return {script.code(child)}"]
    return f"def {name}({parameters}):\n" + textwrap.indent("\n".join(body), "    ")


def _items(node: cst.CSTNode) -> Sequence[cst.CSTNode]:
    if isinstance(node, cst.Call):
        return node.args if callee(node) in _CONTAINERS else ()
    return node.elements if isinstance(node, cst.List | cst.Tuple | cst.Set | cst.Dict) else ()


def shorten_sequences(script: ParsedScript) -> Iterator[Edit]:
    """Drops layers from a `Sequential`, and elements from any display but a shape. Long ones go by halves."""
    for node in script.nodes:
        items, outer = _items(node), script.parent(script.parent(node))
        is_shape = isinstance(node, cst.Tuple) and is_literal(script, node)
        is_data = callee(outer) in FACTORIES or isinstance(outer, cst.List)
        if len(items) < 2 or is_shape or isinstance(script.parent(node), cst.AssignTarget | cst.For | cst.CompFor):
            continue
        if len(items) > 3:
            for half in (items[len(items) // 2 :], items[: len(items) // 2]):
                yield tuple(script.drop_item(items, node) for node in half)
        if not is_data or len(items) <= 3:
            yield from ((script.drop_item(items, item),) for item in reversed(items))


def replace_modules(script: ParsedScript) -> Iterator[Edit]:
    """A module that only changes the last dimension becomes a `Linear`."""
    nn = (
        "nn"
        if "nn" in {name.value for name in script.find(cst.Name) if dotted(script.parent(name)).startswith("nn.")}
        else "torch.nn"
    )
    for assignment in script.find(cst.Assign):
        name = dotted(sole_target(assignment) or assignment)
        uses = [call for call in script.find(cst.Call) if name and dotted(call.func) == name and len(call.args) == 1]
        if not uses or not isinstance(assignment.value, cst.Call) or calls.is_compiler_call(script, assignment.value):
            continue
        given, result = script.value(uses[0].args[0].value), script.value(uses[0])
        if not (isinstance(given, Tensor) and isinstance(result, Tensor) and given.shape and result.shape):
            continue
        if given.shape[:-1] == result.shape[:-1] and given.dtype == "float32":
            yield (script.replace(assignment.value, f"{nn}.Linear({given.shape[-1]}, {result.shape[-1]})"),)
