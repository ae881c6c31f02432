"""Describes what a call gave and did, in a form that another process can compare. Values are copied to the CPU."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import random
import re
import sys
from dataclasses import dataclass, field
from typing import Any, Dict, Iterator, Tuple

from . import errors

_MOST_LEAVES, _DEEPEST, _MOST_ELEMENTS, _LONGEST_TEXT = 64, 5, 4_000_000, 400
Inputs = Tuple[Tuple[Any, ...], Dict[str, Any]]


@dataclass
class Leaf:
    """A tensor, a plain value, or the mere presence of a container or an object."""

    type: str
    text: str = ""
    shape: str = ""
    dtype: str = ""
    strides: str = ""
    aliasing: str = ""
    values: Any = None  # a tensor of float64, complex128 or int64
    epsilon: float = 0.0
    unread: str = ""  # why its content is not known


@dataclass
class Result:
    error: dict[str, Any] | None = None
    outputs: list[Leaf] = field(default_factory=list)
    inputs: list[Leaf] = field(default_factory=list)  # after the call
    gradients: list[Leaf] = field(default_factory=list)
    precise: Result | None = None  # the same call in float64
    is_random: bool = False


def _items(value: Any) -> list[Any] | None:
    """What a container holds. None for anything else."""
    if dataclasses.is_dataclass(value) and not isinstance(value, (type, dict)):
        return [getattr(value, member.name, None) for member in dataclasses.fields(value)]
    if isinstance(value, dict):
        return list(value.items())
    return list(value) if isinstance(value, (list, tuple)) else None


def _flattened(value: Any, depth: int = 0) -> Iterator[Any]:
    yield value
    items = _items(value)
    if items and depth == _DEEPEST:
        yield Leaf("more", unread="the result is nested too deeply")
    elif items:
        for item in items[:_MOST_LEAVES]:
            yield from _flattened(item, depth + 1)


def tensors_in(value: Any) -> list[Any]:
    return [item for item in _flattened(value) if sys.modules["torch"].is_tensor(item)]


@contextlib.contextmanager
def unnoticed() -> Iterator[None]:
    """Keeps our own operations from the script's modes and from its subclasses' `__torch_function__`."""
    torch = sys.modules["torch"]
    modes = sys.modules.get("torch.utils._python_dispatch")
    without_modes = getattr(modes, "_disable_current_modes", contextlib.nullcontext)
    with without_modes(), getattr(torch._C, "DisableTorchFunction", contextlib.nullcontext)():
        yield


def dense(tensor: Any) -> Any:
    """Its values as an ordinary tensor, on its own device."""
    torch = sys.modules["torch"]
    if getattr(type(tensor), "__torch_dispatch__", None) is not getattr(torch.Tensor, "__torch_dispatch__", None):
        raise TypeError("reading it would run the subclass's own code")
    tensor = tensor.detach()
    if tensor.is_quantized:
        return tensor.dequantize()
    return tensor if tensor.layout == torch.strided else tensor.to_dense()


def _read_values(tensor: Any, leaf: Leaf) -> None:
    torch = sys.modules["torch"]
    on_cpu = dense(tensor).cpu()
    is_exact = not (on_cpu.is_floating_point() or on_cpu.is_complex())
    wide = torch.int64 if is_exact else torch.complex128 if on_cpu.is_complex() else torch.float64
    leaf.values = torch.zeros(on_cpu.shape, dtype=wide, device="cpu").copy_(on_cpu)
    leaf.epsilon = 0.0 if is_exact else torch.finfo(on_cpu.dtype).eps
    leaf.text = repr(on_cpu)[:_LONGEST_TEXT]


def _memory(tensor: Any) -> int:
    return int(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size()) if tensor.numel() else 0


def _sizes(sizes: Any) -> str:
    """The ragged dimension of a nested tensor has a serial number, which differs from call to call."""
    return re.sub(r"\bj\d+", "j", str(sizes))


def _tensor_leaf(tensor: Any, inputs: list[Any]) -> Leaf:
    leaf = Leaf("a tensor", dtype=str(tensor.dtype))
    try:
        leaf.shape = _sizes(tensor.shape)
        if tensor.numel() > _MOST_ELEMENTS:
            leaf.unread = f"a tensor has more than {_MOST_ELEMENTS:,} elements"
        elif tensor.device.type != "meta":  # which has no values to differ in
            _read_values(tensor, leaf)
    except Exception:  # noqa: BLE001 (nested tensors, subclasses and rare dtypes each fail in their own way)
        leaf.values, leaf.unread = None, f"the values of a {type(tensor).__name__} could not be read"
    with contextlib.suppress(Exception):  # sparse and nested tensors have neither
        leaf.strides = _sizes(tuple(step if size > 1 else 0 for size, step in zip(tensor.shape, tensor.stride())))
        shared = [index for index, given in enumerate(inputs) if _memory(given) == _memory(tensor) != 0]
        leaf.aliasing = f"a view of input {shared[0]}" if shared else "a new tensor"
    return leaf


def _leaf(value: Any, inputs: list[Any]) -> Leaf:
    torch = sys.modules["torch"]
    if isinstance(value, Leaf):
        return value
    if torch.is_tensor(value):
        return _tensor_leaf(value, inputs)
    items = _items(value)
    if items is not None:  # TorchScript and export exchange one kind of sequence for another
        return Leaf(f"a container of {len(items)}")
    if isinstance(value, (float, complex)) or type(value).__module__ == "numpy":
        with contextlib.suppress(Exception):
            number = _tensor_leaf(torch.as_tensor(value), [])
            return Leaf("a number", repr(value)[:_LONGEST_TEXT], number.shape, values=number.values, epsilon=1e-7)
    if value is None or isinstance(value, (int, str, bytes, range, set, torch.dtype, torch.device)):
        return Leaf(type(value).__name__, repr(value)[:_LONGEST_TEXT])
    return Leaf(type(value).__name__, unread=f"the result holds a {type(value).__name__}, which cannot be compared")


def leaves(value: Any, inputs: list[Any]) -> list[Leaf]:
    parts = list(_flattened(value))
    if len(parts) > _MOST_LEAVES:
        parts[_MOST_LEAVES:] = [Leaf("more", unread=f"the result has more than {_MOST_LEAVES} parts")]
    with unnoticed():
        return [_leaf(part, inputs) for part in parts]


def _weights(output: Any) -> Any:
    """Unequal ones, since under equal weights the gradient of a softmax or a norm is only noise."""
    return sys.modules["torch"].linspace(0.5, 1.5, output.numel()).reshape(output.shape).to(output.dtype)


def _gradients(returned: Any, given: list[Any]) -> list[Leaf]:
    sources = [tensor for tensor in given if tensor.requires_grad]
    outputs = [tensor for tensor in tensors_in(returned) if tensor.requires_grad]
    if not sources or not outputs:
        return []
    try:
        found = sys.modules["torch"].autograd.grad(outputs, sources, [*map(_weights, outputs)], allow_unused=True)
        return leaves([0 * source if gradient is None else gradient for source, gradient in zip(sources, found)], [])
    except Exception:  # noqa: BLE001 (if that is the bug, the script's own backward shows it)
        return [Leaf("gradients", unread="its gradients could not be taken")]


def of_call(returned: Any, inputs: Inputs, with_gradients: bool) -> Result:
    """Taking gradients uses up the autograd graph, so only a fork may ask for them."""
    given = tensors_in(inputs)
    result = Result(outputs=leaves(returned, given), inputs=leaves([*inputs[0], *inputs[1].values()], []))
    result.gradients = _gradients(returned, given) if with_gradients else []
    return result


def torch_generators() -> list[Any]:
    """The state of the CPU's generator, then of the GPU's if that is in use."""
    torch = sys.modules["torch"]
    with unnoticed():
        return [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]


def generators() -> Any:
    """Changes whenever a random number is drawn."""
    numpy = sys.modules.get("numpy")
    with unnoticed():
        states = [state.tolist() for state in torch_generators()]
    return states, random.getstate(), numpy and str(numpy.random.get_state())


def copied(inputs: Inputs, *, widen: bool) -> Inputs:
    """With copies of the tensors among them, in float64 if ``widen``."""

    def one(value: Any) -> Any:
        if not sys.modules["torch"].is_tensor(value):
            return value
        plain = value.detach().double() if widen and value.is_floating_point() else value.detach()
        return plain.clone().requires_grad_(value.requires_grad)

    return tuple(map(one, inputs[0])), {name: one(value) for name, value in inputs[1].items()}


def in_float64(function: Any, wide: Inputs, with_gradients: bool) -> Result | None:
    with contextlib.suppress(Exception):
        is_module = isinstance(function, sys.modules["torch"].nn.Module)
        precise = copy.deepcopy(function).double() if is_module else function
        return of_call(precise(*wide[0], **wide[1]), wide, with_gradients)
    return None


def of_eager(function: Any, inputs: Inputs, with_gradients: bool) -> Result:
    """It calls ``function`` twice, so only a fork may ask."""
    wide = None
    with contextlib.suppress(Exception):
        wide = copied(inputs, widen=True)
    before = generators()
    try:
        returned = function(*inputs[0], **inputs[1])
    except Exception as error:  # noqa: BLE001 (whatever it raises is its result)
        return Result(error=errors.summary(error))
    is_random = generators() != before
    result = of_call(returned, inputs, with_gradients)
    result.is_random = is_random
    result.precise = in_float64(function, wide, with_gradients) if wide else None
    return result
