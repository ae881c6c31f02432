"""Rewrites a script's syntax tree so that its statements and calls report to the observer.

Only driving code is touched: the top level, tests, and functions that nothing but driving code calls. All else may be
handed to a compiler, which must see the very bytecode that the author wrote, and so gets a stand-in (stand_ins.py).
The file and its line numbers stay as they are, since TorchScript reads the source.
"""

from __future__ import annotations

import ast
from typing import Iterator, NamedTuple, cast

OBSERVER = "__observer__"
# Calls that make a compiled form of their first argument, and methods that make one from another.
_MAKERS = ("script", "trace", "symbolic_trace", "export", "export_for_training", "freeze", "optimize_for_inference")
_REMAKERS = ("module", "run_decompositions", "eval")
_COMPILER_WORDS = ("compil", "dynamo", "jit", "script", "optimize")
_MODES = ("no_grad", "enable_grad", "inference_mode", "autocast", "patch")  # decorators that only call the function
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


class WatchedStatement(NamedTuple):
    """A watched statement."""

    line: int
    last_line: int
    stand_in: int  # the first line of the function, if the statement is watched only in its stand-in


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """What is in a scope, without what is in the scopes that it defines."""
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, _SCOPES):
            yield from _own_nodes(child)


def _is_generator(function: ast.AST) -> bool:
    return any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in _own_nodes(function))


def _may_drive(function: ast.FunctionDef, owner: ast.AST, called: set[str]) -> bool:
    if _is_generator(function):
        return False
    if function.name.startswith("test"):
        return not any(word in ast.dump(mark) for mark in function.decorator_list for word in _COMPILER_WORDS)
    marks = [_last_name(mark.func if isinstance(mark, ast.Call) else mark) for mark in function.decorator_list]
    # One that is never called by name may be fetched through globals(), and given to anything.
    return function.name in called and all(mark in _MODES for mark in marks) and not isinstance(owner, ast.ClassDef)


def driving_scopes(tree: ast.Module) -> set[ast.AST]:
    owners = {
        node: scope
        for scope in ast.walk(tree)
        if isinstance(scope, (ast.Module, *_SCOPES))
        for node in _own_nodes(scope)
    }
    called = {node.func for node in owners if isinstance(node, ast.Call)}
    called |= {node.value for node in owners if isinstance(node, ast.keyword) and node.arg == "target"}  # of a thread
    names = {node.id for node in called if isinstance(node, ast.Name)}
    functions = {node for node in owners if isinstance(node, ast.FunctionDef) and _may_drive(node, owners[node], names)}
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


def _first_line(node: ast.AST) -> int:
    return min(getattr(part, "lineno", 0) for part in (node, *getattr(node, "decorator_list", ())))


def _last_line(statement: ast.stmt) -> int:
    """Python 3.7 knows only where a node begins."""
    return max(getattr(node, "end_lineno", None) or getattr(node, "lineno", 0) for node in ast.walk(statement))


def _method(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(OBSERVER, ast.Load()), name, ast.Load())


def _call(name: str, at: ast.AST, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(_method(name), list(arguments), []), at)


class _Instrumenter(ast.NodeTransformer):
    """It watches every call that it visits, and those statements that are in ``statements``."""

    def __init__(
        self, driving: set[ast.AST], statements: set[ast.AST], spans: list[WatchedStatement], stand_in: int = 0
    ) -> None:
        self.driving, self.statements, self.spans, self.stand_in = driving, statements, spans, stand_in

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
        if isinstance(node, ast.stmt) and node in self.statements and _is_watched(node):
            return self._watched_statement(node)
        return node

    def _watched_statement(self, statement: ast.stmt) -> ast.stmt:
        self.spans.append(WatchedStatement(_first_line(statement), _last_line(statement), self.stand_in))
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


def instrument(tree: ast.Module, spans: list[WatchedStatement]) -> None:
    """Changes the driving code of ``tree``, and adds each statement that it watches to ``spans``."""
    _Instrumenter(driving_scopes(tree), set(ast.walk(tree)), spans).visit(tree)
    ast.fix_missing_locations(tree)


def _functions_at(scope: ast.AST, depth: int) -> Iterator[ast.AST]:
    """Those that lie within ``depth`` other functions."""
    for node in _own_nodes(scope):
        if isinstance(node, ast.ClassDef):
            yield from _functions_at(node, depth)
        elif isinstance(node, _SCOPES):
            yield from _functions_at(node, depth - 1) if depth else [node]


def instrument_others(tree: ast.Module, depth: int, spans: list[WatchedStatement]) -> bool:
    """Changes the functions at ``depth`` that are not driving code, and returns whether that depth has any function.

    Of their statements, only those whose errors they catch are watched. What they define stays as it is.
    """
    driving, functions = driving_scopes(tree), list(_functions_at(tree, depth))
    for function in functions:
        if function in driving or _is_generator(function):
            continue
        attempts = [node for node in _own_nodes(function) if isinstance(node, ast.Try) and node.handlers]
        guarded = {node for attempt in attempts for statement in attempt.body for node in ast.walk(statement)}
        instrumenter = _Instrumenter(set(), guarded, spans, _first_line(function))
        if isinstance(function, ast.Lambda):
            function.body = cast(ast.expr, instrumenter.visit(function.body))
        elif isinstance(function, ast.FunctionDef):
            function.body = [cast(ast.stmt, instrumenter.visit(statement)) for statement in function.body]
    ast.fix_missing_locations(tree)
    return bool(functions)
