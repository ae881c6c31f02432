"""Runs one file as ``__main__`` and reports how it ended, in a warm fork or a new interpreter alike."""

from __future__ import annotations

import ast
import atexit
import builtins
import contextlib
import faulthandler
import gc
import importlib.machinery
import json
import os
import random
import re
import sys
import threading
import traceback
import types
import warnings
from typing import Any, Callable

from .errors import LONGEST_MESSAGE, NAME, chain
from .forked_reference import ForkedReference
from .instrument import OBSERVER, WatchedStatement, instrument
from .observer import Observer
from .recorded_reference import Recorder, Replayer
from .reference import Reference
from .stand_ins import StandIns
from .warmup import VECTOR_CHECKERS, remember_vector_checks, start_autograd

REPORT = 200  # the descriptor that the report goes to, out of the way of the script's own
EXPORT = 201  # a file of the caller's: for the probe's Inductor cache, or for the recording of compiled calls
# How an observed run gets its eager results, by the name that `run` is given.
_REFERENCES: dict[str, Callable[[str], Reference]] = {
    "fork": ForkedReference,
    "record": lambda source: Recorder(source, EXPORT),
    "replay": lambda source: Replayer(source, EXPORT),
}
_MOST_WARNINGS = 50
_LARGE = ("torch._dynamo", "torch._inductor.compile_fx", "sympy")
_SEES_COLLECTION = re.compile(r"\bgc\b|weakref|__del__")


class _AfterImport:
    """Does something to a module once it is in. Importing it early would freeze variables that the script sets."""

    def __init__(self, actions: dict[str, Callable[[Any], None]], seed: int, freezes: bool) -> None:
        self.actions, self.freezes = actions, freezes
        self.seed = seed  # the program that runs a named test reads it here

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name in self.actions else None
        if spec is None or spec.origin is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_act(module: types.ModuleType) -> None:
            collects = gc.isenabled()
            gc.disable()  # nearly all that these imports make stays, so collecting meanwhile is time lost
            try:
                execute(module)
            finally:
                if self.freezes:
                    gc.freeze()  # or the interpreter's exit goes through all of it, for a quarter of a cold run's time
                if collects:
                    gc.enable()
            self.actions[name](module)

        spec.loader.exec_module = execute_and_act
        return spec


def _prepare_imports(seed: int, source: str, reference: Reference | None) -> None:
    def prepare_torch(torch: Any) -> None:
        torch.manual_seed(seed)
        if isinstance(reference, ForkedReference) and reference.with_gradients:
            start_autograd()

    random.seed(seed)
    seeders: dict[str, Callable[[Any], None]] = {
        "torch": prepare_torch,
        "numpy.random": lambda generator: generator.seed(seed),
    }
    for name, seeder in seeders.items():
        if name in sys.modules:
            seeder(sys.modules[name])
    quickened = {**dict.fromkeys(_LARGE, lambda _: None), **dict.fromkeys(VECTOR_CHECKERS, remember_vector_checks)}
    sys.meta_path.insert(0, _AfterImport({**quickened, **seeders}, seed, not _SEES_COLLECTION.search(source)))


def _record_warnings(seen: list[str]) -> None:
    show = warnings.showwarning

    def show_and_record(message: Any, category: Any, *rest: Any, **named: Any) -> None:
        if len(seen) < _MOST_WARNINGS:
            seen.append(f"{category.__name__}: {message}"[:LONGEST_MESSAGE])
        show(message, category, *rest, **named)

    warnings.showwarning = show_and_record


def _compile(path: str, source: str, reference: Reference | None) -> tuple[types.CodeType, Observer | None]:
    plain = compile(source, path, "exec", dont_inherit=True)
    if not reference:
        return plain, None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they have been shown once
            tree = ast.parse(source)
            spans: list[WatchedStatement] = []
            instrument(tree, spans)
            code = compile(tree, path, "exec", dont_inherit=True)
            stand_ins = StandIns(code, source, spans)
    except (SyntaxError, RecursionError):  # nested too deeply to be wrapped
        return plain, None
    return code, Observer(path, reference, spans, stand_ins)


def _execute(path: str, source: str, reference: Reference | None) -> tuple[int, BaseException | None]:
    main = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    main.__dict__.update(__file__=path, __builtins__=builtins, __loader__=loader, __annotations__={})
    sys.modules["__torchscrub__"], sys.modules["__main__"] = sys.modules["__main__"], main
    try:
        code, observer = _compile(path, source, reference)
        if observer:
            setattr(builtins, OBSERVER, observer)
        exec(code, main.__dict__)
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return (stop.code or 0) & 0xFF, None
        print(stop.code, file=sys.stderr)
        return 1, None
    except BaseException as error:  # noqa: BLE001 (whatever ends the script is its result)
        traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        return 1, error
    return 0, None


def run(seed: int, observing: str = "") -> int:
    """Runs the script in the working folder, and returns its exit code. ``observing`` is a key of `_REFERENCES`."""
    process, path = os.getpid(), os.path.abspath(NAME)
    os.set_inheritable(REPORT, False)
    sys.argv, sys.path[0] = [path], os.getcwd()
    faulthandler.enable(2)
    with open(path, encoding="utf-8") as file:
        source = file.read()
    reference = _REFERENCES[observing](source) if observing else None
    _prepare_imports(seed, source, reference)
    seen: list[str] = []
    _record_warnings(seen)
    code, error = _execute(path, source, reference)
    if os.getpid() == process:  # not one of the script's own forks
        observer = getattr(builtins, OBSERVER, None)
        facts = {"errors": chain(error, path), "warnings": seen, "observed": observer and observer.report(error)}
        text = json.dumps(facts, ensure_ascii=False)
        with contextlib.suppress(OSError), open(REPORT, "wb", closefd=False) as report:  # it may have closed this
            report.write(text.encode(errors="replace"))
    return code


def leave(code: int) -> None:
    """Ends a warm fork as an interpreter would, but for the half second that unloading torch takes."""
    try:
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code)
