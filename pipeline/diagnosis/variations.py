"""Changes how a script runs without changing any of its line numbers, to which its symptom refers."""

from pipeline.scripts import source, uncompiled
from store.diagnoses import Variation

BACKENDS = (Variation.EAGER, Variation.AOT_EAGER, Variation.DECOMPOSED)  # below Inductor, from the simplest up

# `change` gets the options of each torch.compile of the script's, and returns others, or None for eager mode.
# torch's own calls, as in torch.cond, are left alone.
_WRAP_COMPILE = """\
import sys
import torch._dynamo

def uncompiled(model):
    return model

def compile(model=None, real=torch.compile, **options):
    caller = sys._getframe(1).f_globals.get("__name__", "")
    is_torchs = caller.partition(".")[0] == "torch" and caller != "torch.nn.modules.module"
    options = options if is_torchs else change(options)
    if options is None:
        return uncompiled if model is None else uncompiled(model)
    return real(model, **options)

def optimize(backend="inductor", real=torch._dynamo.optimize, **options):
    if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] == "torch":
        return real(backend, **options)
    options = change({**options, "backend": backend})
    return uncompiled if options is None else real(**options)

torch.compile, torch._dynamo.optimize = compile, optimize
"""
_LOWER_BACKEND = """\
def change(options):
    if options.get("backend") in {simpler!r}:
        return options
    return {{**{{name: options[name] for name in options.keys() - {{"mode", "options"}}}}, "backend": {backend!r}}}
"""
_STATIC_SHAPES = """\
torch._dynamo.mark_dynamic = torch._dynamo.maybe_mark_dynamic = lambda *given, **options: None

def change(options):
    return {**options, "dynamic": False}
"""
_NO_COMPILE = _WRAP_COMPILE + "change = lambda options: None\n"
_OTHER_RANDOM_NUMBERS = """\
def uncompiled(model):
    def drawing_others(*given, **named):
        manual_seed, torch.manual_seed = torch.manual_seed, lambda seed: manual_seed(seed + 1)
        try:
            torch.rand(1)
            return model(*given, **named)
        finally:
            torch.manual_seed = manual_seed
    return drawing_others
"""


def _with_backend(backend: Variation) -> str:
    """A control that the script compiles with a simpler backend keeps it."""
    simpler = [name.value for name in BACKENDS[: BACKENDS.index(backend)]]
    return _WRAP_COMPILE + _LOWER_BACKEND.format(simpler=simpler, backend=backend.value)


_CODE = {
    Variation.NO_COMPILE: _NO_COMPILE,
    Variation.OTHER_RANDOM_NUMBERS: _NO_COMPILE + _OTHER_RANDOM_NUMBERS,
    Variation.NO_EXPORT: uncompiled.NO_EXPORT,
    Variation.NO_TORCHSCRIPT: uncompiled.NO_TORCHSCRIPT,
    **{backend: _with_backend(backend) for backend in BACKENDS},
    Variation.STATIC_SHAPES: _WRAP_COMPILE + _STATIC_SHAPES,
    Variation.EAGER_RANDOM_NUMBERS: "from torch._inductor import config\nconfig.fallback_random = True\n",
    Variation.EAGER_ROUNDING: "from torch._inductor import config\nconfig.emulate_precision_casts = True\n",
    Variation.ON_GPU: "import torch\ntorch.set_default_device('cuda')\n",
}


def varied(script: str, variation: Variation) -> str:
    """The change is made on the line of the first import of torch, after any variables that the script sets for it."""
    imports = [node for node in source.nodes(script) if isinstance(node, source.Import)]
    of_torch = [node for node in imports if "torch" in source.imported_modules(source.code_of(script, node))]
    if not of_torch:
        return script
    first = min(of_torch, key=lambda node: (node.lineno, node.col_offset))
    lines = script.encode().split(b"\n")
    line, change = lines[first.lineno - 1], f"exec({_CODE[variation]!r}, {{}}); ".encode()
    lines[first.lineno - 1] = line[: first.col_offset] + change + line[first.col_offset :]
    return b"\n".join(lines).decode()
