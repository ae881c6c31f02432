"""Compares compiled calls with eager ones without a fork, which CUDA does not survive.

The script runs twice with one seed. The first run is the real one: a `Recorder` writes what each compiled call gave to
a file. In the second, a `Replayer` makes the eager call in its place and compares the two. It then puts the recorded
values and generator states into the script, so that the next call has the inputs that it had in the first run.
A digest of each call's inputs checks that. Gradients are those of the script's own backward pass.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import sys
import types
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator, Tuple

from . import errors, results
from .comparison import Comparison, compare, unknown
from .reference import Reference

_SAMPLED = 4096  # elements of each input that go into the digest
_LARGEST_RECORDING = 256 << 20
_Place = Tuple[int, int]  # a line, and how many calls it has made before


@dataclass
class _Call:
    digest: str
    result: results.Result
    generators: list[Any] = field(default_factory=list)


def _state_of(function: Any) -> list[Any]:
    """The tensors that a function or module reads beside its arguments."""
    holders = [function]
    if isinstance(function, types.MethodType):
        holders = [function.__self__]
    elif isinstance(function, types.FunctionType):
        holders = [function.__globals__.get(name) for name in function.__code__.co_names]
        holders += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [holder for holder in holders if isinstance(holder, sys.modules["torch"].nn.Module)]
    owned = [tensor for module in modules for tensor in (*module.parameters(), *module.buffers())]
    return owned + results.tensors_in(holders)


def _digest(eager: Any, inputs: results.Inputs) -> str:
    """Empty if the inputs cannot be read now."""
    torch = sys.modules["torch"]
    with contextlib.suppress(Exception), results.unnoticed():
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            return ""  # a copy to the CPU would spoil the CUDA graph
        digest = hashlib.sha256()
        for value in (*inputs[0], *inputs[1].values()):
            digest.update(repr(value).encode() if isinstance(value, (int, float, str)) else b"")
        for tensor in results.tensors_in(inputs) + _state_of(eager):
            if tensor.device.type != "meta":
                flat = results.dense(tensor).reshape(-1)
                digest.update(repr(flat[:: len(flat) // _SAMPLED + 1].tolist()).encode())
        return digest.hexdigest()
    return ""


def _watch_gradients(returned: Any, inputs: results.Inputs, tell: Callable[[int, results.Leaf], None]) -> None:
    """Tells of the first gradient that reaches each input after a backward pass has entered the call."""
    entered: list[bool] = []
    handles: dict[int, Any] = {}

    def arrived(index: int, gradient: Any) -> None:
        if entered and gradient is not None:
            handles[index].remove()
            tell(index, results.leaves(gradient, [])[0])

    with results.unnoticed():
        for output in results.tensors_in(returned):
            if output.grad_fn is not None:
                output.grad_fn.register_hook(lambda *_: entered.append(True))
        for index, given in enumerate(results.tensors_in(inputs)):
            if given.requires_grad:
                handles[index] = given.register_hook(lambda gradient, index=index: arrived(index, gradient))


class _TwoRuns(Reference):
    def __init__(self, source: str, descriptor: int) -> None:
        super().__init__(source)
        self._descriptor = descriptor
        self._places: list[_Place] = []
        self._calls_by_line: Counter[int] = Counter()

    def _next_place(self, line: int) -> _Place:
        self._places.append((line, self._calls_by_line[line]))
        self._calls_by_line[line] += 1
        return self._places[-1]


class Recorder(_TwoRuns):
    def call(self, compiled: Any, eager: Any, line: int, inputs: results.Inputs) -> Any:
        place, digest = self._next_place(line), _digest(eager, inputs)
        if not digest:
            return compiled(*inputs[0], **inputs[1])
        try:
            returned = compiled(*inputs[0], **inputs[1])
        except Exception as error:
            self._write(place, _Call(digest, results.Result(error=errors.summary(error))))
            raise
        with contextlib.suppress(Exception):
            self._write(place, _Call(digest, results.of_call(returned, inputs, False), results.torch_generators()))
            if self.with_gradients:
                _watch_gradients(returned, inputs, lambda index, leaf: self._write((*place, index), leaf))
        return returned

    def _write(self, key: tuple[int, ...], record: object) -> None:
        with contextlib.suppress(Exception), results.unnoticed():
            data = pickle.dumps((key, record))
            if os.fstat(self._descriptor).st_size + len(data) <= _LARGEST_RECORDING:
                os.write(self._descriptor, data)

    def comparisons(self) -> list[Comparison]:
        """They stand if the second run fails."""
        return [{"line": line, **unknown("the run in eager mode did not finish")} for line, _ in self._places]


def _adopt(value: Any, recorded: list[results.Leaf]) -> None:
    """Overwrites the tensors in ``value`` with the recorded values, unseen by autograd."""
    of_tensors = [leaf for leaf in recorded if leaf.type == "a tensor"]
    for tensor, leaf in zip(results.tensors_in(value), of_tensors):
        with contextlib.suppress(Exception), results.unnoticed():  # the next digest tells if this mattered
            tensor.data.copy_(leaf.values)


def _set_generators(states: list[Any]) -> None:
    torch = sys.modules["torch"]
    for state, owner in zip(states, (torch, torch.cuda)):
        owner.set_rng_state(state)


class Replayer(_TwoRuns):
    def __init__(self, source: str, descriptor: int) -> None:
        super().__init__(source, descriptor)
        self._recorded: dict[tuple[int, ...], Any] = {}
        self._eager: dict[_Place, results.Result] = {}
        self._repeatable: dict[_Place, tuple[Any, results.Inputs]] = {}
        self._gradients: dict[tuple[int, ...], results.Leaf] = {}

    def _read(self) -> Iterator[tuple[tuple[int, ...], Any]]:
        """Not before the first call: unpickling imports torch, which the script may first want to set up."""
        with open(self._descriptor, "rb", closefd=False) as file, results.unnoticed():
            file.seek(0)
            while file.peek(1):
                yield pickle.load(file)

    def uncompared(self, compiled: Any, eager: Any) -> Any:
        return eager

    def call(self, compiled: Any, eager: Any, line: int, inputs: results.Inputs) -> Any:
        self._recorded = self._recorded or dict(self._read())
        place = self._next_place(line)
        recorded = self._recorded.get(place)
        if not recorded or recorded.digest != _digest(eager, inputs):
            return eager(*inputs[0], **inputs[1])
        with contextlib.suppress(Exception):
            self._repeatable[place] = eager, results.copied(inputs, widen=False)
        before = results.generators()
        try:
            returned = eager(*inputs[0], **inputs[1])
        except Exception as error:
            self._eager[place] = results.Result(error=errors.summary(error))
            raise
        self._eager[place] = results.of_call(returned, inputs, False)
        self._eager[place].is_random = results.generators() != before
        _adopt(returned, recorded.result.outputs)
        _adopt(inputs, recorded.result.inputs)
        _set_generators(recorded.generators)
        if self.with_gradients:
            _watch_gradients(returned, inputs, lambda index, leaf: self._gradients.update({(*place, index): leaf}))
        return returned

    def comparisons(self) -> list[Comparison]:
        return [{"line": place[0], **self._compare(place)} for place in self._places]

    def _compare(self, place: _Place) -> Comparison:
        if place not in self._eager:
            return unknown("the run in eager mode could not repeat the call with the same inputs")
        actual, expected = self._recorded[place].result, self._eager[place]
        missing = results.Leaf("a tensor", unread="only one of the two runs took a gradient")
        for key in sorted({*self._recorded, *self._gradients}):
            if key[:-1] == place:
                actual.gradients.append(self._recorded.get(key, missing))
                expected.gradients.append(self._gradients.get(key, missing))
        expected.precise = self._in_float64(place)
        return compare(actual, expected, self.reads_uninitialised)

    def _in_float64(self, place: _Place) -> results.Result | None:
        """Made after the script, so that it cannot disturb later calls, and only if the call still gives the same."""
        with contextlib.suppress(Exception):
            eager, inputs = self._repeatable[place]
            wide = results.copied(inputs, widen=True)
            again = results.of_call(eager(*inputs[0], **inputs[1]), inputs, False)
            if compare(again, self._eager[place], False)["difference"] == "none":
                return results.in_float64(eager, wide, False)
        return None
