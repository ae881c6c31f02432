"""Finds the functions and modules of a script that a report is likely about, and how to call each."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pipeline.scripts import entry, examples, source

_DRIVERS = ("test", "main", "repro")  # these call the subject, and are none themselves
_WRAPPERS = ("torch.compile", "torch.jit.", "torch.fx.symbolic_trace", "torch._dynamo.optimize")


@dataclass(frozen=True)
class Callee:
    name: str
    code: str  # gives the function, or an instance of the module
    arguments: tuple[str, ...]
    is_module: bool
    is_called: bool = False  # by the script itself


def top_level(script: str) -> Iterator[ast.stmt]:
    """The statements that run at module level, also under ``if __name__ == "__main__"`` and in a ``with``."""
    for statement in source.tree(script).body:
        is_main = isinstance(statement, ast.If) and "__name__" in source.names_read(statement.test)
        if isinstance(statement, ast.If | ast.With) and (is_main or isinstance(statement, ast.With)):
            yield from statement.body
        else:
            yield statement


def _method(definition: ast.ClassDef, name: str) -> ast.FunctionDef | None:
    return next((node for node in definition.body if isinstance(node, ast.FunctionDef) and node.name == name), None)


def _of_function(script: str, function: ast.FunctionDef) -> Callee:
    tensor = examples.input_for([function], examples.known_sizes(script, None, {}))
    arguments = ["None"] * entry.is_method(function) + examples.arguments(function, tensor)
    return Callee(function.name, function.name, tuple(arguments), is_module=False)


def _of_class(script: str, definition: ast.ClassDef, made: ast.Call | None = None) -> Callee | None:
    """``made`` is the script's own call of the class, whose sizes the input must fit."""
    forward, constructor = _method(definition, "forward"), _method(definition, "__init__")
    if forward is None:
        return None
    if any(source.dotted(base).endswith("Function") for base in definition.bases):
        inputs = examples.arguments(forward, examples.input_for([], {}))
        takes_context = bool(forward.args.args) and forward.args.args[0].arg == "ctx"
        return Callee(definition.name, f"{definition.name}.apply", tuple(inputs[takes_context:]), is_module=False)
    settings = examples.settings(constructor)
    code = f"{definition.name}({', '.join(settings.values())})"
    if made and constructor:
        names = [parameter.arg for parameter in constructor.args.args[1:]]
        given = [*zip(names, made.args, strict=False), *((keyword.arg, keyword.value) for keyword in made.keywords)]
        settings |= {name: source.code_of(script, value) for name, value in given if name}
    # A module that only holds others takes what the first layer of the script takes.
    layers = [definition] if examples.has_layer(definition) else [source.tree(script)]
    tensor = examples.input_for(layers, examples.known_sizes(script, constructor, settings))
    return Callee(definition.name, code, tuple(examples.arguments(forward, tensor)), is_module=True)


def _of_value(
    script: str, value: ast.expr, known: dict[str, Callee], classes: dict[str, ast.ClassDef]
) -> Callee | None:
    """For an expression that gives a module, or a compiled form of a subject."""
    if isinstance(value, ast.Name):
        return known.get(value.id)
    if not isinstance(value, ast.Call):
        return None
    name = source.qualified(script, value.func)
    maker = source.qualified(script, value.func.func) if isinstance(value.func, ast.Call) else ""  # optimize(...)(f)
    if name in classes:
        return _of_class(script, classes[name], value)
    if (name or maker).startswith(_WRAPPERS):
        return _of_value(script, value.args[0], known, classes) if value.args else None
    layer = name.removeprefix("torch.nn.")
    if layer != name and layer[:1].isupper() and not layer.startswith("Parameter") and not layer.endswith("Loss"):
        return Callee(layer, "", (examples.input_for([value], examples.known_sizes(script, None, {})),), is_module=True)
    if isinstance(value.func, ast.Attribute) and value.func.attr in ("eval", "train", "to", "cpu", "cuda"):
        return _of_value(script, value.func.value, known, classes)
    return None


def _with_own_call(script: str, subject: Callee, call: ast.Call) -> Callee:
    """The author's arguments beat any that we make up."""
    arguments = [source.code_of(script, argument) for argument in call.args]
    return replace(subject, arguments=subject.arguments if call.keywords else tuple(arguments), is_called=True)


def find_subjects(script: str) -> list[Callee]:
    """Those that are never called first, and the later before the earlier. A part of another is left out."""
    known: dict[str, Callee] = {}
    classes: dict[str, ast.ClassDef] = {}
    parts: set[str] = set()
    for statement in top_level(script):
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            if statement.name.startswith(_DRIVERS) and isinstance(statement, ast.FunctionDef):
                continue
            parts |= source.names_read(statement) - {statement.name}
            if isinstance(statement, ast.FunctionDef):
                known[statement.name] = _of_function(script, statement)
            elif subject := _of_class(script, statement):
                classes[statement.name] = statement
                known[statement.name] = subject
            continue
        for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
            callee = source.dotted(call.func)
            if callee in known and callee not in classes:
                known[callee] = _with_own_call(script, known[callee], call)
            elif isinstance(call.func, ast.Call) and (subject := _of_value(script, call.func, known, classes)):
                parts |= source.names_read(call.func)
                code = source.code_of(script, call.func)
                known[code] = _with_own_call(script, replace(subject, code=code), call)
        if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
            if subject := _of_value(script, statement.value, known, classes):
                parts |= source.names_read(statement.value) - {target.id}
                earlier = known.get(target.id)
                arguments = earlier.arguments if earlier and earlier.is_called else subject.arguments
                known[target.id] = Callee(target.id, target.id, arguments, subject.is_module)
            else:
                known.pop(target.id, None)
    subjects = [subject for name, subject in reversed(known.items()) if name not in parts or subject.is_called]
    return sorted(subjects, key=lambda subject: subject.is_called)
