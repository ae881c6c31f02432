"""Rewrites a submitted script so that each statement and each value passes through inside/auditor.py."""

import ast
from functools import cache
from pathlib import Path

from pipeline.proposers.screen import MODULES
from pipeline.sandbox.inside.instrument import driving_scopes
from pipeline.scripts import source

_AUDITOR = "__auditor__"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_VALUES = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.JoinedStr)
_DISPLAYS = (ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.DictComp)  # what is in these is no operand
_UNTOUCHED = ("annotation", "returns", "pattern", "format_spec")  # where Python takes no call, or never makes it


@cache
def _opening() -> str:
    """In a module of its own, so that none of its names meets one of the script's."""
    text = (Path(__file__).parent / "inside" / "auditor.py").read_text("utf-8")
    return (
        f"{_AUDITOR} = {{'__name__': 'auditor'}}\nexec({text!r}, {_AUDITOR})\n"
        f"{_AUDITOR} = {_AUDITOR}['Auditor']({[module.lstrip('_') for module in MODULES]}, __name__ == '__main__')"
    )


def _call(method: str, *arguments: ast.expr | int | str) -> ast.Call:
    given = [argument if isinstance(argument, ast.expr) else ast.Constant(argument) for argument in arguments]
    return ast.Call(ast.Attribute(ast.Name(_AUDITOR, ast.Load()), method, ast.Load()), given, [])


class _Rewriter:
    def __init__(self, tree: ast.Module, everywhere: bool) -> None:
        self._scopes = None if everywhere else driving_scopes(tree)
        imports = (node for node in ast.walk(tree) if isinstance(node, source.Import))
        self._imported = {name for node in imports for name in source.names_bound(node)}

    def rewrite(self, node: ast.AST) -> ast.AST:
        is_for_a_compiler = isinstance(node, _SCOPES) and self._scopes is not None
        if not is_for_a_compiler or (node in (self._scopes or ()) and not isinstance(node, ast.ClassDef)):
            self._rewrite_children(node)
        if isinstance(node, ast.stmt):
            stays = isinstance(node, ast.Global | ast.Nonlocal) or getattr(node, "module", "") == "__future__"
            return node if stays else ast.With([ast.withitem(_call("begin", node.lineno, node.col_offset))], [node])
        has_slice = any(isinstance(item, ast.Slice) for item in getattr(node, "elts", ()))
        if has_slice or not isinstance(node, _VALUES + _DISPLAYS):
            return node
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            if isinstance(node, ast.Attribute | ast.Subscript):
                node.value = _call("changes", node.lineno, node.value)
            return node
        is_new = node.id in self._imported if isinstance(node, ast.Name) else isinstance(node, _VALUES)
        begun = _call("begin", node.lineno, node.col_offset, *([node.attr] if isinstance(node, ast.Attribute) else []))
        return _call("end", begun, node, is_new)

    def _rewrite_children(self, node: ast.AST) -> None:
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(node, name, [self.rewrite(item) if isinstance(item, ast.AST) else item for item in value])
            elif isinstance(value, ast.AST) and name not in _UNTOUCHED:
                setattr(node, name, self.rewrite(value))


def audited(script: str, *, everywhere: bool) -> str:
    """Unless ``everywhere``, code that a compiler may be given stays as it is."""
    tree = ast.parse(script)
    _Rewriter(tree, everywhere).rewrite(tree)
    return source.prepend(ast.unparse(ast.fix_missing_locations(tree)), _opening())
