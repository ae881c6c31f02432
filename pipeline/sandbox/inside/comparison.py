"""How the result of a compiled call differs from that of the eager call. What could not be compared is unknown."""

from __future__ import annotations

import math
import re
from typing import Any, Dict, Iterator

from .results import Leaf, Result

Comparison = Dict[str, Any]  # the fields of `store.observations.Twin`, but for its line
# Errors that the eager call meets only because of where we make it.
_OUR_DOING = re.compile(r"\bfork(ed|ing)?\b|MemoryError|allocate memory|out of memory|bad_alloc")
_SAME_FLOOR = 1e-5  # a tenth of the default tolerance of `torch._dynamo.utils.same`
_GRADIENT_NOISE = 1e-5  # `assert_close`'s for float32. The gradient of a softmax's sum is nothing but noise


def unknown(why: str) -> Comparison:
    return {"difference": "unknown", "why": why}


def _largest(values: Any) -> float:
    return float(values.abs().nan_to_num(0, 0, 0).max()) if values.numel() else 0.0


def _within(actual: Leaf, expected: Leaf, tolerance: float) -> bool:
    return bool(actual.values.isclose(expected.values.to(actual.values.dtype), 0, tolerance, equal_nan=True).all())


def _compare_values(actual: Leaf, expected: Leaf, precise: Leaf | None, floor: float) -> Comparison | None:
    """None if they agree. An error like that of eager mode itself, which float64 shows, is only noise.

    Without float64 to go by, a difference under ``floor`` is noise too.
    """
    sides = {"compiled": actual.text, "eager": expected.text}
    if actual.values is None or expected.values is None:
        return None if actual.text == expected.text else {"difference": "values", **sides}
    if not expected.epsilon:
        return None if bool((actual.values == expected.values).all()) else {"difference": "values", **sides}
    if _within(actual, expected, 0):
        return None
    size = _largest(expected.values)
    if not precise or precise.values is None or precise.shape != expected.shape:
        if _within(actual, expected, size * expected.epsilon):
            return {"difference": "rounding", **sides}
        is_close = _within(actual, expected, max(size * 1e-3, size * 8 * expected.epsilon, floor))
        return None if is_close else {"difference": "values", **sides}
    noise = 10 * _largest(expected.values - precise.values) + size * max(1e-5, 2 * expected.epsilon)
    difference = "rounding" if _within(actual, expected, noise) else "values"
    return {"difference": difference, **sides, "rmse": _rmse(actual, expected, precise)}


def _rmse(actual: Leaf, expected: Leaf, precise: Leaf) -> list[float] | None:
    """The measure of `torch._dynamo.utils.same`. None if a value is not finite."""
    compiled, eager = (float((side.values - precise.values).abs().pow(2).mean().sqrt()) for side in (actual, expected))
    factor = 3 if "float16" in actual.dtype or precise.values.numel() < 1000 else 2
    return [compiled, eager, factor * eager + _SAME_FLOOR] if math.isfinite(compiled + eager) else None


def _in_outputs(actual: Result, expected: Result, *aspects: str) -> Iterator[Comparison]:
    for aspect in aspects:
        for ours, theirs in zip(actual.outputs, expected.outputs):
            if getattr(ours, aspect) != getattr(theirs, aspect):
                yield {"difference": aspect, "compiled": getattr(ours, aspect), "eager": getattr(theirs, aspect)}


def _in_content(actual: Result, expected: Result, reads_uninitialised: bool) -> Iterator[Comparison]:
    for name, part in (("values", "outputs"), ("inputs", "inputs"), ("gradients", "gradients")):
        precise = [] if expected.is_random else getattr(expected.precise, part, [])
        for index, (ours, theirs) in enumerate(zip(getattr(actual, part), getattr(expected, part))):
            if ours.unread or theirs.unread:
                if part != "inputs":  # modules and functions are passed in all the time
                    yield unknown(ours.unread or theirs.unread)
            elif ours.type != theirs.type:
                yield {"difference": name, "compiled": ours.type, "eager": theirs.type}
            elif ours.shape != theirs.shape:
                yield {"difference": name, "compiled": ours.shape, "eager": theirs.shape}
            else:
                floor = _GRADIENT_NOISE if part == "gradients" else 0.0
                found = _compare_values(ours, theirs, precise[index] if index < len(precise) else None, floor)
                if not found or found["difference"] == "rounding":
                    yield from filter(None, [found])
                elif expected.is_random:
                    yield {"difference": "random_numbers", "why": "it draws random numbers"}
                elif reads_uninitialised:
                    yield unknown("the script makes uninitialised tensors, whose values differ by themselves")
                else:
                    yield {**found, "difference": name}


def compare(actual: Result, expected: Result, reads_uninitialised: bool) -> Comparison:
    """The gravest difference."""
    if expected.error and not actual.error and _OUR_DOING.search("{type}: {message}".format(**expected.error)):
        return unknown("the eager call could not be made")
    if actual.error or expected.error:
        who = "both" if actual.error and expected.error else "only_compiled" if actual.error else "only_eager"
        return {"difference": f"{who}_raised", "compiled_error": actual.error, "eager_error": expected.error}
    for found in _in_outputs(actual, expected, "type", "shape", "dtype"):
        return found
    content = list(_in_content(actual, expected, reads_uninitialised))
    for found in content:
        if found["difference"] in ("values", "inputs", "gradients"):
            return found
    # A difference in layout does not say that the values agree, so it keeps the reason why they may not.
    doubts = [found for found in content if "why" in found]
    for found in _in_outputs(actual, expected, "aliasing", "strides"):
        return {**found, "why": doubts[0]["why"]} if doubts else found
    return next(iter(doubts + content), {"difference": "none"})
