"""Which variable each name in a script stands for."""

from collections.abc import Container
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count

import libcst as cst

from minimize.script import ParsedScript, dotted, sole_target

_SCOPES = (cst.FunctionDef, cst.Lambda, cst.ClassDef, cst.BaseComp)
_CONSTANTS = ("True", "False", "None")


@dataclass(eq=False)
class Variable:
    name: str
    scope: cst.CSTNode
    stores: list[cst.Name] = field(default_factory=list)
    reads: list[cst.Name] = field(default_factory=list)

    @property
    def uses(self) -> list[cst.Name]:
        return self.stores + self.reads


@dataclass(frozen=True)
class Names:
    variables: dict[cst.Name, Variable]  # without imports and built-ins
    imported: frozenset[str]

    def of(self, node: cst.CSTNode | None) -> Variable | None:
        return self.variables.get(node) if isinstance(node, cst.Name) else None

    def local_to(self, scope: cst.CSTNode) -> list[Variable]:
        return [variable for variable in dict.fromkeys(self.variables.values()) if variable.scope is scope]


def is_read(script: ParsedScript, node: cst.CSTNode) -> bool:
    """Whether an expression is evaluated, as opposed to assigned to or deleted."""
    parent = script.parent(node)
    if isinstance(parent, cst.Element | cst.StarredElement):
        return is_read(script, script.parent(parent))
    if isinstance(parent, cst.AssignTarget | cst.AsName | cst.Del | cst.NameItem):
        return False
    return node is not getattr(parent, "target", None) and node is not getattr(parent, "name", None)


def scope_of(script: ParsedScript, node: cst.CSTNode) -> cst.CSTNode:
    """A definition's name, decorators, bases and defaults belong to the scope around it."""
    path = [node, *script.ancestors(node)]
    for index, scope in enumerate(path[1:]):
        if isinstance(scope, _SCOPES):
            is_parameter = isinstance(path[1], cst.Param) and path[1].name is node
            if isinstance(scope, cst.BaseComp) or path[index] is scope.body or is_parameter:
                return scope
    return script.module


def is_plain_name(script: ParsedScript, name: cst.Name) -> bool:
    """Whether it names a variable, an import or a built-in, and not an attribute or a keyword."""
    parent = script.parent(name)
    label = name is getattr(parent, "attr", None) or name is getattr(parent, "keyword", None)
    return not label and name.value not in _CONSTANTS


@lru_cache(maxsize=8)
def names_of(script: ParsedScript) -> Names:
    aliases = script.find(cst.ImportAlias)
    imported = frozenset(dotted(alias.asname.name if alias.asname else alias.name).split(".")[0] for alias in aliases)
    importing = [*script.find(cst.Import), *script.find(cst.ImportFrom)]
    skipped = {name for statement in importing for name in script.find(cst.Name, statement)}
    names = [name for name in script.find(cst.Name) if name not in skipped and is_plain_name(script, name)]
    scopes = {name: scope_of(script, name) for name in names}
    declared = {(scopes[name], name.value) for name in names if isinstance(script.parent(name), cst.NameItem)}
    keys = [(scopes[name], name.value) for name in names if not is_read(script, name)]
    own = {key: Variable(key[1], key[0]) for key in keys if key not in declared}
    variables = {}
    for name in names:
        outer = (ancestor for ancestor in script.ancestors(scopes[name]) if not isinstance(ancestor, cst.ClassDef))
        found = next((own[key] for scope in (scopes[name], *outer) if (key := (scope, name.value)) in own), None)
        if found:
            variables[name] = found
            (found.reads if is_read(script, name) else found.stores).append(name)
            if isinstance(script.parent(name), cst.AugAssign) and not is_read(script, name):
                found.reads.append(name)
    return Names(variables, imported)


def is_import_rooted(script: ParsedScript, node: cst.CSTNode) -> bool:
    """Whether it is a dotted name such as ``torch.float32``."""
    while isinstance(node, cst.Attribute):
        node = node.value
    names = names_of(script)
    return isinstance(node, cst.Name) and node.value in names.imported and not names.of(node)


def is_literal(script: ParsedScript, node: cst.CSTNode) -> bool:
    """Whether it may be written out again anywhere, and mean the same."""
    if isinstance(node, cst.UnaryOperation):
        return is_literal(script, node.expression)
    if isinstance(node, cst.Tuple):
        return all(isinstance(element, cst.Element) and is_literal(script, element.value) for element in node.elements)
    constant = isinstance(node, cst.BaseNumber | cst.SimpleString) or dotted(node) in _CONSTANTS
    return constant or is_import_rooted(script, node)


def definition(script: ParsedScript, variable: Variable | None) -> cst.Assign | None:
    """The assignment that is the only source of a variable's value."""
    if not variable or len(variable.stores) != 1:
        return None
    assignment = script.parent(script.parent(variable.stores[0]))
    return assignment if isinstance(assignment, cst.Assign) and sole_target(assignment) is variable.stores[0] else None


def names_in(script: ParsedScript, node: cst.CSTNode) -> set[str]:
    return {name.value for name in script.find(cst.Name, node) if is_plain_name(script, name)}


def taken_in(script: ParsedScript, scope: cst.CSTNode) -> set[str]:
    """The names that a new variable of ``scope`` would clash with or hide."""
    names = names_of(script)
    plain = (name for name in script.find(cst.Name, scope) if is_plain_name(script, name))
    inner = {
        name
        for name, found in names.variables.items()
        if found.scope is not scope and script.contains(scope, found.scope)
    }
    return {name.value for name in plain if name not in inner} | names.imported


def fresh(name: str, taken: Container[str]) -> str:
    """The author's name, with a number after it only if it must have one."""
    return name if name not in taken else next(numbered for n in count(2) if (numbered := f"{name}_{n}") not in taken)
