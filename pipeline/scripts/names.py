"""Tells what a name that no block defines most likely stands for, by the way the script uses it.

Unlike the usual imports, these names could well be the author's own, so they are tried only after joining blocks.
"""

import ast
from collections import defaultdict
from collections.abc import Set

from pipeline.scripts import source

# Attributes that only that module has. No tensor and no layer has any, or an undefined `t` would be taken for torch.
_TELLTALES = {
    "torch": """nn optim jit autograd fx distributed onnx backends Tensor FloatTensor LongTensor DoubleTensor Size
        tensor as_tensor from_numpy ones zeros empty full eye rand randn randint randperm arange linspace ones_like
        zeros_like empty_like randn_like rand_like cat manual_seed no_grad float16 float32 float64 int32 int64 uint8""",
    "torch.nn": "Module Parameter Sequential ModuleList Linear Conv1d Conv2d Conv3d BatchNorm2d ReLU LSTM Embedding",
    "torch.nn.functional": """cross_entropy mse_loss nll_loss binary_cross_entropy conv1d conv2d conv3d max_pool2d
        avg_pool2d interpolate grid_sample layer_norm batch_norm leaky_relu gelu one_hot
        scaled_dot_product_attention""",
    "torch.jit": "ScriptModule script_method script",
    "torch.distributed": "init_process_group all_reduce all_gather get_world_size",
    "torch.autograd.forward_ad": "dual_level make_dual unpack_dual",
}
_NOT_OF_TORCH = frozenset({"array", "ndarray", "constant", "keras", "random", "constexpr"})
_OTHER_LIBRARIES = frozenset({"tf", "jnp", "jax", "cp", "cupy", "mx", "nd", "xp", "paddle", "flow", "tl", "K", "self"})

_MODULES = {
    "datetime json subprocess traceback timeit argparse shutil textwrap": "import {}",
    "string abc numbers multiprocessing": "import {}",
    "torchvision torchaudio transformers scipy onnx onnxruntime einops timm sympy triton": "import {}",
    "plt": "import matplotlib.pyplot as {}",
    "pd": "import pandas as {}",
    "tl": "import triton.language as {}",
    "rpc": "from torch.distributed import {}",
    "cudnn": "from torch.backends import {}",
    "init functional": "from torch.nn import {}",
    "prune parametrize": "from torch.nn.utils import {}",
    "lr_scheduler": "from torch.optim import {}",
    "distributions linalg fft": "from torch import {}",
    "inductor_config": "import torch._inductor.config as {}",
    "dynamo_config": "import torch._dynamo.config as {}",
    "mock": "from unittest import {}",
    "aten": "import torch\n{} = torch.ops.aten",
}
_CALLABLES = {
    "torch": """tensor ones zeros empty full eye rand randn randint arange linspace ones_like zeros_like randn_like cat
        stack einsum matmul allclose no_grad inference_mode autocast manual_seed FloatTensor LongTensor""",
    "torch.nn": """Conv1d Conv2d Conv3d ConvTranspose2d BatchNorm1d BatchNorm2d LayerNorm GroupNorm ReLU GELU Sigmoid
        Tanh Softmax Dropout Flatten Identity MaxPool2d AvgPool2d Embedding LSTM GRU MultiheadAttention
        TransformerEncoder TransformerEncoderLayer MSELoss CrossEntropyLoss ParameterList DataParallel""",
    "torch.nn.functional": "scaled_dot_product_attention interpolate",
    "torch.nn.utils": "weight_norm spectral_norm clip_grad_norm_",
    "torch.nn.utils.rnn": "pack_padded_sequence pad_packed_sequence pack_sequence pad_sequence PackedSequence",
    "torch.nn.attention": "sdpa_kernel SDPBackend",
    "torch.optim": "SGD Adam AdamW",
    "torch.distributions": "Normal Categorical Bernoulli Uniform MultivariateNormal",
    "torch.jit": "ScriptModule script_method",
    "torch.fx": "GraphModule Tracer Interpreter Proxy",
    "torch.func": "vjp jvp hessian grad_and_value functionalize",
    "torch.profiler": "profile record_function ProfilerActivity",
    "torch.utils._pytree": "tree_map tree_map_only tree_flatten tree_unflatten",
    "torch._dynamo.testing": "rand_strided EagerAndRecordGraphs",
    "torch._inductor.utils": "run_and_get_code fresh_inductor_cache",
    "torch._subclasses.fake_tensor": "FakeTensor",
    "torch.fx.experimental.symbolic_shapes": "ShapeEnv",
    "functorch.compile": "aot_function aot_module",
    "torch.testing._internal.jit_utils": "JitTestCase",
    "torch.testing._internal.common_utils": "parametrize instantiate_parametrized_tests freeze_rng_state",
    "torch.testing._internal.two_tensor": "TwoTensor",
    "einops": "rearrange",
    "abc": "ABC abstractmethod",
    "dataclasses": "field",
    "enum": "IntEnum auto",
    "itertools": "product chain",
    "functools": "reduce",
    "time": "perf_counter sleep",
    "io": "StringIO",
    "pprint": "pprint",
    "types": "SimpleNamespace",
    "unittest.mock": "patch",
}
_IMPORT_OF_MODULE = {name: line.format(name) for names, line in _MODULES.items() for name in names.split()}
_IMPORT_OF_CALLABLE = {
    **{name: f"from {module} import {name}" for module, names in _CALLABLES.items() for name in names.split()},
    "DDP": "from torch.nn.parallel import DistributedDataParallel as DDP",
    "display": "from builtins import print as display",
}


def _attributes(script: str, names: Set[str]) -> dict[str, set[str]]:
    """The attributes read from each of the names that is used for nothing else, as a module is."""
    attributes: dict[str, set[str]] = defaultdict(set)
    owners = set()
    for node in source.nodes(script) if names else ():
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in names:
            attributes[node.value.id].add(node.attr)
            owners.add(node.value)
    others = {node.id for node in source.nodes(script) if isinstance(node, ast.Name) and node not in owners}
    return {name: used for name, used in attributes.items() if name not in others}


def aliases(script: str, undefined: Set[str]) -> dict[str, str]:
    """The import for each undefined name that stands for a module: ``pt.ones`` shows that ``pt`` is torch."""
    found = {}
    for name, used in _attributes(script, undefined).items():
        if name in _IMPORT_OF_MODULE:
            found[name] = _IMPORT_OF_MODULE[name]
        elif name not in _OTHER_LIBRARIES and name not in ("np", "numpy") and not used & _NOT_OF_TORCH:
            modules = [module for module, telltales in _TELLTALES.items() if used.intersection(telltales.split())]
            if modules:
                found[name] = f"import {modules[0]} as {name}"
    return found


def _called(script: str) -> set[str]:
    """The names that are called, derived from or used to decorate."""
    uses: list[ast.expr] = []
    for node in source.nodes(script):
        if isinstance(node, ast.Call):
            uses.append(node.func)
        elif isinstance(node, source.Definition):
            uses += [*node.decorator_list, *getattr(node, "bases", [])]
    return {use.id for use in uses if isinstance(use, ast.Name)}


def likely_imports(script: str, undefined: Set[str], uses_torch: bool) -> dict[str, str]:
    """The line that would define each name. A bare ``zeros`` counts only where something else shows torch."""
    if not undefined:
        return {}
    found = aliases(script, undefined)
    bare = {name for name in undefined if name in _IMPORT_OF_CALLABLE and name not in found}
    uses_torch = uses_torch or any("torch" in line for line in found.values())
    called = _called(script) if bare and uses_torch else set()
    return found | {name: _IMPORT_OF_CALLABLE[name] for name in bare if name in called or not name.islower()}
