"""Any script, with each of torch's compilers switched off."""

import ast

from pipeline.scripts import source
from pipeline.scripts.demands import compiles
from pipeline.text.cues import Cue

_DYNAMO = """\
import torch._dynamo

torch.compile = lambda model=None, **options: model if model is not None else lambda model: model
torch.nn.Module.compile = lambda *given, **options: None
torch._dynamo.optimize = torch._dynamo.optimize_assert = lambda *backend, **options: lambda model: model
"""
NO_TORCHSCRIPT = """\
import torch

torch.jit.script = torch.jit.freeze = torch.jit.optimize_for_inference = lambda model, *given, **options: model
torch.jit.trace = lambda model, example_inputs, *given, **options: (
    model(*example_inputs) if isinstance(example_inputs, (tuple, list)) else model(example_inputs), model
)[1]
"""
NO_EXPORT = """\
import types
import torch.export

torch.export.export = lambda mod, args=(), kwargs=None, **options: (
    mod(*args, **(kwargs or {})), types.SimpleNamespace(module=lambda: mod, graph=None, graph_module=mod)
)[1]
"""
_INTROSPECTS = Cue(
    "the script prints or returns something else when nothing is compiled, bug or no bug",
    r"CompileCounter|\bexplain\(|counters|_debug_|is_compiling|is_scripting|is_tracing|\btime\b|timeit|profil|memory"
    r"|\.graph\b|\.code\b|graph_for|backend *= *(?!backend\b)[^\s\"']|\.export\b|\.save\b|_orig_mod|onnx|def backend",
    ("print(scripted.graph)", "torch.compile(f, backend=counter)"),
    ('torch.compile(f, backend="eager")',),
    verbatim=True,
)


def switches(script: str) -> str:
    """The code that switches off the compilers which ``script`` uses. Empty if it uses none."""
    scripts = any(use in script for use in ("jit.script", "jit.trace", "from torch.jit import"))
    uses = {_DYNAMO: compiles(script), NO_TORCHSCRIPT: scripts, NO_EXPORT: "torch.export" in script}
    return "".join(code for code, used in uses.items() if used)


def uncompiled(script: str) -> str:
    code = switches(script)
    return source.prepend(script, code) if code else script


def eager_twin(script: str) -> str | None:
    """`uncompiled`, if the script calls torch.compile and would mean the same without."""
    named = (node for node in source.nodes(script) if isinstance(node, ast.Attribute | ast.Name))
    uses_compile = any(source.qualified(script, node) in ("torch.compile", "torch._dynamo.optimize") for node in named)
    return uncompiled(script) if uses_compile and not _INTROSPECTS.search(script) else None
