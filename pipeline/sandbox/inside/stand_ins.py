"""Watches the functions that a compiler may be given: lambdas, methods, and all that the script passes around.

Each keeps the bytecode that its author wrote. When watched code calls one, a watched copy, its stand-in, runs instead.
A compiler never makes its calls from watched code, so it never meets a stand-in.
"""

from __future__ import annotations

import ast
import itertools
import types
from typing import Any, Iterator

from .instrument import OBSERVER, WatchedStatement, instrument_others


def _inside(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _inside(constant)


def _by_place(module: types.CodeType) -> dict[tuple[int, str], list[types.CodeType]]:
    """A place has several where a line has several lambdas."""
    places: dict[tuple[int, str], list[types.CodeType]] = {}
    for code in _inside(module):
        places.setdefault((code.co_firstlineno, code.co_name), []).append(code)
    return places


class StandIns:
    """``module`` is the code that will run. The statements that the stand-ins watch are added to ``spans``."""

    def __init__(self, module: types.CodeType, source: str, spans: list[WatchedStatement]) -> None:
        self._all = list(_inside(module))
        self._watched: dict[int, types.CodeType] = {}  # by the id of the author's code
        self._entered: set[int] = set()  # first lines
        self._compiled: set[str] = set()  # the names of the functions that a compiler was given, and all that they use
        places = _by_place(module)
        for depth in itertools.count():
            tree = ast.parse(source)
            if not instrument_others(tree, depth, spans):
                break
            for place, copies in _by_place(compile(tree, module.co_filename, "exec", dont_inherit=True)).items():
                self._pair(places.get(place, []), copies)

    def _pair(self, originals: list[types.CodeType], copies: list[types.CodeType]) -> None:
        for original, copy in zip(originals, copies if len(copies) == len(originals) else []):
            if OBSERVER in copy.co_names and copy.co_freevars == original.co_freevars:
                self._watched[id(original)] = copy

    def of(self, function: Any) -> Any:
        """``function`` itself, unless it has a stand-in."""
        if type(function) is types.MethodType:
            stand_in = self.of(function.__func__)
            return function if stand_in is function.__func__ else types.MethodType(stand_in, function.__self__)
        code = self._watched.get(id(function.__code__)) if type(function) is types.FunctionType else None
        if code is None:
            return function
        self._entered.add(code.co_firstlineno)
        stand_in = types.FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
        stand_in.__kwdefaults__ = function.__kwdefaults__
        return stand_in

    def note_compiled(self, original: Any) -> None:
        function = original.__func__ if type(original) is types.MethodType else original
        if type(function) is not types.FunctionType:
            self._compiled |= {"forward", "__call__"}
        elif function.__name__ == "<lambda>":
            self._compiled |= {*function.__code__.co_names, *function.__code__.co_freevars}
        else:
            self._compiled.add(function.__name__)

    def telling(self) -> set[int]:
        """The first lines of the functions whose stand-ins ran, without those that a compiler has run too.

        What such a function catches is its own business, and only its eager calls were watched.
        """
        names, known = set(self._compiled), -1
        while known < len(names):
            known = len(names)
            for code in [code for code in self._all if code.co_name in names]:
                names.update(name for part in (code, *_inside(code)) for name in part.co_names + part.co_freevars)
        return self._entered - {code.co_firstlineno for code in self._all if code.co_name in names}
