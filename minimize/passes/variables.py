"""Passes that do away with variables."""

import re
from collections.abc import Iterator
from itertools import pairwise

import libcst as cst

from minimize.edits import Edit
from minimize.names import Variable, definition, is_literal, is_read, names_in, names_of, scope_of, taken_in
from minimize.passes.functions import runs_once_in
from minimize.passes.tensors import is_new_tensor
from minimize.script import ParsedScript, callee, dotted, simple, sole_target

_LONGEST_LINE = 72  # past this, a name helps the reader more than one line fewer does
_LONGEST_REPEATED = 16


def _variables(script: ParsedScript) -> list[Variable]:
    found = dict.fromkeys(names_of(script).variables.values())
    return [variable for variable in found if not isinstance(variable.scope, cst.ClassDef)]


def split_assignments(script: ParsedScript) -> Iterator[Edit]:
    """``a, b = 1, 2`` becomes two statements, which other passes can then treat one by one."""
    for node in script.find(cst.Assign):
        targets, values = sole_target(node), node.value
        if isinstance(targets, cst.Tuple) and isinstance(values, cst.Tuple | cst.List):
            pairs = list(zip(targets.elements, values.elements, strict=False))
            changed = [(one, other) for one, other in pairs if script.code(one) != script.code(other)]
            clash = any(
                names_in(script, one) & names_in(script, later)
                for index, (one, _) in enumerate(changed)
                for _, later in changed[index + 1 :]
            )
            if len(targets.elements) == len(values.elements) and not clash:
                lines = (f"{script.code(one)} = {script.code(other)}" for one, other in changed)
                yield (script.replace(script.statement_of(node), "\n".join(lines)),)


def _picked(script: ParsedScript, container: cst.CSTNode, access: cst.CSTNode) -> cst.CSTNode | None:
    """The element that ``access`` takes from a container which is written out."""
    if isinstance(container, cst.Call) and callee(container) == "ModuleList" and container.args:
        container = container.args[0].value
    key = script.code(access.slice[0]) if isinstance(access, cst.Subscript) and is_read(script, access) else ""
    if isinstance(container, cst.Dict):
        entries = (element for element in container.elements if isinstance(element, cst.DictElement))
        return next((entry.value for entry in entries if script.code(entry.key) == key), None)
    if isinstance(container, cst.List | cst.Tuple) and re.fullmatch(r"-?\d+", key):
        count = len(container.elements)
        return container.elements[int(key)].value if -count <= int(key) < count else None
    return None


def open_containers(script: ParsedScript) -> Iterator[Edit]:
    """A list or a dictionary that is only ever indexed by constants."""
    for node in script.find(cst.Subscript):
        if element := _picked(script, node.value, node):
            yield (script.hoist(node, element),)
    for assignment in script.find(cst.Assign):
        target = sole_target(assignment)
        variable = names_of(script).of(target)
        uses: list[cst.CSTNode] = list(variable.reads) if definition(script, variable) and variable else []
        if target and dotted(target).startswith("self."):
            uses = [
                attribute
                for attribute in script.find(cst.Attribute)
                if dotted(attribute) == dotted(target) and attribute is not target
            ]
        picks = {script.parent(use): _picked(script, assignment.value, script.parent(use)) for use in uses}
        elements = [pick for pick in picks.values() if pick]
        if not uses or len(elements) < len(uses):
            continue
        if len(set(elements)) == 1:
            yield (
                script.hoist(assignment.value, elements[0]),
                *(script.hoist(script.parent(use), use) for use in uses),
            )
        elif all(isinstance(element, cst.Name) or is_literal(script, element) for element in elements):
            yield tuple(script.hoist(access, element) for access, element in zip(picks, elements, strict=True))


def inline_aliases(script: ParsedScript) -> Iterator[Edit]:
    """A variable that is only a short constant, or another name for a variable."""
    names = names_of(script)
    for variable in _variables(script):
        assignment = definition(script, variable)
        if not assignment or not variable.reads:
            continue
        value, statement = assignment.value, script.statement_of(assignment)
        source = names.of(value)
        if source and source.scope is variable.scope and _only_leads_to(script, source, value, variable):
            # The later name is the one that says what the value is for, unless it is one that we had to number.
            yield (
                script.delete(statement),
                *(script.replace(use, variable.name) for use in source.uses if use is not value),
            )
        elif is_literal(script, value):
            if len(variable.reads) == 1 or len(script.code(value)) <= _LONGEST_REPEATED:
                yield (script.delete(statement), *(script.hoist(read, value) for read in variable.reads))
        elif source and all(script.number(store) < script.number(assignment) for store in source.stores):
            yield (script.delete(statement), *(script.hoist(read, value) for read in variable.reads))
    yield from _merge_handovers(script)


def _only_leads_to(script: ParsedScript, source: Variable, read: cst.CSTNode, variable: Variable) -> bool:
    assigned = all(isinstance(script.parent(store), cst.AssignTarget) for store in source.stores)
    last = all(script.number(use) <= script.number(read) for use in source.uses)
    return assigned and last and not re.search(r"_\d$", variable.name)


def _merge_handovers(script: ParsedScript) -> Iterator[Edit]:
    """``b = a``, where ``a`` is never mentioned again and ``b`` never was before, but is assigned again later."""
    names = names_of(script)
    for assignment in script.find(cst.Assign):
        target, source = names.of(sole_target(assignment)), names.of(assignment.value)
        if target and source and target.scope is source.scope and len(target.stores) > 1:
            place = script.number(assignment)
            is_new = all(script.number(use) > place for use in target.uses)
            if is_new and max(source.uses, key=script.number, default=None) is assignment.value:
                yield tuple(script.replace(use, source.name) for use in target.uses)


def inline_single_uses(script: ParsedScript) -> Iterator[Edit]:
    """A value that the next statement uses once. Inputs, models and what an assertion compares keep their names."""
    for body in (script.module.body, *(block.body for block in script.find(cst.IndentedBlock))):
        for place, (statement, following) in enumerate(pairwise(body)):
            assignment = simple(statement)
            variable = _assigned(script, statement)
            if not variable or not isinstance(assignment, cst.Assign) or not simple(following):
                continue
            reads = [read for read in variable.reads if script.span(read)[0] > script.span(statement)[1]]
            if again := next(
                (statement for statement in body[place + 1 :] if _assigned(script, statement) is variable), None
            ):
                reads = [read for read in reads if script.span(read)[0] < script.span(again)[1]]
            if again is not following and any(scope_of(script, read) is not variable.scope for read in variable.reads):
                continue
            if len(reads) != 1 or runs_once_in(script, reads[0]) is not following:
                continue
            change = script.hoist(reads[0], assignment.value)
            short = len(script.code(following, [change])) <= _LONGEST_LINE
            if short and not _deserves_name(script, assignment.value, reads[0]):
                yield (script.replace(following, script.code(following, [change])), script.delete(statement))


def inline_stray_self(script: ParsedScript) -> Iterator[Edit]:
    """The ``self`` that an unwrapped method leaves at the top level, where the name only puzzles."""
    for variable in _variables(script):
        assignment = definition(script, variable)
        if assignment and variable.name == "self" and variable.scope is script.module and len(variable.reads) == 1:
            yield (script.delete(script.statement_of(assignment)), script.hoist(variable.reads[0], assignment.value))


def _assigned(script: ParsedScript, statement: cst.CSTNode) -> Variable | None:
    return names_of(script).of(sole_target(simple(statement)))


def _deserves_name(script: ParsedScript, value: cst.BaseExpression, read: cst.Name) -> bool:
    parent = script.parent(read)
    if isinstance(parent, cst.Return | cst.Assign):
        return False
    compared = script.enclosing(cst.Assert, read) or callee(script.parent(parent)).startswith("assert")
    makes_input = any(is_new_tensor(script, call) for call in script.find(cst.Call, value))
    return bool(compared) or makes_input or (callee(value)[:1].isupper() and not isinstance(parent, cst.Arg))


def restore_names(script: ParsedScript) -> Iterator[Edit]:
    """Takes the number off a name once nothing clashes with it."""
    for variable in _variables(script):
        name = re.sub(r"_\d$", "", variable.name)
        inner = (scope_of(script, read) for read in variable.reads)
        hidden = any(variable.name == name for scope in inner for variable in names_of(script).local_to(scope))
        by_keyword = any(
            argument.keyword and argument.keyword.value == variable.name for argument in script.find(cst.Arg)
        )
        if name != variable.name and not hidden and not by_keyword and name not in taken_in(script, variable.scope):
            yield tuple(script.replace(use, name) for use in variable.uses)
