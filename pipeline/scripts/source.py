"""Reads and edits a script by its syntax tree, and leaves every other character as the author wrote it."""

import ast
import builtins
import re
import textwrap
import typing
from collections.abc import Iterable, Iterator
from functools import lru_cache

from pyflakes import messages

from minimize import parsing

_HANDLER_OF_NAMES = re.compile(r"\bexcept\b(?: *|[^:\n]{0,200}\bNameError\b[^:\n]{0,200}?)(?=:| as \w+:)")

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom

_COMPOUND = (
    Definition
    | ast.If
    | ast.For
    | ast.AsyncFor
    | ast.While
    | ast.With
    | ast.AsyncWith
    | ast.Try
    | ast.TryStar
    | ast.Match
)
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
                found += [child for child in value if isinstance(child, ast.AST)]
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
    """The names that are read where nothing has bound them yet, as ``model`` is in ``model = wrap(model)``."""
    try:
        # pyflakes excuses a name under a handler of NameError, where a missing import would then pass for the bug.
        complaints = parsing.pyflakes_messages(_HANDLER_OF_NAMES.sub("except Exception", script))
    except RecursionError:
        return frozenset()
    kinds = (messages.UndefinedName, messages.ImportStarUsage)
    names = frozenset(str(complaint.message_args[0]) for complaint in complaints if isinstance(complaint, kinds))
    names -= frozenset(_ALWAYS_DEFINED)
    starred = {
        node.module for node in _imports(script) if isinstance(node, ast.ImportFrom) and node.names[0].name == "*"
    }
    if starred - {"typing"}:
        return names & {"torch"}  # any other may come from the star
    return names - set(typing.__all__) if starred else names


def names_read(node: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load)}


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


def binds(script: str, name: str) -> bool:
    """Whether the script gives this name to anything, in any scope."""
    for node in nodes(script):
        match node:
            case ast.Name(id=bound, ctx=ast.Store()) | ast.arg(arg=bound) if bound == name:
                return True
            case ast.FunctionDef() | ast.ClassDef() if node.name == name:
                return True
    return name in _aliases(script)


def first_line(statement: ast.stmt) -> int:
    decorators = getattr(statement, "decorator_list", [])
    return min([statement.lineno, *(decorator.lineno for decorator in decorators)])


@lru_cache(maxsize=128)
def _lines(script: str) -> tuple[str, ...]:
    return tuple(script.split("\n"))


def shares_line(script: str, statement: ast.stmt) -> bool:
    """Whether other code stands on its first or last line, as in ``a; b`` and ``if x: y``."""
    if isinstance(statement, _COMPOUND):
        return False
    lines = _lines(script)
    # The tree counts columns in bytes.
    before = lines[statement.lineno - 1].encode()[: statement.col_offset]
    behind = lines[(statement.end_lineno or statement.lineno) - 1].encode()[statement.end_col_offset :]
    continues = statement.lineno > 1 and lines[statement.lineno - 2].endswith("\\")
    return continues or bool(before.strip() or behind.partition(b"#")[0].strip(b"; \t\r"))


def _statements(script: str) -> list[ast.stmt]:
    """At any depth, in the order of the text."""
    found = [node for node in nodes(script) if isinstance(node, ast.stmt)]
    return sorted(found, key=_position)


def _position(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


@lru_cache(maxsize=16)
def _unfolded(script: str, only: frozenset[tuple[int, int]] | None) -> tuple[str, dict[tuple[int, int], ast.stmt]]:
    """The script with the statements at these positions, or all, on lines of their own, and what each one became."""
    from pipeline.scripts.unfolding import unfold

    statements = _statements(script)
    small = [statement for statement in statements if not isinstance(statement, _COMPOUND)]
    wanted = {index for index, statement in enumerate(small) if only is None or _position(statement) in only}
    text = unfold(script, wanted) or script
    return text, dict(zip(map(_position, statements), _statements(text), strict=True))


def _on_own_line(script: str, statement: ast.stmt) -> tuple[str, ast.stmt]:
    if not shares_line(script, statement):
        return script, statement
    text, moved = _unfolded(script, None)
    return text, moved[_position(statement)]


def text_of(script: str, statement: ast.stmt) -> str:
    """The statement's whole lines with their indentation. If it shares a line, those that an edit will give it."""
    script, statement = _on_own_line(script, statement)
    return "\n".join(_lines(script)[first_line(statement) - 1 : statement.end_lineno])


def indent_of(script: str, statement: ast.stmt) -> str:
    script, statement = _on_own_line(script, statement)
    line = _lines(script)[statement.lineno - 1]
    return line[: len(line) - len(line.lstrip())]


def code_of(script: str, node: ast.expr | ast.stmt) -> str:
    """Its exact text. `ast.get_source_segment` splits the whole script on each call."""
    lines = [line.encode() for line in _lines(script)[node.lineno - 1 : node.end_lineno]]
    lines[-1] = lines[-1][: node.end_col_offset]
    return b"\n".join(lines)[node.col_offset :].decode()


def replace_statements(script: str, edits: Iterable[tuple[ast.stmt, str]]) -> str:
    """Puts new lines, already indented, in place of statements that do not overlap. An empty text removes one."""
    texts = dict(edits)
    if shared := frozenset(_position(statement) for statement in texts if shares_line(script, statement)):
        script, moved = _unfolded(script, shared)
        texts = {moved[_position(statement)]: text for statement, text in texts.items()}
        texts = {statement: text for statement, text in texts.items() if not shares_line(script, statement)}
    for block in _emptied_blocks(script, {_position(statement) for statement, text in texts.items() if not text}):
        texts[block[0]] = f"{indent_of(script, block[0])}pass"
    lines = list(_lines(script))
    spans = {(first_line(statement), statement.end_lineno): text for statement, text in texts.items()}
    for (start, end), text in sorted(spans.items(), reverse=True):
        lines[start - 1 : end] = text.split("\n") if text else []
    return "\n".join(lines)


def remove_statements(script: str, statements: Iterable[ast.stmt]) -> str:
    """Also closes the gaps that they leave."""
    statements = list(statements)
    if not statements:
        return script
    gap = "\0"  # no script has one
    marked = replace_statements(script, [(statement, gap) for statement in statements])
    return re.sub(f"{gap}\n*", "", marked).strip("\n") + "\n"


def _emptied_blocks(script: str, removed: set[tuple[int, int]]) -> Iterator[list[ast.stmt]]:
    for node in nodes(script)[1:] if removed else ():
        for field in ("body", "orelse", "finalbody"):
            block = getattr(node, field, None)
            if isinstance(block, list) and block and removed.issuperset(map(_position, block)):
                yield block


def replace_expressions(script: str, edits: Iterable[tuple[ast.expr, str]]) -> str:
    """An edit inside another one is left out."""
    outermost: list[tuple[ast.expr, str]] = []
    for node, text in sorted(edits, key=lambda edit: (_position(edit[0]), [-part for part in _end(edit[0])])):
        if not outermost or _position(node) >= _end(outermost[-1][0]):
            outermost.append((node, text))
    lines = [line.encode() for line in _lines(script)]  # the tree counts columns in bytes
    for node, text in reversed(outermost):
        last, column = _end(node)
        lines[node.lineno - 1 : last] = [
            lines[node.lineno - 1][: node.col_offset] + text.encode() + lines[last - 1][column:]
        ]
    return b"\n".join(lines).decode()


def _end(node: ast.expr) -> tuple[int, int]:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def after(script: str, statement: ast.stmt, code: str) -> tuple[ast.stmt, str]:
    """An edit that adds ``code`` after ``statement``, at its depth."""
    return statement, f"{text_of(script, statement)}\n{textwrap.indent(code, indent_of(script, statement))}"


def prepend(script: str, code: str) -> str:
    """Puts ``code`` first, or as near to that as ``from __future__`` allows."""
    futures = [node for node in tree(script).body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    return replace_statements(script, [after(script, futures[-1], code)]) if futures else f"{code}\n{script}"


def last_opening_import(script: str) -> ast.stmt | None:
    """The last of the imports that the script opens with, after any docstring."""
    last = None
    for statement in tree(script).body:
        is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if isinstance(statement, Import):
            last = statement
        elif last or not is_docstring:
            break
    return last


def after_imports(script: str, code: str) -> str:
    """Puts ``code`` after the imports that the script opens with."""
    last = last_opening_import(script)
    return replace_statements(script, [after(script, last, code)]) if last else prepend(script, code)


def add_to_opening(script: str, code: str) -> str:
    """For code that needs none of the script's imports. It spares reading the cost of splitting ``import a; b``."""
    last = last_opening_import(script)
    return prepend(script, code) if last and shares_line(script, last) else after_imports(script, code)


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
    return {node.name for node in tree(script).body if isinstance(node, Definition)} & _ALWAYS_DEFINED


def simple_statements(script: str) -> list[ast.stmt]:
    """The expressions, assignments, assertions and deletions, at any depth."""
    kinds = (ast.Expr, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Assert, ast.Delete)
    return [node for node in nodes(script) if isinstance(node, kinds)]
