"""Compares each call of something compiled, scripted, traced or exported with the same call in eager mode.

The eager call and the comparison are made in forks. So the script's own process calls nothing twice, draws no more
random numbers, and never touches a result.
"""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import signal
import sys
import types
import weakref
from typing import Any, Callable

from . import clock, errors, results

# TorchScript's fusers start with the third call.
_CALLS_OF_ONE, _MOST_CALLS = 6, 32
_SECONDS = 20
# Such memory differs by itself.
_UNINITIALISED = (".empty(", "new_empty", "empty_like", "empty_strided", "empty_permuted", "empty.", "import empty")


def _in_fork(work: Callable[[], bytes]) -> bytes:
    """What ``work`` returns, or nothing if it fails, crashes or hangs."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, 1)
            os.dup2(nowhere, 2)
            sys.modules["torch"].set_num_threads(1)  # the parent's threads are not in the fork
            with open(writer, "wb") as pipe:
                pipe.write(work())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as answer:
        clock.signal_after(_SECONDS, child, signal.SIGKILL, reader)
        data = answer.read()
    return data if os.waitpid(child, 0)[1] == 0 else b""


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

    def __init__(self, source: str, note_compiled: Callable[[Any], None]) -> None:
        self._note_compiled = note_compiled
        self.compared: list[dict[str, Any]] = []
        self._process = os.getpid()
        self._with_gradients = ".backward(" in source or ".grad(" in source
        self._with_values = not any(call in source for call in _UNINITIALISED)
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
        if eager is not None:
            self._note_compiled(eager)
        if eager is None or self._tried >= _MOST_CALLS or os.getpid() != self._process:
            return function
        with contextlib.suppress(TypeError):  # it cannot be referred to weakly, and only the total holds
            self._calls[function] = self._calls.get(function, 0) + 1
            if self._calls[function] > _CALLS_OF_ONE:
                return function
        self._tried += 1
        return lambda *args, **kwargs: self._call(function, eager, line, args, kwargs)

    def _call(self, compiled: Any, eager: Any, line: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        inputs = args, kwargs
        expected = b""
        if not sys.modules["torch"].cuda.is_initialized():  # CUDA does not survive a fork
            with contextlib.suppress(OSError):
                expected = _in_fork(lambda: pickle.dumps(results.of_eager(eager, inputs, self._with_gradients)))
        try:
            result = compiled(*args, **kwargs)
        except Exception as error:
            raised = results.Result(error=errors.summary(error))
            self._compare(line, expected, lambda: raised)
            raise
        self._compare(line, expected, lambda: results.of_call(result, inputs, self._with_gradients))
        return result

    def _compare(self, line: int, expected: bytes, actual: Callable[[], results.Result]) -> None:
        def compare() -> bytes:
            return json.dumps(results.compare(actual(), pickle.loads(expected), self._with_values)).encode()

        with contextlib.suppress(OSError):
            answer = _in_fork(compare) if expected else b""
            if answer:
                self.compared.append({"line": line, **json.loads(answer)})
