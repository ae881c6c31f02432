"""The code that a value in a script rests on. It goes by names alone, and so errs toward too much."""

import ast
from collections.abc import Iterable

from pipeline.scripts import source

# These only make or convert data, and compute nothing that a bug could be in.
PLAIN = frozenset({
    "tensor", "as_tensor", "array", "asarray", "ones", "zeros", "full", "empty", "arange", "rand", "randn", "randint",
    "ones_like", "zeros_like", "full_like", "from_numpy", "numpy", "item", "tolist", "clone", "detach", "size",
    "manual_seed", "print", "range", "len", "list", "tuple", "int", "float", "str", "repr", "super", "init",
})  # fmt: skip


def statements_at(script: str, lines: Iterable[int]) -> list[ast.stmt]:
    """The innermost statement around each line."""
    statements = [node for node in source.nodes(script) if isinstance(node, ast.stmt)]
    found = []
    for line in lines:
        around = [node for node in statements if source.first_line(node) <= line <= (node.end_lineno or node.lineno)]
        found += around[-1:]
    return found


def _affects(statement: ast.AST, names: set[str]) -> bool:
    match statement:
        case ast.FunctionDef() | ast.ClassDef():
            return statement.name in names
        case ast.Assign(targets=targets):
            return any(names & {*source.names_read(target), *source.names_bound(statement)} for target in targets)
        case ast.AugAssign() | ast.AnnAssign():
            return bool(names & source.names_bound(statement))
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner, attr=method))):
            return bool(names & source.names_read(owner)) or (method == "backward" and "grad" in names)
    return False


def behind(script: str, starts: Iterable[ast.AST]) -> set[ast.AST]:
    """The nodes of ``starts``, and of all that defines or changes what they read."""
    imported = {
        name for node in source.nodes(script) if isinstance(node, source.Import) for name in source.names_bound(node)
    }
    found = {node for start in starts for node in ast.walk(start)}
    while True:
        names = {node.id for node in found if isinstance(node, ast.Name)} - imported
        names |= {"grad" for node in found if isinstance(node, ast.Attribute) and node.attr == "grad"}
        more = [node for node in source.nodes(script) if node not in found and _affects(node, names)]
        more += [node.iter for node in source.nodes(script) if isinstance(node, ast.For) and node.iter not in found
                 and names & {name.id for name in ast.walk(node.target) if isinstance(name, ast.Name)}]  # fmt: skip
        if not more:
            return found
        found |= {node for statement in more for node in ast.walk(statement)}


def names_used(script: str, nodes: Iterable[ast.AST]) -> set[str]:
    """The attributes, keywords, strings and outside names in ``nodes``: all but what the script itself has named."""
    found = set()
    for node in nodes:
        match node:
            case ast.Attribute(attr=name) | ast.keyword(arg=str(name)) | ast.Constant(value=str(name)):
                found.add(name)
            case ast.Name(id=name) if not source.binds(script, name) or source.qualified(script, node) != name:
                found.add(source.qualified(script, node).rpartition(".")[2])
    return found


def computes(script: str, nodes: Iterable[ast.AST]) -> bool:
    """Whether any of ``nodes`` does more than make data."""
    for node in nodes:
        if isinstance(node, ast.BinOp | ast.Subscript | ast.AugAssign):
            return True
        if (
            isinstance(node, ast.Call)
            and source.qualified(script, node.func).rpartition(".")[2].strip("_").lower() not in PLAIN
        ):
            return True
    return False
