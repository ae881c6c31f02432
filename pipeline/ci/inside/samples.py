"""Writes an operator's sample inputs as source text that needs only public APIs."""

from __future__ import annotations

import functools
import importlib
import math
from typing import Any, Callable

_MOST_LITERALS = 400
_LONGEST_ANSWER = 24000  # a run's stored output is cut in the middle
_EXAMINED = 400


class _UnwritableError(Exception):
    pass


class _Writer:
    """A tensor that came straight from make_tensor is written as that call. Any other has structure worth keeping."""

    def __init__(self, torch: Any, device: str) -> None:
        self.torch, self.device = torch, device
        self.made: dict[Any, dict[str, Any]] = {}
        make_tensor = torch.testing.make_tensor

        @functools.wraps(make_tensor)
        def recording(*shape: Any, **options: Any) -> Any:
            tensor = make_tensor(*shape, **options)
            if tensor.numel() > 4 or tensor.is_floating_point() or tensor.is_complex():  # or others match by chance
                self.made[self._key(tensor)] = options
            return tensor

        torch.testing.make_tensor = recording

    def _key(self, tensor: Any) -> Any:
        return tuple(tensor.shape), tensor.dtype, hash(repr(tensor.detach().flatten()[:4096].tolist()))

    def _tensor(self, tensor: Any) -> str:
        if tensor.layout != self.torch.strided or tensor.is_quantized or tensor.is_nested:
            raise _UnwritableError
        common = f'dtype={tensor.dtype}, device="{self.device}"'
        options = self.made.get(self._key(tensor), None if tensor.numel() else {})
        if options is not None:
            named = [name for name in ("low", "high", "exclude_zero", "noncontiguous") if options.get(name) is not None]
            rest = "".join(f", {name}={self.write(options[name])}" for name in named if options[name] is not False)
            text = f"make_tensor({tuple(tensor.shape)}, {common}{rest})"
        elif tensor.numel() <= _MOST_LITERALS:
            text = f"torch.tensor({self.write(tensor.tolist())}, {common})"
        else:
            raise _UnwritableError
        dense = self.torch.empty_like(tensor).stride() == tensor.stride()
        if dense and not tensor.is_contiguous():
            text = f"torch.empty_strided({tuple(tensor.shape)}, {tensor.stride()}, {common}).copy_({text})"
        return text + (".requires_grad_()" if tensor.requires_grad else "")

    def write(self, value: Any) -> str:
        torch = self.torch
        if torch.is_tensor(value):
            return self._tensor(value)
        if isinstance(value, (list, tuple)):
            items = ", ".join(map(self.write, value))
            return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
        if isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
            return str(value)
        if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
            return f'"{self.device}"'
        if isinstance(value, float):
            return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
        if isinstance(value, complex):
            return f"complex({self.write(value.real)}, {self.write(value.imag)})"
        if value is None or value is Ellipsis or type(value) in (bool, int, str, slice):
            return repr(value)
        raise _UnwritableError

    def call(self, sample: Any) -> str:
        named = [f"{name}={self.write(argument)}" for name, argument in sample.kwargs.items()]
        return ", ".join([*map(self.write, (sample.input, *sample.args)), *named])


def _find(torch: Any, path: str) -> Any:
    found = functools.reduce(lambda owner, name: getattr(owner, name, None), path.split(".")[1:], torch)
    return found if callable(found) and "._" not in path.replace(".__", ".") else None


def _ending(torch: Any, function: Any, sample: Any) -> str:
    torch.manual_seed(0)
    try:
        result = function(sample.input, *sample.args, **sample.kwargs)
    except Exception as error:  # noqa: BLE001 (it may well be the bug)
        return type(error).__name__
    return repr(
        [getattr(output, "shape", None) for output in (result if isinstance(result, (tuple, list)) else [result])]
    )


def _public_name(torch: Any, info: Any, samples: list[Any]) -> str | None:
    """Some entries wrap their operator, and a few of those change the order of its arguments."""
    paths = [path for path in (f"torch.{info.name}", f"torch.Tensor.{info.name}") if _find(torch, path)]
    for path in paths:
        function = _find(torch, path)
        if function == info.op or all(
            _ending(torch, function, sample) == _ending(torch, info, sample) for sample in samples
        ):
            return path
    return None


def _tolerance(info: Any, request: dict[str, Any], dtype: Any) -> tuple[list[float] | None, bool]:
    """The looser limits that the entry sets for this test, and whether it has any other mark for it."""
    limits, marked = None, False
    for decoration in info.decorators:
        arguments: list[Any] = [request["class"], request["method"], request["device"], dtype, {}]
        if not hasattr(decoration, "is_active") or decoration.is_active(
            *arguments[: decoration.is_active.__code__.co_argcount - 1]
        ):
            for decorator in getattr(decoration, "decorators", [decoration]):
                limit = getattr(decorator, "d", {}).get(dtype)
                if limit is not None:
                    limits = list(limit) if isinstance(limit, tuple) else [limit, 0]
                marked = marked or getattr(decorator, "__module__", "") == "unittest.case"
    return limits, marked


def main(request: dict[str, Any], answer: Callable[[Any], None]) -> None:
    torch = importlib.import_module("torch")
    writer = _Writer(torch, request["device"])
    entries = importlib.import_module("torch.testing._internal.common_methods_invocations").op_db
    info = next((entry for entry in entries if entry.formatted_name == request["op"]), None)
    if info is None or getattr(info, "has_nondeterministic_output", False):
        return answer({"obstacle": "its op_db has no such operator" if info is None else "its output is arbitrary"})
    if request["needs"] and not getattr(info, request["needs"], False):
        return answer({"obstacle": f"the operator's entry does not set {request['needs']}"})
    usual = [dtype for dtype in (torch.float32, torch.int64, *info.dtypes) if dtype in info.dtypes]
    dtype = getattr(torch, request["dtype"], None) if request["dtype"] else next(iter(usual), None)
    torch.manual_seed(0)
    index = request["sample"]
    generated = info.sample_inputs("cpu", dtype, requires_grad=request["differentiates"])
    samples = [example for _, example in zip(range(_EXAMINED if index is None else index + 1), generated)]
    samples = samples if index is None else samples[index:]
    calls: dict[str, Any] = {}
    for sample in samples:
        try:
            calls.setdefault(writer.call(sample), sample)
        except _UnwritableError:
            continue
    # Spread over all of them, since neighbours mostly differ in one argument.
    kept = list(calls)[:: max(1, math.ceil(len(calls) / request["most"]))]
    while sum(map(len, kept)) > _LONGEST_ANSWER:
        kept.remove(max(kept, key=len))
    name = _public_name(torch, info, [calls[position] for position in kept])
    if not name or not kept:
        return answer({"obstacle": "it has no public name" if kept else "no sample input can be written as text"})
    limits, marked = _tolerance(info, request, dtype)
    variants = {"method": info.method_variant, "in_place": info.inplace_variant}
    methods = {key: info.name + "_" * (key == "in_place") for key, variant in variants.items() if variant}
    return answer(
        {
            "op": name,
            "calls": kept,
            "left_out": len(samples) - len(kept),
            "tolerance": limits,
            "marked": marked,
            "aliases": [f"torch.{alias.name}" for alias in info.aliases if _find(torch, f"torch.{alias.name}")],
            **{key: method for key, method in methods.items() if _find(torch, f"torch.Tensor.{method}")},
        }
    )
