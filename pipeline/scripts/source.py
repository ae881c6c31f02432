"""Reads and edits a script by its syntax tree, and leaves every other character as the author wrote it."""

import ast
import builtins
import symtable
import textwrap
import typing
from collections.abc import Iterable, Iterator
from functools import lru_cache

from minimize import parsing

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom

_ALWAYS_DEFINED = frozenset(dir(builtins)) | {"__file__", "__builtins__", "__annotations__", "__class__"}


@lru_cache(maxsize=128)
def _parse(script: str) -> ast.Module | SyntaxError:
    try:
        with parsing.quietly():
            tree = parsing.parse(script)
            compile(tree, "repro.py", "exec", dont_inherit=True)  # finds `return` outside a function; runs nothing
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("the script is nested too deeply")
    return tree


def syntax_error(script: str) -> SyntaxError | None:
    parsed = _parse(script)
    return parsed if isinstance(parsed, SyntaxError) else None


def tree(script: str) -> ast.Module:
    """The tree, which is shared and must not be changed. It is empty if the script is not Python."""
    parsed = _parse(script)
    return parsed if isinstance(parsed, ast.Module) else ast.Module([], [])


@lru_cache(maxsize=128)
def nodes(script: str) -> tuple[ast.AST, ...]:
    """In the order of `ast.walk`, but faster, and without the contexts of names."""
    found: list[ast.AST] = [tree(script)]
    for node in found:
        for name in node._fields:
            value = getattr(node, name, None)
            if type(value) is list:
                found += [each for each in value if isinstance(each, ast.AST)]
            elif name != "ctx" and isinstance(value, ast.AST):
                found.append(value)
    return tuple(found)


@lru_cache(maxsize=128)
def _imports(script: str) -> list[Import]:
    return [node for node in nodes(script) if isinstance(node, Import)]


def dotted(node: ast.AST) -> str:
    """``a.b.c`` for that expression. A part that is not a name, such as a call, is left empty: ``.c``."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(parts)])


@lru_cache(maxsize=128)
def _aliases(script: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for node in _imports(script):
        if isinstance(node, ast.Import):
            found |= {alias.asname: alias.name for alias in node.names if alias.asname}
        else:
            found |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    return found


def qualified(script: str, node: ast.AST) -> str:
    """`dotted`, with imports followed: ``F.relu`` is ``torch.nn.functional.relu``."""
    first, dot, rest = dotted(node).partition(".")
    return _aliases(script).get(first, first) + dot + rest


def calls(script: str) -> Iterator[tuple[str, ast.Call]]:
    return ((qualified(script, node.func), node) for node in nodes(script) if isinstance(node, ast.Call))


def imported_modules(script: str) -> set[str]:
    """The top-level packages that the script imports."""
    names = [alias.name for node in _imports(script) if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in _imports(script) if isinstance(node, ast.ImportFrom)]
    return {name.split(".")[0] for name in names}


@lru_cache(maxsize=128)
def undefined_names(script: str) -> frozenset[str]:
    try:
        with parsing.quietly():
            scopes = [top := symtable.symtable(script, "repro.py", "exec")]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return frozenset()
    used, defined = set(), set(_ALWAYS_DEFINED)
    while scopes:
        scope = scopes.pop()
        scopes += scope.get_children()
        for symbol in scope.get_symbols():
            if scope is top or symbol.is_global():
                if symbol.is_assigned() or symbol.is_imported():
                    defined.add(symbol.get_name())
                elif symbol.is_referenced():
                    used.add(symbol.get_name())
    starred = {
        each.module for each in tree(script).body if isinstance(each, ast.ImportFrom) and each.names[0].name == "*"
    }
    if starred - {"typing"}:
        return frozenset((used - defined) & {"torch"})
    return frozenset(used - defined - set(typing.__all__ if starred else ()))


def names_read(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)}


def names_bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, Definition):
        return {statement.name}
    bound = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            bound.add(node.asname or node.name.split(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
    return bound


def first_line(statement: ast.stmt) -> int:
    return min([statement.lineno, *(each.lineno for each in getattr(statement, "decorator_list", []))])


def text_of(script: str, statement: ast.stmt) -> str:
    """The statement's whole lines, with their indentation."""
    return "\n".join(script.split("\n")[first_line(statement) - 1 : statement.end_lineno])


def indent_of(script: str, statement: ast.stmt) -> str:
    line = script.split("\n")[statement.lineno - 1]
    return line[: len(line) - len(line.lstrip())]


def code_of(script: str, node: ast.expr) -> str:
    return ast.get_source_segment(script, node) or ast.unparse(node)


def replace_statements(script: str, edits: Iterable[tuple[ast.stmt, str]]) -> str:
    """Puts new lines, already indented, in place of statements that do not overlap."""
    lines = script.split("\n")
    for start, end, text in sorted({(first_line(each), each.end_lineno, text) for each, text in edits}, reverse=True):
        lines[start - 1 : end] = text.split("\n") if text else []
    return "\n".join(lines)


def replace_expressions(script: str, edits: Iterable[tuple[ast.expr, str]]) -> str:
    lines = [line.encode() for line in script.split("\n")]  # the tree counts columns in bytes
    for node, text in sorted(edits, key=lambda edit: (edit[0].lineno, edit[0].col_offset), reverse=True):
        last = node.end_lineno or node.lineno
        joined = lines[node.lineno - 1][: node.col_offset] + text.encode() + lines[last - 1][node.end_col_offset :]
        lines[node.lineno - 1 : last] = [joined]
    return b"\n".join(lines).decode()


def after(script: str, statement: ast.stmt, code: str) -> tuple[ast.stmt, str]:
    """An edit that adds ``code`` after ``statement``, at its depth."""
    return statement, f"{text_of(script, statement)}\n{textwrap.indent(code, indent_of(script, statement))}"


def prepend(script: str, code: str) -> str:
    """Puts ``code`` first, or as near to that as ``from __future__`` allows."""
    futures = [each for each in tree(script).body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
    return replace_statements(script, [after(script, futures[-1], code)]) if futures else f"{code}\n{script}"


def after_imports(script: str, code: str) -> str:
    """Puts ``code`` after the imports that the script opens with."""
    last = None
    for statement in tree(script).body:
        if isinstance(statement, Import):
            last = statement
        elif last or not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
            break
    return replace_statements(script, [after(script, last, code)]) if last else prepend(script, code)


def append(script: str, code: str) -> str:
    return f"{script.rstrip()}\n\n{code.rstrip()}\n"


def literal(text: str) -> str:
    """A Python string with exactly this value, readable if it has several lines."""
    if "\n" in text and text.replace("\n", "").isprintable():
        return '"""\\\n' + text.replace("\\", "\\\\").replace('"', '\\"') + '"""'
    return repr(text)


def size(script: str) -> int:
    """Lines that are neither blank nor comments."""
    return sum(1 for line in script.split("\n") if line.strip() and not line.lstrip().startswith("#"))


def shadowed_builtins(script: str) -> set[str]:
    """The built-in names, such as ``eval``, that the script gives to a function of its own."""
    return {each.name for each in tree(script).body if isinstance(each, Definition)} & _ALWAYS_DEFINED


def simple_statements(script: str) -> list[ast.stmt]:
    """The statements that hold no others and start their own line, at any depth."""
    lines = script.split("\n")
    kinds = (ast.Expr, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Assert, ast.Delete)
    return [
        node
        for node in nodes(script)
        if isinstance(node, kinds) and not lines[node.lineno - 1][: node.col_offset].strip()
    ]
