"""Rewrites a script's syntax tree so that its statements and calls report to the observer.

Only driving code is touched: the top level, tests, and functions that nothing but driving code calls. All else may be
handed to a compiler, which must see the very bytecode that the author wrote. The file and its line numbers stay as they
are, since TorchScript reads the source.
"""

from __future__ import annotations

import ast
from typing import Iterator

OBSERVER = "__observer__"
# Calls that make a compiled form of their first argument, and methods that make one from another.
_MAKERS = ("script", "trace", "symbolic_trace", "export", "export_for_training", "freeze", "optimize_for_inference")
_REMAKERS = ("module", "run_decompositions", "eval")
_COMPILER_WORDS = ("compil", "dynamo", "jit", "script", "optimize")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """What is in a scope, without what is in the scopes that it defines."""
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, _SCOPES):
            yield from _own_nodes(child)


def _may_drive(function: ast.FunctionDef, owner: ast.AST) -> bool:
    is_test = function.name.startswith("test")
    if any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in _own_nodes(function)):
        return False
    if is_test:
        return not any(word in ast.dump(mark) for mark in function.decorator_list for word in _COMPILER_WORDS)
    return not function.decorator_list and not isinstance(owner, ast.ClassDef)


def driving_scopes(tree: ast.Module) -> set[ast.AST]:
    owners = {
        node: scope
        for scope in ast.walk(tree)
        if isinstance(scope, (ast.Module, *_SCOPES))
        for node in _own_nodes(scope)
    }
    called = {node.func for node in owners if isinstance(node, ast.Call)}
    called |= {node.value for node in owners if isinstance(node, ast.keyword) and node.arg == "target"}  # of a thread
    functions = {node for node in owners if isinstance(node, ast.FunctionDef) and _may_drive(node, owners[node])}
    while True:
        driving = {tree, *functions}
        driving |= {node for node in owners if isinstance(node, ast.ClassDef) and owners[node] in driving}
        handed_on = {
            node.id
            for node in owners
            if isinstance(node, ast.Name) and (node not in called or owners[node] not in driving)
        }
        kept = {function for function in functions if function.name not in handed_on and owners[function] in driving}
        if kept == functions:
            return driving
        functions = kept


def _last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _is_watched(statement: ast.stmt) -> bool:
    """Not one that can never end, or that must stay where it is. The statement around it speaks for it."""
    if isinstance(statement, ast.Assert):
        return not isinstance(statement.test, ast.Constant)
    if isinstance(statement, ast.Expr):
        value = statement.value
        return not isinstance(value, ast.Constant) and not (
            isinstance(value, ast.Call) and _last_name(value.func) == "fail"
        )
    if isinstance(statement, ast.ImportFrom):
        return statement.module != "__future__"
    return not isinstance(statement, (ast.Raise, ast.Global, ast.Nonlocal))


def _last_line(statement: ast.stmt) -> int:
    """Python 3.7 knows only where a node begins."""
    return max(getattr(node, "end_lineno", None) or getattr(node, "lineno", 0) for node in ast.walk(statement))


def _method(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(OBSERVER, ast.Load()), name, ast.Load())


def _call(name: str, at: ast.AST, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(_method(name), list(arguments), []), at)


class _Instrumenter(ast.NodeTransformer):
    def __init__(self, driving: set[ast.AST]) -> None:
        self.driving = driving
        self.spans: list[tuple[int, int]] = []

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.ExceptHandler):
            return node  # it runs only while something is wrong
        if isinstance(node, ast.ClassDef):
            for member in node.body:
                if member in self.driving:
                    self.generic_visit(member)
        elif node in self.driving or not isinstance(node, _SCOPES):
            self.generic_visit(node)
        if isinstance(node, ast.FunctionDef) and any(_last_name(mark) in _MAKERS for mark in node.decorator_list):
            first = node.decorator_list[0]
            made, given = (ast.copy_location(_method(name), first) for name in ("made", "given"))
            node.decorator_list = [made, *node.decorator_list, given]
        if isinstance(node, ast.Call):
            return self._watched_call(node)
        return self._watched_statement(node) if isinstance(node, ast.stmt) and _is_watched(node) else node

    def _watched_statement(self, statement: ast.stmt) -> ast.stmt:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        self.spans.append((first, _last_line(statement)))
        watch = _call("statement", statement, ast.Constant(len(self.spans) - 1))
        return ast.copy_location(ast.With([ast.withitem(watch, None)], [statement]), statement)

    def _watched_call(self, call: ast.Call) -> ast.expr:
        name = _last_name(call.func)
        if name in _MAKERS and call.args and not isinstance(call.args[0], ast.Starred):
            call.args[0] = _call("given", call, call.args[0])
            return _call("made", call, call)
        if name in _REMAKERS and isinstance(call.func, ast.Attribute):
            call.func.value = _call("given", call, call.func.value)
            return _call("remade", call, call)
        call.func = _call("callee", call, call.func, ast.Constant(call.lineno))
        return call


def instrument(tree: ast.Module) -> list[tuple[int, int]]:
    """Changes ``tree``, and returns the first and last line of each watched statement."""
    instrumenter = _Instrumenter(driving_scopes(tree))
    instrumenter.visit(tree)
    ast.fix_missing_locations(tree)
    return instrumenter.spans
