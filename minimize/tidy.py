"""The normal form in which candidates are compared and run, and the layout in which the result is shown."""

import ast
import io
import subprocess
import sys
import tokenize
from collections.abc import Container

from minimize import parsing
from minimize.liveness import blocks, unused
from minimize.values import FACTORIES

_WIDTH = "100"
_LONGEST_FOLDED = 60


def parse(text: str) -> ast.Module | None:
    """None if it is not Python. Type comments are kept, since TorchScript reads them."""
    for type_comments in (True, False):
        try:
            tree = parsing.parse(text, type_comments)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        tree.type_ignores = []
        return tree
    return None


def _constant(node: ast.expr) -> bool | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, bool) else None


class _Leftovers(ast.NodeTransformer):
    """Clears up what edits leave behind, and nobody would write."""

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        taken = _constant(node.test)
        return node if taken is None else node.body if taken else node.orelse or [ast.Pass()]

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        taken = _constant(node.test)
        return node if taken is None else node.body if taken else node.orelse

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        target, value = node.targets[0], node.value
        same = isinstance(target, ast.Name) and isinstance(value, ast.Name) and target.id == value.id
        return ast.Pass() if same and len(node.targets) == 1 else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.args = [expr for argument in node.args for expr in _spread(argument)]
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        # In a class, `x = x` copies a global.
        copies = [statement for statement in node.body if isinstance(statement, ast.Assign)]
        node.body = [
            new
            for statement in node.body
            for new in _listed(statement if statement in copies else self.visit(statement))
        ]
        return node


def _listed(result: ast.stmt | list[ast.stmt]) -> list[ast.stmt]:
    return result if isinstance(result, list) else [result]


def _spread(argument: ast.expr) -> list[ast.expr]:
    if isinstance(argument, ast.Starred) and isinstance(argument.value, ast.List | ast.Tuple):
        return argument.value.elts
    return [argument]


def _remove(node: ast.AST, doomed: Container[ast.AST]) -> None:
    """Also removes each `pass` that is not needed, and each repeat of an import."""
    for body in blocks(node):
        imports, kept = set(), []
        for statement in body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                statement.names = [name for name in statement.names if name not in doomed]
                if not statement.names or ast.dump(statement) in imports:
                    continue
                imports.add(ast.dump(statement))
            if statement not in doomed and not isinstance(statement, ast.Pass):
                _remove(statement, doomed)
                kept.append(statement)
        optional = isinstance(node, ast.Module) or body is getattr(node, "orelse", None)
        body[:] = kept or ([] if optional else [ast.Pass()])


def _is_inert(node: ast.AST) -> bool:
    """Whether it is too plain for a bug to lie in it."""
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        return True
    called = [ast.unparse(inner.func) for inner in ast.walk(node) if isinstance(inner, ast.Call)]
    return all(name.removeprefix("torch.") in FACTORIES or name.startswith(("nn.", "torch.nn.")) for name in called)


def unused_keys(text: str) -> frozenset[str]:
    tree = parse(text)
    return frozenset(key for _, key in unused(tree)) if tree else frozenset()


def normalize(text: str, spared: frozenset[str] | None = None, sweep: bool = False) -> str | None:
    """The normal form, or None if ``text`` is not Python.

    Given ``spared``, the `unused_keys` from before an edit, it also removes what the edit has left unused: all of
    it with ``sweep``, and otherwise only what is inert. What was unused before may be there for its effect.
    """
    tree = parse(text)
    if tree is None:
        return None
    try:
        _remove(_Leftovers().visit(tree), ())
        while spared is not None:
            doomed = {node for node, key in unused(tree) if key not in spared and (sweep or _is_inert(node))}
            if not doomed:
                break
            _remove(tree, doomed)
        return ast.unparse(tree).strip() + "\n"
    except (ValueError, RecursionError):  # an f-string that cannot be written again, or too deep a nesting
        return None


def _unfolded(token: tokenize.TokenInfo) -> str | None:
    """A long string of several lines, written as those lines."""
    is_plain = token.type == tokenize.STRING and token.string[0] in "'\"" and token.start[0] == token.end[0]
    value: str = ast.literal_eval(token.string) if is_plain and len(token.string) > _LONGEST_FOLDED else ""
    if "\n" not in value.strip() or not value.replace("\n", "").isprintable():
        return None
    return '"""\\\n' + value.replace("\\", "\\\\").replace('"', '\\"') + '"""'


def _ruff(text: str, *arguments: str) -> str:
    command = [sys.executable, "-m", "ruff", *arguments, "--isolated", "--no-cache", "--line-length", _WIDTH, "-"]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    return done.stdout if done.returncode == 0 else text


def formatted(text: str, *, sort_imports: bool = True) -> str:
    """Laid out by ruff, as most Python is. With its imports sorted, a script must be run again."""
    lines = text.split("\n")
    for token in reversed(list(tokenize.generate_tokens(io.StringIO(text).readline))):
        if unfolded := _unfolded(token):
            row, line = token.start[0] - 1, lines[token.start[0] - 1]
            lines[row] = line[: token.start[1]] + unfolded + line[token.end[1] :]
    # Needless parentheses, and the order of imports.
    rules = "UP034,I001" if sort_imports and "import *" not in text else "UP034"
    return _ruff(_ruff("\n".join(lines), "check", "--fix-only", "--select", rules, "--config", "src=[]"), "format")
