"""Makes up the values that a script leaves to its reader, as code: from annotations, names and the sizes of layers."""

import ast
from collections.abc import Iterable, Mapping

from pipeline.scripts import source

_SIZE = "4"  # every made-up size is the same, so that whatever must agree does
_TENSOR = "torch.randn(4, 4)"
_INTEGERS = "torch.randint(0, 2, (4,))"

_TENSORS = (
    "x y z a b t w q k v x1 x2 xs inp input inputs data tensor src query key value weight img image example_input"
)
_BY_NAME = {
    **dict.fromkeys(("device", "dev", "DEVICE"), '"cpu"'),
    "dtype": "torch.float32",
    "backend": '"eager"',
    **dict.fromkeys(("shape", "sizes"), "(4, 4)"),
    **dict.fromkeys(("dim", "axis", "i", "padding", "rank", "seed"), "0"),
    **dict.fromkeys(("stride", "dilation", "groups", "world_size", "num_layers"), "1"),
    **dict.fromkeys(("n", "N", "B", "C", "H", "W", "D", "size", "batch", "bs", "channels", "heads", "d_model"), _SIZE),
    "kernel_size": "3",
    **dict.fromkeys(("lr", "eps", "p", "dropout", "alpha", "scale"), "0.1"),
    **dict.fromkeys(("flag", "training", "requires_grad"), "True"),
    **dict.fromkeys(("idx", "index", "indices", "ids", "input_ids", "target", "targets", "labels"), _INTEGERS),
    "mask": f"{_TENSOR} > 0",
}
# With one of these made up, little of the author's script is left.
_LAST_RESORTS = {
    **dict.fromkeys(("model", "net", "module", "mod", "m", "layer"), "torch.nn.Linear(4, 4)"),
    **dict.fromkeys(("optimizer", "opt"), "torch.optim.SGD(torch.nn.Linear(4, 4).parameters(), lr=0.1)"),
}
_SIZE_STARTS = ("num_", "n_")
_SIZE_ENDS = ("_size", "_dim", "_len", "_length", "_channels", "_ch", "_features", "_width", "_depth")
_BY_TYPE = {
    "int": "2",
    "float": "0.5",
    "bool": "True",
    "str": '"a"',
    "dtype": "torch.float32",
    "device": 'torch.device("cpu")',
}
# What a kind of layer takes. {0} is its first argument, and {1} its second.
_BY_LAYER = {
    "Linear LayerNorm RMSNorm LSTMCell GRUCell RNNCell BatchNorm1d": "torch.randn(4, {0})",
    "Conv1d ConvTranspose1d InstanceNorm1d": "torch.randn(4, {0}, 32)",
    "Conv2d ConvTranspose2d BatchNorm2d InstanceNorm2d": "torch.randn(4, {0}, 32, 32)",
    "Conv3d ConvTranspose3d BatchNorm3d InstanceNorm3d": "torch.randn(4, {0}, 8, 8, 8)",
    "GroupNorm": "torch.randn(4, {1}, 8, 8)",
    "LSTM GRU RNN MultiheadAttention TransformerEncoderLayer": "torch.randn(4, 4, {0})",
    "Embedding EmbeddingBag": "torch.randint(0, 2, (4, 4))",
    "MaxPool2d AvgPool2d AdaptiveAvgPool2d Upsample Unfold interpolate max_pool2d": "torch.randn(4, 4, 32, 32)",
}
_INPUT_OF_LAYER = {layer: template for layers, template in _BY_LAYER.items() for layer in layers.split()}


def _is_size(name: str) -> bool:
    return name.startswith(_SIZE_STARTS) or name.endswith(_SIZE_ENDS)


def is_usual(name: str) -> bool:
    """Whether the name alone tells well enough what it holds."""
    return name in _BY_NAME or _is_size(name) or name in _TENSORS.split()


def by_name(name: str, otherwise: str = _TENSOR) -> str:
    return _BY_NAME.get(name) or _LAST_RESORTS.get(name) or (_SIZE if _is_size(name) else otherwise)


def is_model(name: str) -> bool:
    return name in _LAST_RESORTS


def _by_annotation(annotation: ast.expr | None, tensor: str) -> str | None:
    if isinstance(annotation, ast.BinOp):  # A | None
        return _by_annotation(annotation.left, tensor)
    if not isinstance(annotation, ast.Subscript):
        kind = source.dotted(annotation).rpartition(".")[2] if annotation else ""
        return tensor if kind == "Tensor" else _BY_TYPE.get(kind)
    inner = annotation.slice.elts if isinstance(annotation.slice, ast.Tuple) else [annotation.slice]
    items = [_by_annotation(item, tensor) or tensor for item in inner if not isinstance(item, ast.Constant)] or [tensor]
    match source.dotted(annotation.value).rpartition(".")[2].lower():
        case "list" | "sequence" | "iterable":
            return f"[{items[0]}, {items[0]}]"
        case "tuple":
            return f"({', '.join(items)},)"
        case "dict" | "mapping":
            return f"{{{items[0]}: {items[-1]}}}"
        case "optional" | "union":
            return items[0]
    return None


def _defaults(function: ast.FunctionDef) -> dict[str, ast.expr]:
    names = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
    return dict(zip(reversed(names), reversed(function.args.defaults), strict=False))


def _required(function: ast.FunctionDef) -> list[ast.arg]:
    parameters = [*function.args.posonlyargs, *function.args.args]
    return [parameter for parameter in parameters if parameter.arg not in ("self", *_defaults(function))]


def arguments(function: ast.FunctionDef, tensor: str) -> list[str]:
    """For a call. What nothing describes is ``tensor``, as TorchScript assumes too."""
    values = []
    for parameter in _required(function):
        named = by_name(parameter.arg, tensor)
        typed = _by_annotation(parameter.annotation, named if named.startswith("torch.rand") else tensor)
        # A name may tell more than `int` does: dimension 2 does not exist, and dimension 0 does.
        values.append(named if typed is None or (typed == _BY_TYPE["int"] and named.isdigit()) else typed)
    return values or ([tensor] if function.args.vararg else [])


def settings(constructor: ast.FunctionDef | None) -> dict[str, str]:
    """A value for each parameter that a module's ``__init__`` requires. What nothing describes is a size."""
    values = {}
    for parameter in _required(constructor) if constructor else ():
        typed = _by_annotation(parameter.annotation, _TENSOR)
        is_size = parameter.arg == "dim" or parameter.arg not in _BY_NAME
        named = _LAST_RESORTS.get(parameter.arg) or (_SIZE if is_size else _BY_NAME[parameter.arg])
        values[parameter.arg] = named if typed in (None, _BY_TYPE["int"]) else str(typed)
    return values


def known_sizes(script: str, constructor: ast.FunctionDef | None, given: Mapping[str, str]) -> dict[str, str]:
    """The code for each name that a layer's size may be written with."""
    known = {}
    for statement in source.tree(script).body:
        if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant):
            known[source.dotted(statement.targets[0])] = repr(statement.value.value)
    defaults = _defaults(constructor) if constructor else {}
    return known | {name: source.code_of(script, value) for name, value in defaults.items()} | dict(given)


def has_layer(code: ast.AST) -> bool:
    called = (source.dotted(node.func) for node in ast.walk(code) if isinstance(node, ast.Call))
    return any(name.rpartition(".")[2] in _INPUT_OF_LAYER for name in called)


def input_for(code: Iterable[ast.AST], sizes: Mapping[str, str]) -> str:
    """A tensor that the first layer in ``code`` accepts, or a plain one."""
    calls = [node for part in code for node in ast.walk(part) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        if template := _INPUT_OF_LAYER.get(source.dotted(call.func).rpartition(".")[2]):
            given = [*call.args, *(keyword.value for keyword in call.keywords)]
            return template.format(*(_size(size, sizes) for size in given[:2]), _SIZE, _SIZE)
    return _TENSOR


def _size(node: ast.expr, sizes: Mapping[str, str]) -> str:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return f"{_size(node.left, sizes)} * {_size(node.right, sizes)}"
    if isinstance(node, ast.Constant) and type(node.value) is int:
        return str(node.value)
    size = sizes.get(source.dotted(node).removeprefix("self."), "")
    return size if size.isdigit() else _SIZE
