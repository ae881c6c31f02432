"""Passes that remove branches, loops and context managers."""

from collections.abc import Iterator

import libcst as cst

from minimize.edits import Edit
from minimize.script import ParsedScript, callee, keyword, positional
from minimize.values import Literal


def _branches(script: ParsedScript, node: cst.If) -> tuple[str, str]:
    otherwise = node.orelse
    if isinstance(otherwise, cst.If):
        return script.block(node.body.body), script.code(otherwise).removeprefix("el")
    return script.block(node.body.body), script.block(otherwise.body.body) if otherwise else ""


def take_branches(script: ParsedScript) -> Iterator[Edit]:
    """The guard around a script's main part, and any branch that has been left empty."""
    for node in script.statements:
        if isinstance(node, cst.If):
            taken, otherwise = _branches(script, node)
            if script.code(node.test) == "__name__ == '__main__'":
                yield (script.replace(node.test, "True"),)
            elif taken == "pass" and otherwise:
                yield (script.replace(node, f"if not ({script.code(node.test)}):\n{_indented(otherwise)}"),)


def _indented(block: str) -> str:
    return "    " + block.replace("\n", "\n    ")


def unwrap_blocks(script: ParsedScript) -> Iterator[Edit]:
    for node in script.statements:
        if isinstance(node, cst.If):
            # Changing only the test leaves the edits inside the branches free to join this one.
            seen = script.value(node.test)
            for choice in ("False", "True") if seen == Literal("False") else ("True", "False"):
                yield (script.replace(node.test, choice),)
        elif isinstance(node, cst.With | cst.While):
            yield (script.replace(node, script.block(node.body.body)),)
        elif isinstance(node, cst.Try):
            after = [statement for part in (node.orelse, node.finalbody) if part for statement in part.body.body]
            yield (script.replace(node, script.block([*node.body.body, *after])),)
        if isinstance(node, cst.With) and len(node.items) > 1:
            yield from ((script.drop_item(node.items, item),) for item in node.items[:-1])
    yield from _run_in_one_process(script)


def _run_in_one_process(script: ParsedScript) -> Iterator[Edit]:
    for call in script.find(cst.Call):
        if callee(call) == "spawn" and (given := positional(call)):
            rest = keyword(call, "args") or next(iter(given[1:]), None)
            arguments = f"0, *({script.code(rest.value)})" if rest else "0"
            yield (script.replace(call, f"{script.code(given[0].value)}({arguments})"),)


def _first_item(script: ParsedScript, iterable: cst.BaseExpression) -> list[str]:
    """Ways to write one item of it, the plainest first."""
    given = [argument.value for argument in positional(iterable)] if isinstance(iterable, cst.Call) else []
    if callee(iterable) == "range":
        return [script.code(given[0]) if len(given) > 1 else "0"]
    if callee(iterable) == "enumerate" and given:
        return [f"(0, {item})" for item in _first_item(script, given[0])]
    if callee(iterable) == "zip" and given:
        return [f"({', '.join(_first_item(script, expression)[0] for expression in given)},)"]
    if isinstance(iterable, cst.List | cst.Tuple):
        return [f"({script.code(element.value)})" for element in iterable.elements[:1] + iterable.elements[1:][-1:]]  # type: ignore[operator]
    code = f"({script.code(iterable)})"
    return (
        [f"next(iter({code}))"]
        if isinstance(iterable, cst.Call)
        else [f"{code}[0]", f"{code}[-1]", f"next(iter({code}))"]
    )


def unroll_loops(script: ParsedScript) -> Iterator[Edit]:
    """Keeps one turn of a loop, or one element of a comprehension."""
    for node in script.statements:
        if isinstance(node, cst.For):
            yield (script.replace(node, script.block(node.body.body)),)  # for a body that ignores the items
            for item in _first_item(script, node.iter):
                yield (script.replace(node, f"{script.code(node.target)} = {item}\n{script.block(node.body.body)}"),)
    for comprehension in script.find(cst.BaseSimpleComp):  # type: ignore[type-abstract]
        loop = comprehension.for_in
        if isinstance(loop.target, cst.Name) and not loop.inner_for_in:
            uses = [name for name in script.find(cst.Name, comprehension.elt) if name.value == loop.target.value]
            for item in _first_item(script, loop.iter):
                element = script.code(comprehension.elt, [script.replace(use, item) for use in uses])
                listed = script.replace(comprehension, f"[({element})]")
                yield (listed,)
