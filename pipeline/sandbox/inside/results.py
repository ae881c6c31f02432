"""What a call gave and did, and how that differs between a compiled call and an eager one. Used only in forks."""

from __future__ import annotations

import contextlib
import copy
import random
import sys
from dataclasses import dataclass, field
from typing import Any, Dict, Iterator, Tuple

from . import errors

_MOST_LEAVES, _MOST_ELEMENTS, _LONGEST_TEXT = 64, 4_000_000, 400
_Inputs = Tuple[Tuple[Any, ...], Dict[str, Any]]


@dataclass
class _Leaf:
    """A tensor, a plain value, or the mere presence of a container or an object."""

    type: str
    text: str = ""
    shape: str = ""
    dtype: str = ""
    strides: str = ""
    aliasing: str = ""
    values: Any = None  # a tensor of float64 or complex128
    epsilon: float = 0.0


@dataclass
class Result:
    error: dict[str, Any] | None = None
    outputs: list[_Leaf] = field(default_factory=list)
    inputs: list[_Leaf] = field(default_factory=list)  # after the call
    gradients: list[_Leaf] = field(default_factory=list)
    precise: Result | None = None  # the same call in float64
    is_random: bool = False


def _flattened(value: Any, depth: int = 0) -> Iterator[Any]:
    yield value
    if isinstance(value, (dict, list, tuple)) and depth < 5:
        for item in list(value.items() if isinstance(value, dict) else value)[:_MOST_LEAVES]:
            yield from _flattened(item, depth + 1)


def _tensors(value: Any) -> list[Any]:
    return [item for item in _flattened(value) if sys.modules["torch"].is_tensor(item)]


def _memory(tensor: Any) -> int:
    return int(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size()) if tensor.numel() else 0


def _leaf(value: Any, inputs: list[Any]) -> _Leaf:
    torch = sys.modules["torch"]
    if isinstance(value, (dict, list, tuple)):  # TorchScript and export exchange one kind of sequence for another
        return _Leaf(f"a container of {len(value)}")
    if isinstance(value, (float, complex)) or type(value).__module__ == "numpy":
        with contextlib.suppress(Exception):
            number = _leaf(torch.as_tensor(value), [])
            return _Leaf("a number", repr(value)[:_LONGEST_TEXT], number.shape, values=number.values, epsilon=1e-7)
    if not torch.is_tensor(value):
        is_plain = value is None or isinstance(value, (int, str, bytes, range, set, torch.dtype))
        return _Leaf(type(value).__name__, repr(value)[:_LONGEST_TEXT] if is_plain else "")
    leaf = _Leaf("a tensor", dtype=str(value.dtype))
    with contextlib.suppress(Exception):  # sparse, nested, meta and quantized tensors each lack some of these
        leaf.shape = str(value.shape)
        if value.numel() <= _MOST_ELEMENTS:
            dense = value.detach().to_dense() if value.is_sparse else value.detach()
            wide = dense.to(torch.complex128 if value.is_complex() else torch.float64)
            leaf.values = torch.from_numpy(wide.resolve_conj().resolve_neg().numpy().copy())
            leaf.epsilon = torch.finfo(value.dtype).eps if value.is_floating_point() or value.is_complex() else 0.0
            leaf.text = repr(value.detach())[:_LONGEST_TEXT]
        leaf.strides = str(tuple(step if size > 1 else 0 for size, step in zip(value.shape, value.stride())))
        shared = [index for index, given in enumerate(inputs) if _memory(given) == _memory(value) != 0]
        leaf.aliasing = f"a view of input {shared[0]}" if shared else "a new tensor"
    return leaf


def _leaves(value: Any, inputs: list[Any]) -> list[_Leaf]:
    return [_leaf(item, inputs) for item in list(_flattened(value))[:_MOST_LEAVES]]


def _weights(output: Any) -> Any:
    """Unequal ones, since under equal weights the gradient of a softmax or a norm is only noise."""
    return sys.modules["torch"].linspace(0.5, 1.5, output.numel()).reshape(output.shape).to(output.dtype)


def of_call(returned: Any, inputs: _Inputs, with_gradients: bool) -> Result:
    given = _tensors(inputs)
    result = Result(outputs=_leaves(returned, given), inputs=_leaves([*inputs[0], *inputs[1].values()], []))
    sources = [tensor for tensor in given if tensor.requires_grad]
    if with_gradients and sources:
        with contextlib.suppress(Exception):
            outputs = [tensor for tensor in _tensors(returned) if tensor.requires_grad]
            found = sys.modules["torch"].autograd.grad(outputs, sources, [*map(_weights, outputs)], allow_unused=True)
            gradients = [0 * source if gradient is None else gradient for source, gradient in zip(sources, found)]
            result.gradients = _leaves(gradients, [])
    return result


def _generators() -> Any:
    numpy = sys.modules.get("numpy")
    return sys.modules["torch"].get_rng_state().tolist(), random.getstate(), numpy and str(numpy.random.get_state())


def _widened(value: Any) -> Any:
    if sys.modules["torch"].is_tensor(value) and value.is_floating_point():
        return value.detach().double().clone().requires_grad_(value.requires_grad)
    return value


def of_eager(function: Any, inputs: _Inputs, with_gradients: bool) -> Result:
    args, kwargs = inputs
    wide = None
    with contextlib.suppress(Exception):
        wide = tuple(map(_widened, args)), {name: _widened(value) for name, value in kwargs.items()}
    before = _generators()
    try:
        returned = function(*args, **kwargs)
    except Exception as error:  # noqa: BLE001 (whatever it raises is its result)
        return Result(error=errors.summary(error))
    is_random = _generators() != before
    result = of_call(returned, inputs, with_gradients)
    result.is_random = is_random
    with contextlib.suppress(Exception):
        is_module = isinstance(function, sys.modules["torch"].nn.Module)
        precise = copy.deepcopy(function).double() if is_module else function
        result.precise = wide and of_call(precise(*wide[0], **wide[1]), wide, with_gradients)
    return result


def _largest(values: Any) -> float:
    return float(values.abs().nan_to_num(0, 0, 0).max()) if values.numel() else 0.0


def _same_values(actual: _Leaf, expected: _Leaf, precise: _Leaf | None) -> bool:
    """An error like that of eager mode itself, which float64 shows, is only noise."""
    if actual.values is None or expected.values is None:
        return actual.type == "a tensor" or actual.text == expected.text
    size = _largest(expected.values)
    tolerance = size * max(1e-3, 8 * expected.epsilon) if expected.epsilon else 0.0
    if expected.epsilon and precise and precise.values is not None and precise.shape == expected.shape:
        noise = _largest(expected.values - precise.values)
        tolerance = 10 * noise + size * max(1e-5, 2 * expected.epsilon)
    return bool(actual.values.isclose(expected.values.to(actual.values.dtype), 0, tolerance, equal_nan=True).all())


def _differences(actual: Result, expected: Result, with_values: bool) -> Iterator[tuple[str, str, str]]:
    """The gravest first."""

    def in_outputs(*aspects: str) -> Iterator[tuple[str, str, str]]:
        for aspect in aspects:
            for ours, theirs in zip(actual.outputs, expected.outputs):
                if getattr(ours, aspect) != getattr(theirs, aspect):
                    yield aspect, getattr(ours, aspect), getattr(theirs, aspect)

    yield from in_outputs("type", "shape", "dtype")
    for name, part in (("values", "outputs"), ("inputs", "inputs"), ("gradients", "gradients")):
        precise = getattr(expected.precise, part, [])
        for index, (ours, theirs) in enumerate(zip(getattr(actual, part), getattr(expected, part))):
            if ours.type != theirs.type:
                yield name, ours.type, theirs.type
            elif ours.shape != theirs.shape:
                yield name, ours.shape, theirs.shape
            elif with_values and not _same_values(ours, theirs, precise[index] if index < len(precise) else None):
                yield name, ours.text, theirs.text
    yield from in_outputs("aliasing", "strides")


def compare(actual: Result, expected: Result, with_values: bool) -> dict[str, Any]:
    if actual.error or expected.error:
        who = "both" if actual.error and expected.error else "only_compiled" if actual.error else "only_eager"
        return {"difference": f"{who}_raised", "compiled_error": actual.error, "eager_error": expected.error}
    found = next(_differences(actual, expected, with_values and not expected.is_random), ("none", "", ""))
    return dict(zip(("difference", "compiled", "eager"), found))
