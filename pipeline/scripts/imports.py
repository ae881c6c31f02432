"""Adds the imports that a script forgot, and takes out packages that are not installed."""

import ast
import sys
import typing

from pipeline.scripts import source
from pipeline.scripts.names import likely_imports
from store.repros import Repro

_MODULES = (
    "torch functorch numpy unittest pytest math os sys time copy io re gc random functools itertools collections \
    contextlib dataclasses enum warnings tempfile typing operator weakref inspect logging pickle types threading"
)
_FROM = {
    "torch": "nn Tensor optim autograd jit fx",
    "torch.nn": "Parameter Module ModuleList ModuleDict Sequential Linear",
    "torch.autograd": "Variable Function gradcheck gradgradcheck",
    "torch.utils.data": "DataLoader Dataset IterableDataset TensorDataset",
    "torch.utils.checkpoint": "checkpoint",
    "torch.utils._python_dispatch": "TorchDispatchMode",
    "torch.overrides": "TorchFunctionMode",
    "torch.export": "Dim export",
    "torch.func": "vmap jacrev jacfwd functional_call",
    "torch.fx": "symbolic_trace",
    "torch.fx.experimental.proxy_tensor": "make_fx",
    "torch._subclasses.fake_tensor": "FakeTensorMode",
    "torch._dynamo.testing": "CompileCounter CompileCounterWithBackend same",
    "torch._dynamo.utils": "counters",
    "torch.testing": "make_tensor assert_close FileCheck",
    "torch.testing._internal.common_utils": "TestCase run_tests",
    "torch.nn.attention.flex_attention": "flex_attention create_block_mask",
    "torch.nn.parallel": "DistributedDataParallel",
    "collections": "OrderedDict defaultdict namedtuple deque",
    "contextlib": "contextmanager nullcontext",
    "copy": "deepcopy",
    "dataclasses": "dataclass",
    "enum": "Enum",
    "functools": "partial wraps lru_cache",
    "io": "BytesIO",
    "pathlib": "Path",
}
_ALIASES = {
    "np": "numpy",
    "th": "torch",
    "F": "torch.nn.functional",
    "dist": "torch.distributed",
    "mp": "torch.multiprocessing",
    "dynamo": "torch._dynamo",
    "torchdynamo": "torch._dynamo",
    "pytree": "torch.utils._pytree",
}
USUAL_IMPORTS = {
    **{name: f"from typing import {name}" for name in typing.__all__ if name[0].isupper()},
    **{name: f"import {name}" for name in _MODULES.split()},
    **{name: f"from {module} import {name}" for module, names in _FROM.items() for name in names.split()},
    **{name: f"import {module} as {name}" for name, module in _ALIASES.items()},
}
_ALWAYS_THERE = frozenset({"torch", "functorch", "torchgen", "numpy", *sys.stdlib_module_names})
_IMPORTED_BY_TORCH = {"torch.onnx": ("onnx", "onnxscript"), "utils.tensorboard": ("tensorboard",)}
_PACKAGE_NAMES = {"cv2": "opencv-python-headless", "PIL": "pillow", "sklearn": "scikit-learn", "yaml": "pyyaml"}


def unknown_names(script: str) -> frozenset[str]:
    """Undefined names that no usual import supplies."""
    return source.undefined_names(script) - USUAL_IMPORTS.keys()


def third_party(script: str) -> set[str]:
    return source.imported_modules(script) - _ALWAYS_THERE


def needed_modules(script: str) -> set[str]:
    """`third_party`, and what torch imports on the script's behalf."""
    return third_party(script) | {
        module for use, modules in _IMPORTED_BY_TORCH.items() if use in script for module in modules
    }


def used_third_party(script: str) -> set[str]:
    """Those of `third_party` that the script does more with than import."""
    used = {source.qualified(script, node).split(".")[0] for node in source.nodes(script) if isinstance(node, ast.Name)}
    return third_party(script) & used


def is_third_party(module: str) -> bool:
    return module.split(".")[0] not in _ALWAYS_THERE


def package_of(module: str) -> str:
    return _PACKAGE_NAMES.get(module, module)


def add_missing(repro: Repro) -> Repro:
    undefined = source.undefined_names(repro.script)
    found = {name: USUAL_IMPORTS[name] for name in undefined & USUAL_IMPORTS.keys()}
    uses_torch = any("torch" in text for text in (*found.values(), *source.imported_modules(repro.script)))
    found |= likely_imports(repro.script, undefined - found.keys(), uses_torch)
    if not found:
        return repro
    lines = sorted(set(found.values()), key=lambda line: (line.startswith("from"), line))
    opens_with_imports = isinstance(source.tree(repro.script).body[0], source.Import)
    script = source.add_to_opening(repro.script, "\n".join(lines) + ("" if opens_with_imports else "\n"))
    return repro.repaired(script, "add_imports", f"Imported {', '.join(sorted(found))}.")


def without_package(repro: Repro, module: str) -> tuple[Repro, bool] | None:
    """The script without ``module`` and the top-level statements that need it, and whether there were any."""
    script = repro.script
    lost: set[str] = set()
    edits: list[tuple[ast.stmt, str]] = []
    for statement in (node for node in source.nodes(script) if isinstance(node, source.Import)):
        origin = statement.module or "" if isinstance(statement, ast.ImportFrom) else None
        gone = [alias for alias in statement.names if (origin or alias.name).split(".")[0] == module]
        if gone:
            lost |= {alias.asname or alias.name.split(".")[0] for alias in gone}
            others = [alias for alias in statement.names if alias not in gone]
            indent = source.indent_of(script, statement)
            if others:
                edits.append((statement, indent + ast.unparse(ast.Import(others))))
            else:
                edits.append((statement, f"{indent}pass" if indent else ""))
    if not edits:
        return None
    unimported = source.replace_statements(script, edits)
    rest = _without_users(unimported, lost)
    if source.size(rest) == source.size(unimported):
        return repro.repaired(rest, "drop_package", f"Removed {module}, which is not installed and not used."), False
    return repro.repaired(rest, "cut_package", f"Removed {module}, which is not installed, and what uses it."), True


def without_line(repro: Repro, line: int, module: str) -> Repro:
    """For a package that torch imports on the script's behalf: the script without the statement that led there."""
    for statement in source.tree(repro.script).body:
        if statement.lineno <= line <= (statement.end_lineno or 0):
            rest = _without_users(
                source.replace_statements(repro.script, [(statement, "")]), source.names_bound(statement)
            )
            return repro.repaired(rest, "cut_package", f"Removed a statement that needs {module}, and what uses it.")
    return repro


def _without_users(script: str, names: set[str]) -> str:
    dependent = []
    for statement in source.tree(script).body:
        if source.names_read(statement) & names:
            dependent.append(statement)
            names = names | source.names_bound(statement)
    return source.replace_statements(script, [(statement, "") for statement in dependent]).lstrip("\n")
