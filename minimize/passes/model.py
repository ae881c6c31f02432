"""Passes that shrink a model."""

from collections.abc import Iterator, Sequence

import libcst as cst

from minimize import calls
from minimize.edits import Edit
from minimize.names import is_literal
from minimize.passes.expressions import operands
from minimize.script import ParsedScript, callee, dotted, simple, sole_target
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
    """A module that only calls its one child gives way to that child, wherever it is made."""
    for node in script.find(cst.ClassDef):
        if not (found := _only_child(script, node)):
            continue
        constructor, child = found
        wanted, made = calls.parameters(script, constructor), calls.sites(script, constructor)
        changes = [script.delete(node)]
        for site in made if wanted is not None else ():
            if (bound := site.bind(wanted or ())) is None:
                break
            given = {
                parameter: bound[parameter].value if parameter in bound else parameter.default
                for parameter in wanted or ()
            }
            filled = [
                script.replace(read, script.code(value))
                for parameter, value in given.items()
                for read in calls.reads_of(script, parameter)
                if value
            ]
            changes.append(script.replace(site.holder, script.code(child, filled)))
        if made and len(changes) > len(made):
            yield tuple(changes)


def _only_child(script: ParsedScript, node: cst.ClassDef) -> tuple[cst.FunctionDef, cst.BaseExpression] | None:
    """Its constructor, and what that makes the child from."""
    methods = {inner.name.value: inner for inner in calls.body_of(node) if isinstance(inner, cst.FunctionDef)}
    entry = next((methods[name] for name in calls.ENTRIES if name in methods), None)
    if not entry or "__init__" not in methods or len(calls.body_of(node)) != 2:
        return None
    making = [simple(line) for line in calls.body_of(methods["__init__"]) if not script.code(line).startswith("super(")]
    if len(making) != 1 or not isinstance(making[0], cst.Assign) or not (target := sole_target(making[0])):
        return None
    arguments = ", ".join(parameter.name.value for parameter in calls.parameters(script, entry) or ())
    only_calls = script.block(calls.body_of(entry)) == f"return {dotted(target)}({arguments})"
    return (methods["__init__"], making[0].value) if only_calls else None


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
