"""Passes that turn a class into functions and variables."""

from collections.abc import Iterator

import libcst as cst

from minimize import calls
from minimize.edits import Change, Edit
from minimize.names import fresh, is_read, names_in, names_of, scope_of, taken_in
from minimize.passes.functions import expand, is_straight, runs_once_in
from minimize.script import ParsedScript, callee, dotted, positional, simple, sole_target

_PLAIN_BASES = ("Module", "object")
_MOST_INSTANCES = 2  # each gets its own copy of the methods; two are common, as the sides of a comparison
_REGISTRATIONS = ("register_buffer", "register_parameter", "add_module")


def dissolve_classes(script: ParsedScript) -> Iterator[Edit]:
    """Each instance's attributes become variables, and ``forward`` takes the instance's name."""
    for node in script.find(cst.ClassDef):
        methods = [inner for inner in calls.body_of(node) if isinstance(inner, cst.FunctionDef)]
        plain = (
            all(dotted(base.value).rpartition(".")[2] in _PLAIN_BASES for base in node.bases) and not node.decorators
        )
        uses = [read for read in names_of(script).variables[node.name].reads if not script.contains(node, read)]
        made = [call for use in uses if isinstance(call := script.parent(use), cst.Call) and call.func is use]
        whole = len(methods) == len(calls.body_of(node)) and all(map(_is_plain, methods))
        if plain and whole and 0 < len(made) == len(uses) <= _MOST_INSTANCES:
            given: set[str] = set()
            edits = [_dissolved(script, node, methods, call, given, shared=len(made) > 1) for call in made]
            if all(edits):
                yield tuple(dict.fromkeys(change for edit in edits for change in edit))


def _is_plain(method: cst.FunctionDef) -> bool:
    name = method.name.value
    special = name.startswith("__") and name not in ("__init__", "__call__")
    described = {"staticmethod", "classmethod", "property", "setter"} & set(calls.decorators(method))
    return not special and not described and [param.name.value for param in method.params.params[:1]] == ["self"]


def _registered(script: ParsedScript, node: cst.CSTNode) -> dict[cst.Call, str]:
    """Calls such as ``self.register_buffer("name", value)``, with the name."""
    found = {}
    for call in script.find(cst.Call, node):
        given = [argument.value for argument in positional(call)]
        if callee(call) in _REGISTRATIONS and len(given) == 2 and isinstance(given[0], cst.SimpleString):
            found[call] = given[0].raw_value
    return found


def _dissolved(
    script: ParsedScript,
    node: cst.ClassDef,
    methods: list[cst.FunctionDef],
    call: cst.Call,
    given: set[str],
    shared: bool,
) -> Edit:
    """The changes for the instance that ``call`` makes, if there are any. Its new names are added to ``given``."""
    statement, names = runs_once_in(script, call), names_of(script)
    target = sole_target(script.parent(call))
    instance = names.of(target)
    if statement is None or (target and not instance):
        return ()  # it belongs to another object, which must go first
    constructor = next((method for method in methods if method.name.value == "__init__"), None)
    others = [method for method in methods if method is not constructor]
    entry = next((other.name.value for other in others if other.name.value in calls.ENTRIES), None)
    registered = _registered(script, node)
    own = [attribute for attribute in script.find(cst.Attribute, node) if dotted(attribute.value) == "self"]
    stored = [attribute.attr.value for attribute in own if not is_read(script, attribute)]

    scope = scope_of(script, call)
    taken = taken_in(script, scope).union(
        given, *(names_in(script, other.body) | names_in(script, other.params) for other in others)
    )
    members, prefix = {}, f"{instance.name}_" if shared and instance else ""
    for name in dict.fromkeys([*stored, *registered.values(), *(other.name.value for other in others)]):
        members[name] = fresh(prefix + name.strip("_"), taken) if name != entry or not instance else instance.name
        taken.add(members[name])
    given.update(members.values())

    own = [attribute for attribute in own if script.parent(attribute) not in registered]
    changes = [
        script.replace(attribute, members[attribute.attr.value]) for attribute in own if attribute.attr.value in members
    ]
    bare = [name for name in script.find(cst.Name, node) if name.value == "self" and is_read(script, name)]
    passed = [name for name in bare if not isinstance(script.parent(name), cst.Attribute | cst.Arg)]
    if any(attribute.attr.value not in members for attribute in own) or passed:
        return ()
    lines = []
    if constructor:
        expansion = expand(script, constructor, call, taken_in(script, scope) | given)
        if expansion is None or not is_straight(script, constructor):
            return ()
        lines = expansion.bindings + _constructed(script, constructor, registered, members, changes + expansion.changes)
    declaration = "global" if scope is script.module else "nonlocal"
    lines += [_as_function(script, other, members, changes, declaration) for other in others]

    holders: list[cst.CSTNode] = [*instance.reads] if instance else [call]
    accesses = [access for holder in holders if isinstance(access := script.parent(holder), cst.Attribute)]
    if any(access.attr.value not in members for access in accesses) or (len(accesses) < len(holders) and not entry):
        return ()
    edit = [script.delete(node), *(script.replace(access, members[access.attr.value]) for access in accesses)]
    if instance:
        return (*edit, script.replace(statement, "\n".join(lines)))
    renamed = [script.replace(call, members[entry])] if entry and not accesses else []
    return (*edit, *renamed, script.insert_before(statement, "\n".join(lines)))


def _constructed(
    script: ParsedScript,
    constructor: cst.FunctionDef,
    registered: dict[cst.Call, str],
    members: dict[str, str],
    changes: list[Change],
) -> list[str]:
    lines = []
    for statement in calls.body_of(constructor):
        inner = simple(statement)
        call = inner.value if isinstance(inner, cst.Expr) else None
        if isinstance(call, cst.Call) and call in registered:
            lines.append(f"{members[registered[call]]} = ({script.code(call.args[1].value, changes)})")
        elif not script.code(statement).startswith("super("):
            lines.append(script.code(statement, changes))
    return lines


def _as_function(
    script: ParsedScript, method: cst.FunctionDef, members: dict[str, str], changes: list[Change], declaration: str
) -> str:
    listed = script.find(cst.Param, method.params)
    own = [script.replace(method.name, members[method.name.value]), script.drop_item(listed, listed[0])]
    attributes = (attribute for attribute in script.find(cst.Attribute, method) if dotted(attribute.value) == "self")
    if assigned := sorted(
        {members[attribute.attr.value] for attribute in attributes if not is_read(script, attribute)}
    ):
        own.append(script.insert_before(method.body.body[0], f"{declaration} {', '.join(assigned)}"))
    return script.code(method, changes + own)


def unwrap_tests(script: ParsedScript) -> Iterator[Edit]:
    """The body of a test, in the place of its class and its runner."""
    runners = [script.statement_of(call) for call in script.find(cst.Call) if callee(call) in ("main", "run_tests")]
    for node in script.find(cst.ClassDef):
        if any("Test" in dotted(base.value) for base in node.bases):
            methods = {inner.name.value: inner for inner in calls.body_of(node) if isinstance(inner, cst.FunctionDef)}
            set_up = calls.body_of(methods["setUp"]) if "setUp" in methods else []
            for name in (method for method in methods if method.startswith("test")):
                body = script.block([*set_up, *calls.body_of(methods[name])])
                yield (script.delete(node), *(script.replace(runner, body) for runner in runners[-1:]))
