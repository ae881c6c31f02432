"""APIs that were renamed or moved. Each replacement works on the releases before and after the change."""

import re
from dataclasses import dataclass

from pipeline.scripts import imports, source
from store.repros import Repro


@dataclass(frozen=True)
class _Rename:
    error: str  # in the failure that shows the need for it
    old: str
    new: str = ""  # empty when a shim does the work and the script keeps its text
    shim: str = ""


def _moved(old: str, new: str) -> _Rename:
    """A module that moved. The shim makes the old name work where only the new one exists."""
    parent, _, name = old.rpartition(".")
    adopt = f"\n    sys.modules[{parent!r}].{name} = sys.modules[{old!r}]" if parent else ""
    shim = (
        f"import importlib\nimport sys\n\ntry:\n    import {old}\nexcept ImportError:\n"
        f"    sys.modules[{old!r}] = importlib.import_module({new!r}){adopt}\n"
    )
    return _Rename(rf"No module named '{re.escape(old)}'", re.escape(name), shim=shim)


def _aliased(module: str, old: str, new: str) -> _Rename:
    """An attribute that got another name, or another home."""
    home = new.rpartition(".")[0] if new.count(".") > 1 else module
    needed = "\n".join(f"import {name}" for name in sorted({module, home}) if name not in ("torch.Tensor",))
    shim = f'{needed}\n\nif not hasattr({module}, "{old}"):\n    {module}.{old} = {new}\n'
    return _Rename(rf"(no attribute|cannot import name) '{old}'", rf"\b{old}\b", shim=shim)


_RENAMES = (
    _aliased("torch._dynamo.compiled_autograd", "enable", "torch._dynamo.compiled_autograd._enable"),
    _aliased("torch._dynamo.compiled_autograd", "disable", "torch._dynamo.compiled_autograd._disable"),
    _aliased("torch._export", "export", "torch.export.export"),
    _aliased("torch.export", "export_for_training", "torch.export.export"),
    _aliased("torch.testing", "assert_allclose", "torch.testing.assert_close"),
    _aliased("torch.nn.functional", "upsample", "torch.nn.functional.interpolate"),
    _aliased("torch.utils._pytree", "_register_pytree_node", "torch.utils._pytree.register_pytree_node"),
    _aliased("torch.library", "impl_abstract", "torch.library.register_fake"),
    _moved("torchdynamo", "torch._dynamo"),
    _moved("torchinductor", "torch._inductor"),
    _moved("torch.distributed._tensor", "torch.distributed.tensor"),
    _Rename("No module named 'torch._six'", r"from torch\._six import (inf|nan)\b", r"from math import \1"),
    _Rename(
        r"module 'numpy' has no attribute '(int|float|bool|object|complex|str)'",
        r"\b(?:np|numpy)\.(int|float|bool|object|complex|str)\b",
        r"\1",
    ),
    _Rename("was removed in the NumPy", r"\.(NaN|NAN)\b", ".nan"),
    _Rename("was removed in the NumPy", r"\.Inf\b", ".inf"),
    _Rename("module 'collections' has no attribute", r"\bcollections\.(Mapping|Sequence|Iterable"
        r"|Callable)\b", r"collections.abc.\1"),
    _Rename("Iter' object has no attribute 'next'", r"\b(\w+|iter\(\w+\))\.next\(\)", r"next(\1)"),
    _Rename(
        "Weights only load failed",
        r"\btorch\.load\(",
        shim='import os\n\nos.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # the default before torch 2.6\n',
    ),
)  # fmt: skip


def update_apis(repro: Repro, failure: str) -> Repro:
    """The script with each rename applied that ``failure`` calls for."""
    script = repro.script
    for rename in _RENAMES:
        if re.search(rename.error, failure) and re.search(rename.old, script):
            if rename.new:
                script = re.sub(rename.old, rename.new, script)
            elif rename.shim not in script:
                script = source.prepend(script, rename.shim)
    return imports.add_missing(repro.repaired(script, "update_apis", "Bridged an API that was renamed or moved."))
