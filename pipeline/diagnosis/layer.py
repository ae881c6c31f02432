"""Which layer of torch has the bug: the first backend at which it shows, or the tool without which it does not."""

import ast
from dataclasses import dataclass

from pipeline.diagnosis.experiments import Experiments
from pipeline.diagnosis.variations import BACKENDS
from pipeline.scripts import demands, source
from store.diagnoses import TorchLayer, Variation
from store.symptoms import SymptomKind

_OF_BACKENDS = dict(zip(BACKENDS, (TorchLayer.DYNAMO, TorchLayer.AOT_AUTOGRAD, TorchLayer.DECOMPOSITION), strict=True))
_ONLY_DYNAMO_HAS = (SymptomKind.GRAPH_BREAK, SymptomKind.RECOMPILE)


@dataclass(frozen=True)
class _Tool:
    """A layer that a script can use without torch.compile."""

    layer: TorchLayer
    modules: tuple[str, ...]
    switch: Variation | None = None  # that turns it off

    def is_among(self, names: set[str]) -> bool:
        return any(f"{name}.".startswith(f"{module}.") for name in names for module in self.modules)


# PyTorch files these with AOTAutograd, which is built on them.
_OF_THE_DISPATCHER = (
    "torch._functorch.aot_autograd", "functorch.compile", "torch._subclasses", "torch.fx.experimental.proxy_tensor",
    "torch._higher_order_ops", "torch.cond", "torch.while_loop", "torch.library.opcheck",
)  # fmt: skip
# A tool comes before those that it is built on.
_TOOLS = (
    _Tool(TorchLayer.EXPORT, ("torch.export", "torch._export"), Variation.NO_EXPORT),
    _Tool(TorchLayer.TORCHSCRIPT, ("torch.jit",), Variation.NO_TORCHSCRIPT),
    _Tool(TorchLayer.INDUCTOR, ("torch._inductor",)),
    _Tool(TorchLayer.DYNAMO, ("torch._dynamo",)),
    _Tool(TorchLayer.AOT_AUTOGRAD, _OF_THE_DISPATCHER),
    _Tool(TorchLayer.FX, ("torch.fx",)),
)
_ONLY_SET_UP = (".config.", ".reset")  # a script that calls these need not use the tool


def calls_compile(script: str) -> bool:
    """Also as a decorator, or as a method of a module."""
    names = {
        source.qualified(script, node) for node in source.nodes(script) if isinstance(node, ast.Attribute | ast.Name)
    }
    return any(name.endswith((".compile", "_dynamo.optimize")) and name != "re.compile" for name in names)


def find_layer(experiments: Experiments) -> TorchLayer | None:
    """None if the bug needs a backend of the script's own."""
    script, kind = experiments.proven.script, experiments.proven.symptom.kind
    if kind in _ONLY_DYNAMO_HAS:
        return TorchLayer.DYNAMO
    if not calls_compile(script):
        return _without_compile(experiments)
    if experiments.shows(Variation.NO_COMPILE):
        return _without_compile(experiments)
    for backend, layer in _OF_BACKENDS.items():
        if experiments.shows(backend):
            return layer
    return TorchLayer.INDUCTOR if demands.uses_inductor(script) else None


def _without_compile(experiments: Experiments) -> TorchLayer:
    """Of the tools that the script uses and cannot do without, one whose code raised the error comes first."""
    script = experiments.proven.script
    decorators = (name for node in source.nodes(script) for name in getattr(node, "decorator_list", ()))
    called = (*(call.func for _, call in source.calls(script)), *decorators)
    names = {source.qualified(script, function) for function in called}
    names = {name for name in names if not any(part in name for part in _ONLY_SET_UP)}
    used = [tool for tool in _TOOLS if tool.is_among(names)]
    needed = [tool for tool in used if not (tool.switch and experiments.shows(tool.switch))]
    files = (frame.file for error in experiments.proven.symptom.seen for frame in error.frames)
    modules = {file.removesuffix(".py").replace("/", ".") for file in files}
    raising = [tool for tool in needed if tool.is_among(modules)]
    return next((tool.layer for tool in raising or needed), TorchLayer.EAGER)
