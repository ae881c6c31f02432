"""Passes that inline functions and trim their signatures."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import libcst as cst

from minimize import calls
from minimize.edits import Change, Edit
from minimize.names import Variable, fresh, is_literal, names_of, scope_of, taken_in
from minimize.script import ParsedScript, dotted, simple, sole_target

_GRAD_MODES = ("no_grad", "inference_mode", "enable_grad")


@dataclass
class Expansion:
    """A function's body, made ready to stand where it was called."""

    bindings: list[str] = field(default_factory=list)  # assignments of arguments
    changes: list[Change] = field(default_factory=list)  # to the body's names


def expand(script: ParsedScript, function: cst.FunctionDef, call: cst.Call, taken: set[str]) -> Expansion | None:
    """None if the arguments do not plainly fit. The names that it uses are added to ``taken``."""
    wanted = calls.parameters(script, function)
    bound = calls.CallSite(call, call.args).bind(wanted) if wanted is not None else None
    if wanted is None or bound is None:
        return None
    names, expansion = names_of(script), Expansion()
    given = {
        names.variables[parameter.name]: bound[parameter].value if parameter in bound else parameter.default
        for parameter in wanted
    }
    implicit = [names.variables[param.name] for param in function.params.params if param not in wanted]
    for variable in (variable for variable in names.local_to(function) if variable not in implicit):
        argument = given.get(variable)
        if argument and _can_stand_for(script, argument, variable, call):
            text = script.code(argument)
        else:
            taken.add(text := fresh(variable.name, taken))
            if argument and any((variable.reads, script.find(cst.Call, argument))):
                expansion.bindings.append(f"{text} = ({script.code(argument)})")
        if text != variable.name:
            expansion.changes += [script.replace(use, text) for use in variable.uses]
    return expansion


def _can_stand_for(script: ParsedScript, argument: cst.BaseExpression, parameter: Variable, call: cst.Call) -> bool:
    """Whether the body may use the argument itself, and needs no variable for it."""
    source = names_of(script).of(argument)
    if len(parameter.stores) == 1:
        return is_literal(script, argument) or dotted(argument)[:1] not in ("", ".")
    if not source or source.scope is not scope_of(script, call):
        return False
    # The body assigns to it, which is harmless only if the caller has no more use for the old value.
    statement = script.statement_of(call)
    if names_of(script).of(sole_target(simple(statement))) is source:
        return sum(script.contains(statement, read) for read in source.reads) == 1
    later = (read for read in source.reads if script.span(read)[0] >= script.span(statement)[0])
    return not script.enclosing(cst.For, call) and list(later) == [argument]


def _calls_of(script: ParsedScript, function: cst.FunctionDef) -> list[cst.Call]:
    """All of its uses, if each is a plain call."""
    owner, name = calls.class_of(script, function), function.name.value
    if owner:
        uses: list[cst.CSTNode] = [
            attribute for attribute in script.find(cst.Attribute) if attribute.attr.value == name
        ]
        if any(dotted(use) != f"self.{name}" or not script.contains(owner, use) for use in uses):
            return []
    else:
        variable = names_of(script).variables[function.name]
        uses = list(variable.reads) if len(variable.stores) == 1 else []
    found = [call for use in uses if isinstance(call := script.parent(use), cst.Call) and call.func is use]
    return found if len(found) == len(uses) and not any(script.contains(function, call) for call in found) else []


def is_straight(script: ParsedScript, function: cst.FunctionDef) -> bool:
    """Whether its body runs to its end, and means the same in another scope."""
    last = [simple(statement) for statement in function.body.body[-1:]]
    leaving = [node for node in script.find(cst.Return, function) if scope_of(script, node) is function]
    special = any((script.find(cst.Yield, function), script.find(cst.NameItem, function), function.asynchronous))
    return not special and all(jump in last for jump in leaving)


def runs_once_in(script: ParsedScript, call: cst.CSTNode) -> cst.CSTNode | None:
    """The statement before which ``call`` could as well be made."""
    statement = script.statement_of(call)
    for ancestor in script.ancestors(call):
        if isinstance(ancestor, cst.Lambda | cst.BaseComp | cst.IfExp | cst.While | cst.FunctionDef | cst.ClassDef):
            return None
        if ancestor is statement:
            break
    return statement


def inline_functions(script: ParsedScript) -> Iterator[Edit]:
    """A function that is called once, such as ``main``, or whose body is one expression."""
    for function in script.find(cst.FunctionDef):
        modes = calls.decorators(function)
        found = _calls_of(script, function) if all(mode in _GRAD_MODES for mode in modes) else []
        if not found or not is_straight(script, function):
            continue
        body = calls.body_of(function)
        last = simple(body[-1]) if body else None
        result = last.value if isinstance(last, cst.Return) else None
        steps = body[:-1] if isinstance(last, cst.Return) else body
        if len(found) == 1 or not (steps or modes):
            parts = [_inlined(script, function, call, steps, result) for call in found]
            if all(parts):
                yield (script.delete(function), *(change for part in parts for change in part))


def _inlined(
    script: ParsedScript,
    function: cst.FunctionDef,
    call: cst.Call,
    steps: list[cst.CSTNode],
    result: cst.CSTNode | None,
) -> list[Change]:
    statement = runs_once_in(script, call)
    taken = taken_in(script, scope_of(script, call)) - {function.name.value}
    ignores_arguments = not steps and not any(variable.reads for variable in names_of(script).local_to(function))
    expansion = expand(script, function, call, taken) or (Expansion() if ignores_arguments else None)
    if expansion is None or (statement is None and (steps or expansion.bindings or function.decorators)):
        return []
    value = script.code(result, expansion.changes) if result else "None"
    discarded = isinstance(script.parent(call), cst.Expr)
    lines = [script.block(steps, expansion.changes)] if steps else []
    if discarded and result and script.find(cst.Call, result):
        lines.append(f"({value})")
    if function.decorators:
        if result and not discarded:
            lines.append(f"{(name := fresh('result', taken))} = ({value})")
            value = name
        mode = script.code(function.decorators[0].decorator).removesuffix("()")
        lines = [f"with {mode}():\n    " + "\n".join(lines or ["pass"]).replace("\n", "\n    ")]
    before = "\n".join(expansion.bindings + lines)
    if statement and discarded:
        return [script.replace(statement, before)]
    return [*([script.insert_before(statement, before)] if statement and before else []), script.replace(call, value)]


def drop_parameters(script: ParsedScript) -> Iterator[Edit]:
    """Those that the body never reads, with their arguments, and defaults that no call relies on."""
    for function in script.find(cst.FunctionDef):
        wanted = calls.parameters(script, function) or []
        idle = [parameter for parameter in wanted if not calls.reads_of(script, parameter)]
        found = calls.sites(script, function) if idle or any(parameter.default for parameter in wanted) else []
        bindings = [site.bind(wanted) for site in found]
        if not found or None in bindings:
            continue
        listed = script.find(cst.Param, function.params)
        for parameter in idle:
            changes = [script.drop_item(listed, parameter)]
            for site, bound in zip(found, bindings, strict=True):
                if bound and parameter in bound and isinstance(site.holder, cst.Tuple):
                    rest = [script.code(item) for item in site.items if item is not bound[parameter]]
                    changes.append(site.rewritten(script, rest))
                elif bound and parameter in bound:
                    changes.append(script.drop_item(site.items, bound[parameter]))
            yield tuple(changes)
        for parameter in wanted:
            if (
                parameter.default
                and parameter not in idle
                and all(parameter in (binding or ()) for binding in bindings)
            ):
                yield (Change(script.span(parameter.annotation or parameter.name)[1], script.span(parameter)[1], ""),)


def drop_results(script: ParsedScript) -> Iterator[Edit]:
    """One of several results that every caller unpacks and ignores."""
    names = names_of(script)
    for function in script.find(cst.FunctionDef):
        returned = [node.value for node in script.find(cst.Return, function)]
        if len(returned) != 1 or not isinstance(result := returned[0], cst.Tuple):
            continue
        targets = [sole_target(script.parent(site.holder)) for site in calls.sites(script, function)]
        tuples = [
            target
            for target in targets
            if isinstance(target, cst.Tuple) and len(target.elements) == len(result.elements)
        ]
        for index in range(len(result.elements)) if tuples and len(tuples) == len(targets) else ():
            variables = [names.of(returned.elements[index].value) for returned in tuples]
            if len(result.elements) > 1 and all(variable and not variable.reads for variable in variables):
                yield tuple(_without(script, returned, index) for returned in (result, *tuples))


def _without(script: ParsedScript, node: cst.Tuple, index: int) -> Change:
    rest = [script.code(element) for place, element in enumerate(node.elements) if place != index]
    return script.replace(node, ", ".join(rest))
