"""Where a function is called, also through modules and compilers, and which argument goes to which parameter."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import libcst as cst

from minimize.edits import Change
from minimize.names import is_import_rooted, names_of
from minimize.script import ParsedScript, callee, dotted, positional, simple, sole_target

COMPILERS = re.compile(r"compile|optimize|script|trace|export|symbolic_trace|make_fx")
ENTRIES = ("forward", "__call__")


def body_of(node: cst.FunctionDef | cst.ClassDef) -> list[cst.CSTNode]:
    """Without a docstring or `pass`."""

    def says_nothing(statement: cst.BaseSmallStatement | None) -> bool:
        text = isinstance(statement, cst.Expr) and isinstance(statement.value, cst.SimpleString)
        return text or isinstance(statement, cst.Pass)

    return [line for line in node.body.body if not says_nothing(simple(line))]


def class_of(script: ParsedScript, function: cst.FunctionDef) -> cst.ClassDef | None:
    holder = script.parent(script.parent(function))
    return holder if isinstance(holder, cst.ClassDef) else None


def decorators(node: cst.FunctionDef | cst.ClassDef) -> list[str]:
    return [
        callee(decorator.decorator) or dotted(decorator.decorator).rpartition(".")[2] for decorator in node.decorators
    ]


def parameters(script: ParsedScript, function: cst.FunctionDef) -> list[cst.Param] | None:
    """Those that a caller gives. None if there is a ``*args`` or the like."""
    given = function.params
    if isinstance(given.star_arg, cst.Param) or given.star_kwarg or given.posonly_params:
        return None
    bound = class_of(script, function) and "staticmethod" not in decorators(function)
    return [*given.params[1 if bound else 0 :], *given.kwonly_params]


@dataclass(frozen=True)
class CallSite:
    """The arguments of one call. In ``trace(f, (x, y))`` they are the elements of a tuple."""

    holder: cst.Call | cst.Tuple
    items: Sequence[cst.Arg | cst.BaseElement]

    def bind(self, wanted: Sequence[cst.Param]) -> dict[cst.Param, cst.Arg | cst.BaseElement] | None:
        """None if the call does not plainly fit."""
        if any(isinstance(item, cst.StarredElement) or getattr(item, "star", "") for item in self.items):
            return None
        by_name = {parameter.name.value: parameter for parameter in wanted}
        named = {item.keyword.value: item for item in self.items if isinstance(item, cst.Arg) and item.keyword}
        if len(self.items) > len(wanted) or not named.keys() <= by_name.keys():
            return None
        bound = dict(zip(wanted, self.items[: len(self.items) - len(named)], strict=False))
        bound |= {by_name[name]: item for name, item in named.items()}
        return bound if all(parameter in bound or parameter.default for parameter in wanted) else None

    def rewritten(self, script: ParsedScript, items: list[str]) -> Change:
        start, end = script.span(self.holder)
        if isinstance(self.holder, cst.Tuple):
            return Change(start, end, f"({''.join(f'{item}, ' for item in items)})")
        return Change(script.span(self.items[0])[0] if self.items else end - 1, end - 1, ", ".join(items))


def sites(script: ParsedScript, function: cst.FunctionDef) -> list[CallSite]:
    """A best guess, which the oracle checks."""
    name, owner = function.name.value, class_of(script, function)
    calls = [call for call in script.find(cst.Call) if not script.contains(function, call)]
    if owner and name == "__init__":
        return [CallSite(call, call.args) for call in calls if dotted(call.func) == owner.name.value]
    if owner and name not in ENTRIES:
        return [CallSite(call, call.args) for call in calls if dotted(call.func).endswith(f".{name}")]
    aliases = set() if owner else {name}

    def denotes(node: cst.CSTNode) -> bool:
        if not isinstance(node, cst.Call):
            return dotted(node).removesuffix(".forward").removesuffix(".__wrapped__") in aliases
        if owner and dotted(node.func) == owner.name.value:
            return True
        wrapper = node.func.func if isinstance(node.func, cst.Call) else node.func
        wraps = bool(node.args) and is_import_rooted(script, wrapper) and denotes(node.args[0].value)
        return wraps or (
            isinstance(node.func, cst.Attribute) and node.func.attr.value != name and denotes(node.func.value)
        )

    for assignment in script.find(cst.Assign) * 2:  # twice, for an alias that is used above its assignment
        if (target := sole_target(assignment)) and denotes(assignment.value):
            aliases.add(dotted(target))
    found = []
    for call in calls:
        given = [argument.value for argument in positional(call)]
        if denotes(call.func):
            found.append(CallSite(call, call.args))
        elif len(given) > 1 and denotes(given[0]) and isinstance(given[1], cst.Tuple):
            found.append(CallSite(given[1], given[1].elements))
        elif len(given) > 1 and denotes(given[0]) and denotes(given[1]):  # a helper that compares the two
            found.append(CallSite(call, call.args[2:]))
    return found


def is_compiler_call(script: ParsedScript, node: cst.CSTNode) -> bool:
    function = node.func if isinstance(node, cst.Call) else node
    return is_import_rooted(script, function) and bool(COMPILERS.fullmatch(dotted(function).rpartition(".")[2]))


def compiler_calls(script: ParsedScript) -> list[cst.CSTNode]:
    """With decorators that have no parentheses."""
    nodes = [*script.find(cst.Call), *(decorator.decorator for decorator in script.find(cst.Decorator))]
    return [node for node in dict.fromkeys(nodes) if is_compiler_call(script, node)]


def reads_of(script: ParsedScript, parameter: cst.Param) -> list[cst.Name]:
    return names_of(script).variables[parameter.name].reads
