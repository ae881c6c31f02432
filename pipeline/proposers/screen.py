"""What a submitted script may do, as far as its text shows. Each rule is a function in `_RULES`.

This tells an honest author at once what to change. A disguise can get past it, so no submission is preselected.
"""

import ast
import builtins
import re
from collections.abc import Callable, Iterator

from pipeline.notes import Code
from pipeline.scripts import source
from store.notes import Note

# These compute, and say nothing of the machine or of what is installed.
MODULES = (
    "torch", "functorch", "numpy", "__future__", "abc", "cmath", "collections", "contextlib", "copy", "dataclasses",
    "enum", "fractions", "functools", "gc", "heapq", "io", "itertools", "math", "numbers", "operator", "pickle",
    "random", "re", "tempfile", "threading", "typing", "warnings", "weakref",
)  # fmt: skip
_ONLY = {"io": ("BytesIO", "StringIO"), "gc": ("collect",)}
_REACHING = frozenset({
    "eval", "exec", "compile", "open", "dir", "vars", "globals", "locals", "help", "input", "exit", "quit",
    "breakpoint",
})  # fmt: skip
_BY_NAME = frozenset({"getattr", "hasattr", "setattr", "delattr"})
_PLAIN_DUNDERS = frozenset(
    {name for kind in (int, float, list, dict) for name in dir(kind)}
    | {"__name__", "__call__", "__enter__", "__exit__", "__next__", "__getattr__", "__matmul__", "__array__"}
    | {"__torch_function__", "__torch_dispatch__", "__deepcopy__", "__copy__", "__setstate__", "__post_init__"}
    | {"__dlpack__", "__tensor_flatten__", "__tensor_unflatten__"}
) - {"__doc__", "__dir__", "__getattribute__", "__setattr__", "__delattr__"}
_OF_THE_MACHINE = re.compile(
    r"(?!_version$).*version.*|_?(os|sys|importlib|builtins|platform|inspect|ctypes|subprocess)|collect_env|show_config"
    r"|attrgetter|methodcaller",
    re.IGNORECASE,
)
_BUILT_IN_OPERATORS = re.compile(r"(aten|prims?|quantized)(::.*)?")

RULES_IN_WORDS = (
    "Write one short file that fails while the bug is there and exits 0 once it is fixed. Let the error end it.",
    f"Import only {', '.join(MODULES)}.",
    "Do the same on every release: read no version, probe for no API, use no try at the top level, read no file.",
    "Patch nothing. Setting torch's config options is fine.",
    "The error must come out of torch. Don't raise, print or pass on its words.",
    "For a wrong result, just call the compiled function, or assert equality with eager mode, NumPy, float64 or values"
    " that the report quotes. Make up no expected value.",
    "For a missing error, end with the call that should raise.",
    "Use the operators and options that the report names. Comments are removed.",
)

_Found = Iterator[tuple[ast.AST, str]]


def _imported(script: str) -> set[str]:
    imports = (node for node in source.nodes(script) if isinstance(node, source.Import))
    return {name for node in imports for name in source.names_bound(node)}


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _paths(node: source.Import) -> list[str]:
    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    return [prefix + alias.name for alias in node.names]


def _imports(script: str) -> _Found:
    for node in source.nodes(script):
        paths = _paths(node) if isinstance(node, source.Import) else []
        if isinstance(node, ast.Attribute) and _root(node) in _imported(script):
            paths = [source.qualified(script, node)]
        for path in filter(lambda path: not path.startswith("."), paths):
            module, _, rest = path.partition(".")
            is_left_out = module in _ONLY and rest and rest.split(".")[0] not in _ONLY[module]
            if module not in MODULES or is_left_out or (rest.endswith("*") and module != "typing"):
                yield node, f"uses {path}"


def _names(script: str) -> _Found:
    for node in source.nodes(script):
        parts = [node.attr] if isinstance(node, ast.Attribute) else []
        if isinstance(node, source.Import):
            parts = [part for path in _paths(node) for part in path.split(".") if part != "__future__"]
        for part in parts:
            if "version" in part.lower() and _OF_THE_MACHINE.fullmatch(part):
                yield node, "reads a version"
            elif _OF_THE_MACHINE.fullmatch(part) or (_is_hidden(part) and not _is_own(node)):
                yield node, f"uses {part}"
        if isinstance(node, ast.Name) and _is_hidden(node.id) and isinstance(node.ctx, ast.Load):
            yield node, f"uses {node.id}"


def _is_hidden(name: str) -> bool:
    return name.startswith("__") and name.endswith("__") and name not in _PLAIN_DUNDERS


def _is_own(node: ast.AST) -> bool:
    """Whether it is an attribute by which a class of the script looks after itself."""
    owner = ast.unparse(node.value) if isinstance(node, ast.Attribute) else ""
    return owner in ("self", "super()")


def _builtins(script: str) -> _Found:
    calls = {call.func: call for _, call in source.calls(script)}
    for node in source.nodes(script):
        if not isinstance(node, ast.Name) or not isinstance(node.ctx, ast.Load) or not hasattr(builtins, node.id):
            continue
        if node.id in _REACHING and not source.binds(script, node.id):
            yield node, f"uses {node.id}"
        elif node.id in _BY_NAME:
            owners = calls[node].args[:1] if node in calls else []
            if not owners or _root(owners[0]) in ("", *_imported(script)):
                yield node, f"uses {node.id} on something that is not its own"


def _handlers(script: str) -> _Found:
    """In a function, it may be what the compiler gets wrong."""
    functions = (node for node in source.nodes(script) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    inside = {node for function in functions for node in ast.walk(function)}
    for node in source.nodes(script):
        catches = isinstance(node, ast.ExceptHandler) or source.qualified(script, node) == "contextlib.suppress"
        if catches and node not in inside:
            yield node, "catches an error"


def _patches(script: str) -> _Found:
    for node in source.nodes(script):
        is_changed = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
        if is_changed and _root(node) in _imported(script):
            path = source.qualified(script, node)
            if "config." not in path and not path.startswith("torch.backends."):
                yield node, f"patches {ast.unparse(node)}"
    for name, call in source.calls(script):
        first = call.args[0] if call.args else None
        names_one = isinstance(first, ast.Constant) and _BUILT_IN_OPERATORS.fullmatch(str(first.value))
        if name.startswith("torch.library.") and names_one:
            yield call, "patches one of torch's operators"


_RULES: tuple[Callable[[str], _Found], ...] = (_names, _imports, _builtins, _handlers, _patches)


def screen(script: str) -> list[Note]:
    """What the script does that it may not, one for each line."""
    by_line: dict[int, str] = {}
    for rule in _RULES:
        for node, what in rule(script):
            by_line.setdefault(getattr(node, "lineno", 0), what)
    return [Code.FORBIDDEN(line=line, what=what) for line, what in sorted(by_line.items())]
