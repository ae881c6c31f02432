"""Passes that put a tensor of the recorded shape and dtype in the place of the computation that made it."""

import re
from collections.abc import Iterator

import libcst as cst

from minimize import calls
from minimize.edits import Change, Edit
from minimize.names import definition, fresh, is_literal, is_read, names_of, taken_in
from minimize.passes.expressions import operands
from minimize.script import ParsedScript, callee, dotted, simple, sole_target
from minimize.values import FACTORIES, Literal, Tensor

_WITH_VALUE = (cst.Assign, cst.AugAssign, cst.Expr, cst.Return)


def is_new_tensor(script: ParsedScript, node: cst.CSTNode) -> bool:
    """Whether it makes a tensor from constants alone."""
    if not isinstance(node, cst.Call) or callee(node) not in FACTORIES:
        return False
    return not any(names_of(script).of(name) for name in script.find(cst.Name, node))


def _name_for(script: ParsedScript, node: cst.CSTNode) -> str:
    """The author's name for a value: what it is assigned to, or else the last variable or attribute in it."""
    if target := sole_target(script.parent(node)):
        node = target
    words = [dotted(node), *(name.value for name in script.find(cst.Name, node) if names_of(script).of(name))]
    return next((name for word in words if (name := word.rpartition(".")[2]) not in ("", "self")), "x")


def _with_torch(script: ParsedScript, *changes: Change) -> Edit:
    imported = "torch" in names_of(script).imported
    return changes if imported else (script.insert_before(script.module.body[0], "import torch"), *changes)


def _variant(tensor: Tensor, index: int) -> str:
    forms = tensor.forms()
    return forms[min(index, len(forms) - 1)]


def isolate_failure(script: ParsedScript) -> Iterator[Edit]:
    """When a run ends at the bug, the operation that it was in may be enough, given inputs like those that it had."""
    if calls.compiler_calls(script):
        return
    begun = (simple(script.nodes[number % len(script.nodes)]) for number in reversed(script.trace.executed))
    values = [statement.value if isinstance(statement, _WITH_VALUE) else None for statement in begun]
    # A `finally` or a later test may have run since, so the last statement need not be the one that failed.
    unfinished = (call for value in values if value for call in _unfinished_calls(script, value))
    for failing in dict.fromkeys(filter(None, (next(unfinished, None), *values[:1]))):
        yield from _alone(script, failing)


def _unfinished_calls(script: ParsedScript, root: cst.BaseExpression) -> Iterator[cst.Call]:
    """Those that got a tensor and never gave a result, the innermost first."""
    for call in reversed(script.find(cst.Call, root)):
        has_tensor = any(isinstance(script.value(operand), Tensor) for operand in operands(call))
        if has_tensor and script.number(call) not in script.trace.values:
            yield call


def _alone(script: ParsedScript, failing: cst.BaseExpression) -> Iterator[Edit]:
    inputs: dict[str, tuple[str, Tensor]] = {}
    changes = []
    for node in _inputs(script, failing):
        value = script.value(node)
        if isinstance(value, Tensor):
            taken = {name for name, _ in inputs.values()} | names_of(script).imported
            name = inputs.setdefault(script.code(node), (fresh(_name_for(script, node), taken), value))[0]
            changes.append(script.replace(node, name))
        elif isinstance(value, Literal):
            changes.append(script.replace(node, value.code))
    imports = [line for line in script.module.body if isinstance(simple(line), cst.Import | cst.ImportFrom)]
    for index in range(max((len(tensor.forms()) for _, tensor in inputs.values()), default=1)):
        made = [f"{name} = {_variant(tensor, index)}" for name, tensor in inputs.values()]
        lines = ["import torch", script.block(imports), *made, f"({script.code(failing, changes)})"]
        yield (Change(0, len(script.text), "\n".join(lines)),)


def _inputs(script: ParsedScript, root: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """The largest parts that were evaluated before the failure."""
    last = None
    for node in script.find(cst.BaseExpression, root):  # type: ignore[type-abstract]
        plain = dotted(node)[:1] not in ("", ".") or node is not root
        if not (last and script.contains(last, node)) and plain and isinstance(script.value(node), Tensor | Literal):
            yield (last := node)


def _is_worth_replacing(script: ParsedScript, node: cst.CSTNode) -> bool:
    parent = script.parent(node)
    if isinstance(node, cst.Name):  # a plain variable is replaced where it is assigned
        variable = names_of(script).of(node)
        stores = [script.parent(store) for store in variable.stores] if variable else []
        return any(isinstance(store, cst.Element | cst.For) for store in stores) and is_read(script, node)
    asserted = script.enclosing(cst.Assert, node) or callee(script.parent(parent)).startswith("assert")
    return not asserted and not isinstance(parent, cst.Expr | cst.Return) and not is_literal(script, node)


def _is_compared(script: ParsedScript, node: cst.CSTNode) -> bool:
    """Whether it is assigned to a variable that an assertion reads."""
    variable = names_of(script).of(sole_target(script.parent(node)))
    lines = (script.code(script.statement_of(read)) for read in (variable.reads if variable else ()))
    return any(re.match(r"(\w+\.)*assert", line) for line in lines)


def replace_with_tensors(script: ParsedScript) -> Iterator[Edit]:
    """The latest value first, since the most goes with it."""
    order = {number: place for place, number in enumerate(script.trace.executed)}
    expressions = script.find(cst.BaseExpression)  # type: ignore[type-abstract]
    nodes = [expression for expression in expressions if isinstance(script.value(expression), Tensor)]
    compilers = calls.compiler_calls(script)
    for node in sorted(nodes, key=lambda expression: -order.get(script.number(script.statement_of(expression)), 0)):
        value, function = script.value(node), script.enclosing(cst.FunctionDef, node)
        if not isinstance(value, Tensor) or not _is_worth_replacing(script, node):
            continue
        drives = function and any(script.contains(function.body, compiler) for compiler in compilers)
        # A constant in the place of a reference result would be right only for the seed that it was recorded with.
        for form in (form for form in value.forms() if "rand" in form or not _is_compared(script, node)):
            if function and compilers and not drives and function.name.value != "__init__":
                # A compiler draws other random numbers than eager does, and folds constants, so it is passed in.
                yield from _as_argument(script, function, node, form)
            elif not is_new_tensor(script, node):
                yield _in_place(script, node, form)


def _in_place(script: ParsedScript, node: cst.CSTNode, form: str) -> Edit:
    variable, statement = names_of(script).of(node), script.statement_of(node)
    if variable:
        return _with_torch(script, script.insert_before(statement, f"{variable.name} = {form}"))
    return _with_torch(script, script.replace(node, form))


def _as_argument(script: ParsedScript, function: cst.FunctionDef, node: cst.CSTNode, form: str) -> Iterator[Edit]:
    """Rewrites the signature and the calls, leaving out the parameters that nothing reads any more."""
    wanted, found = calls.parameters(script, function), calls.sites(script, function)
    bindings = [site.bind(wanted) for site in found] if wanted is not None else []
    if wanted is None or not found or None in bindings or function.params.kwonly_params:
        return
    name = _name_for(script, node)
    assigned = sole_target(script.parent(node))
    later = [name for name in script.find(cst.Name, function.body) if script.number(name) > script.number(node)]
    still_read = any(mention.value == name and not script.contains(node, mention) for mention in later)
    if not isinstance(assigned, cst.Name | None) or (still_read and not assigned and not isinstance(node, cst.Name)):
        name = fresh(name, taken_in(script, function))
    outside = fresh(name, taken_in(script, script.module) - _only_passed(script, found))
    kept = [
        parameter
        for parameter in wanted
        if parameter.name.value != name and not _is_only_read_in(script, parameter, node)
    ]
    head = [param for param in function.params.params if param not in wanted]
    signature = [*(script.code(parameter) for parameter in head), name, *(script.code(parameter) for parameter in kept)]
    start, end = script.span(function.name)[1] + 1, script.text.index(":\n", script.span(function.params)[1])
    changes = [Change(start, script.text.rindex(")", start, end), ", ".join(signature)), script.replace(node, name)]
    changes += _earlier_stores(script, function, node, name)
    for site, bound in zip(found, bindings, strict=True):
        given = [script.code(item) for parameter, item in (bound or {}).items() if parameter in kept]
        changes.append(site.rewritten(script, [outside, *given]))
    first = min((script.top_level(site.holder) for site in found), key=script.number)
    yield _with_torch(script, script.insert_before(first, f"{outside} = {form}"), *changes)


def _is_only_read_in(script: ParsedScript, parameter: cst.Param, node: cst.CSTNode) -> bool:
    reads = calls.reads_of(script, parameter)
    return bool(reads) and all(script.contains(node, read) for read in reads)


def _only_passed(script: ParsedScript, found: list[calls.CallSite]) -> set[str]:
    """Globals that exist only to be passed at these calls, and whose names may thus be used again."""
    passed = {item.value for site in found for item in site.items}
    variables = [variable for variable in names_of(script).local_to(script.module) if definition(script, variable)]
    return {
        variable.name
        for variable in variables
        if all(len(site.items) == 1 for site in found) and set(variable.reads) <= passed
    }


def _earlier_stores(script: ParsedScript, function: cst.FunctionDef, node: cst.CSTNode, name: str) -> list[Change]:
    """The assignments that would overwrite the new argument before it is used."""
    statement = script.statement_of(node)
    earlier = [
        assignment
        for assignment in script.find(cst.Assign, function)
        if script.span(assignment)[1] < script.span(statement)[0]
    ]
    stores = (
        assignment for assignment in earlier if re.search(rf"\b{name}\b", script.code(assignment.targets[0].target))
    )
    return [script.delete(script.statement_of(store)) for store in stores]
