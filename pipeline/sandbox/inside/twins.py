"""Finds the eager form of everything that the script compiles, scripts, traces or exports, and has calls compared."""

from __future__ import annotations

import contextlib
import os
import sys
import types
import weakref
from typing import Any, Callable

from .comparison import Comparison, unknown
from .reference import Reference

# TorchScript's fusers start with the third call.
_CALLS_OF_ONE, _MOST_CALLS = 6, 32


def _uncompiled(function: Any) -> Any:
    """What torch.compile was given, if it made ``function``. No attribute is read that could run the script's code."""
    if isinstance(function, types.MethodType):
        plain = _uncompiled(function.__func__)
        return plain and types.MethodType(plain, function.__self__)
    if isinstance(function, types.FunctionType):
        return vars(function).get("_torchdynamo_orig_callable")
    if not issubclass(type(function), getattr(sys.modules.get("torch.nn"), "Module", ())):
        return None
    if type(function).__name__ == "OptimizedModule":
        return function._orig_mod
    if vars(function).get("_compiled_call_impl"):
        return function._call_impl
    forward = _uncompiled(vars(type(function)).get("forward"))
    return forward and types.MethodType(forward, function)


class Twins:
    """``note_compiled`` is told of each function or module that a compiler is given."""

    def __init__(self, reference: Reference, note_compiled: Callable[[Any], None]) -> None:
        self._reference, self._note_compiled = reference, note_compiled
        self._process = os.getpid()
        self._past_limit: set[int] = set()  # lines
        self._given: list[Any] = []
        self._originals: dict[int, tuple[Any, Any, Any]] = {}  # by id: what was made, from what, and its code then
        self._calls: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._tried = 0

    def given(self, original: Any) -> Any:
        self._given.append(original)
        self._note_compiled(original)
        return original

    def made(self, result: Any) -> Any:
        original = self._given.pop()
        by_torch = type(result).__module__.startswith(("torch.jit", "torch._C", "torch.fx", "torch.export"))
        if by_torch and callable(original) and not isinstance(original, type) and result is not original:
            self._remember(result, self._original(original) or original)
        return result

    def remade(self, result: Any) -> Any:
        earlier = self._given.pop()
        if result is not earlier and id(earlier) in self._originals:
            self._remember(result, self._originals[id(earlier)][1])
        return result

    def _remember(self, made: Any, original: Any) -> None:
        self._originals[id(made)] = (made, original, getattr(made, "__dict__", {}).get("_code"))

    def _original(self, function: Any) -> Any:
        if id(function) not in self._originals:
            return _uncompiled(function)
        _, original, code = self._originals[id(function)]
        if code is not None:  # an FX graph, which is no twin once the script has edited it
            return original if vars(function)["_code"] == code else None
        modes = {module.training for module in (function, original) if hasattr(module, "training")}
        return original if len(modes) < 2 else None

    def callee(self, function: Any, line: int) -> Any:
        """``function`` itself, unless it has an eager twin."""
        eager = self._original(function)
        if eager is None:
            return function
        self._note_compiled(eager)
        if os.getpid() != self._process:
            return function
        if not self._may_compare(function):
            self._past_limit.add(line)
            return self._reference.uncompared(function, eager)
        return lambda *args, **kwargs: self._reference.call(function, eager, line, (args, kwargs))

    def _may_compare(self, function: Any) -> bool:
        with contextlib.suppress(TypeError):  # it cannot be referred to weakly, and only the total holds
            self._calls[function] = self._calls.get(function, 0) + 1
            if self._calls[function] > _CALLS_OF_ONE:
                return False
        self._tried += 1
        return self._tried <= _MOST_CALLS

    def comparisons(self) -> list[Comparison]:
        why = f"only {_CALLS_OF_ONE} calls of a function, and {_MOST_CALLS} in all, are compared"
        return self._reference.comparisons() + [{"line": line, **unknown(why)} for line in sorted(self._past_limit)]
