"""Finds the imports, definitions and assignments that nothing uses. It runs on every candidate, so it uses `ast`."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Scope = _Function | ast.ClassDef | ast.Lambda
# Called by Python, torch or a test runner, with no mention in the script.
CALLED_BY_NAME = re.compile(r"__\w+__|forward|backward|setup_context|jvp|vmap|test\w*|setUp\w*|tearDown\w*")
_REGISTERS = re.compile(r"regist|impl|custom_op|define|setter|hook")

Unused = tuple[ast.stmt | ast.alias, str]  # with a key that stays the same while the script around it is edited


def blocks(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements directly inside a statement."""
    for holder in (statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        for name in ("body", "orelse", "finalbody"):
            if isinstance(body := getattr(holder, name, None), list) and body:
                yield body


class _Analysis:
    def __init__(self, tree: ast.Module) -> None:
        nodes = list(ast.walk(tree))
        self._attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute) and _is_load(node)}
        self._attributes |= {node.value for node in nodes if isinstance(node, ast.Constant) and type(node.value) is str}
        self._shared = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
        self._reads: dict[ast.AST, tuple[set[str], set[str]]] = {}
        self._stores: Counter[str] = Counter()
        self._anywhere = set().union(*self.reads(tree))
        self.found: list[Unused] = []
        self._scope(tree, "")

    def reads(self, node: ast.AST) -> tuple[set[str], set[str]]:
        """The names that a node reads at once, and those that functions in it may read at any time."""
        if node not in self._reads:
            now: set[str] = set()
            later: set[str] = set()
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
                now.add(node.id)
            elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                now.add(node.target.id)
            for child in ast.iter_child_nodes(node):
                first, second = self.reads(child)
                if isinstance(node, _Function | ast.Lambda) and (isinstance(child, ast.stmt) or child is node.body):
                    later |= first | second
                else:
                    now |= first
                    later |= second
            if isinstance(node, _Function | ast.Lambda):
                later -= _bound(node) - self._shared
            if isinstance(node, _Function | ast.ClassDef):
                later.discard(node.name)  # to mention itself is no use
            self._reads[node] = now, later
        return self._reads[node]

    def _scope(self, scope: ast.Module | _Function, name: str) -> None:
        captured = self._shared.union(*(self.reads(statement)[1] for statement in scope.body))
        self._block(scope.body, set(), captured, name)

    def _block(self, body: list[ast.stmt], live: set[str], captured: set[str], scope: str) -> None:
        for statement in reversed(body):
            now = self.reads(statement)[0]
            if isinstance(statement, ast.Import | ast.ImportFrom):
                self._imports(statement)
            elif isinstance(statement, _Function | ast.ClassDef):
                if statement.name not in live | captured and not _runs_unnamed(statement):
                    self.found.append((statement, f"{scope}.{statement.name}"))
                self._definition(statement, f"{scope}.{statement.name}")
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
                key = f"{scope} {ast.unparse(targets[0])}"
                self._stores[key] += 1
                if all(self._is_dead(target, live | captured) for target in targets):
                    self.found.append((statement, f"{key} {self._stores[key]}"))
                live = live - {target.id for target in targets if isinstance(target, ast.Name)}
            else:
                # A loop or a handler may come to any of its reads after any of its statements.
                for inner in blocks(statement):
                    self._block(inner, live, captured | now if _jumps(statement) else captured, scope)
            live = live | now

    def _is_dead(self, target: ast.expr, live: set[str]) -> bool:
        if isinstance(target, ast.Tuple | ast.List):
            return all(self._is_dead(element, live) for element in target.elts)
        if isinstance(target, ast.Attribute):
            return ast.unparse(target.value) == "self" and target.attr not in self._attributes
        return isinstance(target, ast.Name) and target.id not in live

    def _imports(self, statement: ast.Import | ast.ImportFrom) -> None:
        for alias in statement.names if getattr(statement, "module", "") != "__future__" else ():
            if alias.name != "*" and (alias.asname or alias.name.split(".")[0]) not in self._anywhere:
                self.found.append((alias, ast.unparse(alias)))

    def _definition(self, definition: _Function | ast.ClassDef, name: str) -> None:
        if not isinstance(definition, ast.ClassDef):
            self._scope(definition, name)
            return
        for member in definition.body:
            if isinstance(member, _Function | ast.ClassDef):
                if member.name not in self._attributes and not CALLED_BY_NAME.fullmatch(member.name):
                    self.found.append((member, f"{name}.{member.name}"))
                self._definition(member, f"{name}.{member.name}")


def _is_load(node: ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Load)


def _jumps(statement: ast.stmt) -> bool:
    return not isinstance(statement, ast.If | ast.With)


def _bound(function: _Function | ast.Lambda) -> set[str]:
    names, pending = set(), list(ast.iter_child_nodes(function))
    while pending:
        node = pending.pop()
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, _Scope | ast.comprehension):
            pending += ast.iter_child_nodes(node)
    return names


def _runs_unnamed(definition: _Function | ast.ClassDef) -> bool:
    if isinstance(definition, ast.ClassDef) and any("Test" in ast.unparse(base) for base in definition.bases):
        return True
    return any(_REGISTERS.search(ast.unparse(node)) for node in definition.decorator_list)


def unused(tree: ast.Module) -> list[Unused]:
    """What is unused as things stand. Removing it may leave more."""
    return _Analysis(tree).found
