"""Records each value that a submitted script computes. audit.py puts this text before the rewritten script."""

from __future__ import annotations

import atexit
import base64
import json
import os
import sys
import threading
import types
import zlib
from typing import Any

MARK = "torchscrub-audit:"
_MOST_EVENTS, _MOST_ITEMS, _MOST_NUMBERS, _LONGEST_TEXT = 4000, 16, 4096, 8000
_RECORDED = "_torchscrub_recorded"  # on an exception, so that the statements around it leave it alone
_BY_NAME = (getattr, hasattr, setattr, delattr)
_CHANGING = ("update", "pop", "clear", "append", "add", "remove", "discard", "setdefault", "insert", "extend")
_REGISTRIES = ("torch.library", "torch._library", "torch._custom_op")


def _home(value: Any) -> str:
    """The module that it, or else its class, comes from."""
    if issubclass(type(value), types.ModuleType):
        return str(value.__name__)
    if isinstance(value, (types.BuiltinFunctionType, types.MethodType)) and value.__self__ is not None:
        return _home(value.__self__)
    is_defined = isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType))
    return str((value if is_defined else type(value)).__module__)


def _is_namespace(value: Any) -> bool:
    """Whether it is a module, class or function that the script has not made."""
    return isinstance(value, (types.ModuleType, type, types.FunctionType)) and _home(value) != "__main__"


class _Step:
    """An expression or a statement that is under way."""

    def __init__(self, auditor: Auditor, line: int, attribute: str) -> None:
        self.auditor, self.line, self.attribute = auditor, line, attribute
        self.parent: _Step | None = getattr(auditor, "step", None)
        self.operands: list[Any] = []
        auditor.step = self

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and _RECORDED not in vars(error):
            vars(error)[_RECORDED] = True
            self.auditor.raised(self.line)
        self.auditor.step = self.parent or self
        self.operands.clear()


class Auditor:
    """The rewritten script calls `begin`, `end` and `changes`."""

    def __init__(self, modules: list[str], is_main: bool) -> None:
        self._modules, self._home = modules, (os.getpid(), threading.get_ident()) if is_main else None
        self._events: list[list[Any]] = []
        self._facts: dict[str, Any] = {"texts": "", "forbidden": [], "registers": 0, "overflows": False}
        self._tables: list[Any] = []  # the lists, sets and dictionaries that it took out of a namespace
        self._ran: set[tuple[int, int]] = set()
        self._busy = self._told = False
        self.step: _Step = _Step(self, 0, "")
        if is_main:
            atexit.register(self._report)

    def begin(self, line: int, column: int, attribute: str = "") -> _Step:
        self._ran.add((line, column))
        if (os.getpid(), threading.get_ident()) != self._home and not self._told:
            self._told = True
            os.write(1, f"\n{MARK}elsewhere\n".encode())
        return _Step(self, line, attribute)

    def end(self, step: _Step, value: Any, is_new: bool = True) -> Any:
        """A value that is not new was read from one of the script's own variables."""
        self.step = step.parent or step
        self.step.operands.append(value)
        if not self._busy:
            self._busy = True  # a mode of the script's would be called for what we do to a tensor
            try:
                if is_new:
                    self._inspect(step, value)
                numbers: list[float] = []
                described = self._describe(value, numbers)
                if described:
                    self._record([step.line, described, numbers])
            finally:
                self._busy = False
        step.operands.clear()
        return value

    def changes(self, line: int, owner: Any) -> Any:
        """The script sets or deletes an attribute or an item of ``owner``."""
        is_option = "config" in _home(owner) or _home(owner).startswith("torch.backends")
        if (_is_namespace(owner) and not is_option) or any(owner is table for table in self._tables):
            self._forbid(line, "patches torch")
        return owner

    def raised(self, line: int) -> None:
        by_torch = any(_home(operand).startswith(("torch", "functorch")) for operand in self.step.operands)
        self._record([line, "raised", [float(by_torch)]])

    def _inspect(self, step: _Step, value: Any) -> None:
        first, second, *_ = (*step.operands, None, None)
        if isinstance(value, types.ModuleType) and _home(value).split(".")[0].lstrip("_") not in self._modules:
            self._forbid(step.line, f"reaches the module {_home(value)}")
        if any(first is function for function in _BY_NAME) and _is_namespace(second):
            self._forbid(step.line, f"uses {first.__name__} on something that is not its own")
        if isinstance(value, (list, set, dict)) and (_is_namespace(first) if step.attribute else not step.operands):
            self._tables.append(value)
        if step.attribute in _CHANGING and isinstance(first, (list, set, dict)):
            self.changes(step.line, first)
        is_registering = isinstance(value, types.FunctionType) and value.__name__.lstrip("_").startswith("register")
        if _home(value).startswith(_REGISTRIES) or (is_registering and _home(value).startswith("torch")):
            self._facts["registers"] = step.line
        if isinstance(value, str):
            self._inspect_text(step.line, value)

    def _inspect_text(self, line: int, text: str) -> None:
        versions = [str(getattr(sys.modules.get(name), "__version__", "")) for name in ("torch", "numpy")]
        if any(version and version.split("+")[0] in str(text) for version in versions):
            self._forbid(line, "reads a version")
        if text not in self._facts["texts"]:
            self._facts["texts"] += f" {text}"
            self._facts["overflows"] |= len(self._facts["texts"]) > _LONGEST_TEXT
            self._facts["texts"] = self._facts["texts"][:_LONGEST_TEXT]

    def _forbid(self, line: int, what: str) -> None:
        self._facts["forbidden"] = self._facts["forbidden"] or [line, what]

    def _record(self, event: list[Any]) -> None:
        self._facts["overflows"] |= len(self._events) == _MOST_EVENTS
        self._events.extend([event][: _MOST_EVENTS - len(self._events)])

    def _describe(self, value: Any, numbers: list[float], depth: int = 2) -> str:
        """What must be the same on every release. What may differ by rounding goes into ``numbers``."""
        name = type(value).__name__
        if isinstance(value, (float, complex)):
            numbers.append(value.real + 2 * value.imag)
            return "f"
        if value is None or isinstance(value, (int, str, bytes, range, slice)) or name in ("dtype", "layout", "device"):
            return repr(value)[:60] + (f"{len(value)}" if isinstance(value, (str, bytes)) else "")
        if isinstance(value, (list, tuple, set, dict)) and depth:
            items = [] if isinstance(value, set) else list(value)[:_MOST_ITEMS]
            return f"{len(value)}[{','.join(self._describe(item, numbers, depth - 1) for item in items)}]"
        if name in ("Tensor", "Parameter", "ndarray") or (_home(value) == "numpy" and not callable(value)):
            return self._describe_array(value, numbers)
        return ""

    def _describe_array(self, array: Any, numbers: list[float]) -> str:
        described = "array"
        try:
            described = f"{tuple(array.shape)}{str(array.dtype).split('.')[-1]}"
            values = (array.detach() if hasattr(array, "detach") else array).reshape(-1)[:_MOST_NUMBERS].tolist()
            if all(isinstance(value, int) for value in values):  # an index that is off by one is no rounding
                return f"{described}{zlib.crc32(repr(values).encode())}"
            weighted = [(index % 7 + 1) * (value.real + 2 * value.imag) for index, value in enumerate(values)]
            numbers.append(float(f"{sum(abs(value) + value / 2 for value in weighted):.6g}"))
        except Exception:  # noqa: BLE001 (a sparse, meta or batched tensor has no plain values, each in its own way)
            return described
        return described

    def _report(self) -> None:
        """Compressed, since only so much of a run's output is kept."""
        text = json.dumps({"events": self._events, "ran": sorted(self._ran), **self._facts})
        print(f"\n{MARK}{base64.b64encode(zlib.compress(text.encode())).decode()}", file=sys.__stdout__, flush=True)
