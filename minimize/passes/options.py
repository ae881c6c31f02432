"""Passes that return devices, dtypes, backends and other options to their defaults."""

import re
from collections.abc import Iterator

import libcst as cst

from minimize.assertions import COMPARES, TOLERANCE
from minimize.calls import compiler_calls
from minimize.edits import Change, Edit
from minimize.script import ParsedScript, callee, dotted, keyword

BACKENDS = ("eager", "aot_eager", "inductor")  # each does all that those before it do
OTHER_FLOATS = re.compile(r"torch\.(float16|bfloat16|float64|half|double)")
_CASTS = ("half", "bfloat16", "double")
_ACCELERATOR = re.compile(r"'(cuda|mps|xpu)(:\d+)?'")


def with_option(script: ParsedScript, node: cst.CSTNode, name: str, value: str) -> Change:
    """Sets a keyword argument of a call, or of a decorator that is not called yet."""
    end = script.span(node)[1]
    if not isinstance(node, cst.Call):
        return Change(end, end, f"({name}={value})")
    given = keyword(node, name)
    return (
        script.replace(given.value, value)
        if given
        else Change(end - 1, end - 1, f"{', ' * bool(node.args)}{name}={value}")
    )


def compile_calls(script: ParsedScript) -> list[cst.CSTNode]:
    return [
        compiler_call
        for compiler_call in compiler_calls(script)
        if (callee(compiler_call) or dotted(compiler_call)).endswith("compile")
    ]


def backend_of(script: ParsedScript, node: cst.CSTNode) -> str:
    given = keyword(node, "backend") if isinstance(node, cst.Call) else None
    return script.code(given.value).strip("'") if given else "inductor"


def use_backend(script: ParsedScript, backend: str) -> Edit:
    """Also drops the options that only Inductor takes."""
    changes = []
    for node in compile_calls(script):
        if isinstance(node, cst.Call) and (keyword(node, "mode") or keyword(node, "options")):
            dropped = [keyword(node, name) for name in ("mode", "options", "backend")]
            given = [
                *(script.code(argument) for argument in node.args if argument not in dropped),
                f"backend={backend!r}",
            ]
            changes.append(script.replace(node, f"{script.code(node.func)}({', '.join(given)})"))
        else:
            changes.append(with_option(script, node, "backend", repr(backend)))
    return tuple(changes)


def step_down_backend(script: ParsedScript) -> Iterator[Edit]:
    """One step, since a bug that does not survive it will not survive two."""
    in_use = {backend_of(script, node) for node in compile_calls(script)}
    yield use_backend(script, "aot_eager" if "inductor" in in_use else "eager")
    optimizers = [call for call in script.find(cst.Call) if dotted(call.func).endswith("dynamo.optimize")]
    for backend in BACKENDS[:-1]:
        yield tuple(
            script.replace(optimizer.args[0].value, repr(backend)) for optimizer in optimizers if optimizer.args
        )


def move_to_cpu(script: ParsedScript) -> Iterator[Edit]:
    named = [string for string in script.find(cst.SimpleString) if _ACCELERATOR.fullmatch(string.value)]
    moves = [call.func for call in script.find(cst.Call) if callee(call) == "cuda" and not call.args]
    yield (
        *(script.replace(string, "'cpu'") for string in named),
        *(script.replace(move.attr, "cpu") for move in moves if isinstance(move, cst.Attribute)),
    )


def use_float32(script: ParsedScript) -> Iterator[Edit]:
    """All at once, since dtypes must agree."""
    changes = []
    for node in script.find(cst.Attribute):
        parent = script.parent(node)
        if OTHER_FLOATS.fullmatch(dotted(node)):
            holder = script.parent(parent)
            optional = (
                isinstance(holder, cst.Call) and isinstance(parent, cst.Arg) and parent is keyword(holder, "dtype")
            )
            changes.append(
                script.drop_item(holder.args, parent)
                if optional and isinstance(holder, cst.Call) and dotted(holder.func).startswith("torch.")
                else script.replace(node, "torch.float32")
            )
        elif node.attr.value in _CASTS and isinstance(parent, cst.Call) and parent.func is node:
            changes.append(Change(script.span(node.attr)[0] - 1, script.span(parent)[1], ""))
    yield tuple(changes)


def drop_keywords(script: ParsedScript) -> Iterator[Edit]:
    """One that several calls share goes from all of them first. What an assertion tolerates is left alone."""
    by_text: dict[str, list[Change]] = {}
    for call in script.find(cst.Call):
        for argument in call.args if not COMPARES.fullmatch(callee(call)) else ():
            name = argument.keyword.value if argument.keyword else ""
            if (name or argument.star == "**") and not TOLERANCE.search(name.removeprefix("eps")) and name != "backend":
                by_text.setdefault(script.code(argument), []).append(script.drop_item(call.args, argument))
    yield from (tuple(changes) for changes in by_text.values() if len(changes) > 1)
    yield from ((change,) for changes in by_text.values() for change in changes)


def drop_decorators(script: ParsedScript) -> Iterator[Edit]:
    for node in script.find(cst.Decorator):
        start = script.span(node)[0]
        following = re.compile(r"\n *").search(script.text, start)
        if following and dotted(node.decorator) not in ("staticmethod", "classmethod", "property"):
            yield (Change(start, following.end(), ""),)
