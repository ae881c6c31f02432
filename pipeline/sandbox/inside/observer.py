"""Records what a script does, without being told what to look for."""

from __future__ import annotations

import sys
from types import TracebackType
from typing import Any, TextIO

from . import errors
from .instrument import WatchedStatement
from .reference import Reference
from .stand_ins import StandIns
from .twins import Twins

_MOST_CAUGHT, _MOST_REASONS, _LONGEST_PRINT, _MOST_PRINTED = 16, 30, 4000, 64_000
_LONGEST_CHAIN, _LONGEST_REASON = 4, 1500
_NUMBER = "_torchscrub_number"  # on an exception that was recorded, so that the statements around it leave it alone


class _Statement:
    """The context manager around one statement."""

    def __init__(self, observer: Observer, span: WatchedStatement) -> None:
        self.observer, self.span = observer, span
        self.ended = 0
        self.swallowed = 0
        self.printed = ""
        self._errors_before = 0

    def __enter__(self) -> None:
        self.observer.running.append(self)
        self._errors_before = self.observer.errors_seen

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.observer.running.pop()
        if error is None:
            self.ended += 1
            self.swallowed += self.observer.errors_seen - self._errors_before
        elif isinstance(error, Exception):
            self.observer.record(error, self.span)

    def report(self) -> dict[str, Any]:
        counts = {"ended": self.ended, "swallowed": self.swallowed}
        return {"line": self.span.line, "last_line": self.span.last_line, "printed": self.printed, **counts}


class _Tee:
    """Stands for stdout, and credits what is written to the statement that is running."""

    def __init__(self, stream: TextIO, running: list[_Statement]) -> None:
        self._stream, self._running, self._size = stream, running, 0

    def write(self, text: str) -> int:
        written = self._stream.write(text)
        for statement in self._running[-1:]:
            if len(statement.printed) < _LONGEST_PRINT and self._size < _MOST_PRINTED:
                statement.printed += text[:_LONGEST_PRINT]
                self._size += min(len(text), _LONGEST_PRINT)
        return written

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Observer:
    """The instrumented script calls `statement`, `callee`, `given`, `made` and `remade`."""

    def __init__(self, path: str, reference: Reference, spans: list[WatchedStatement], stand_ins: StandIns) -> None:
        self._path, self._stand_ins = path, stand_ins
        self._statements = [_Statement(self, span) for span in spans]
        self._caught: list[tuple[int, list[dict[str, Any]]]] = []  # each chain, after its span's `stand_in`
        self._twins = Twins(reference, stand_ins.note_compiled)
        self.running: list[_Statement] = []
        self.errors_seen = 0
        self.statement = self._statements.__getitem__
        self.given, self.made, self.remade = self._twins.given, self._twins.made, self._twins.remade
        sys.stdout = _Tee(sys.stdout, self.running)

    def callee(self, function: Any, line: int) -> Any:
        return self._stand_ins.of(self._twins.callee(function, line))

    def record(self, error: Exception, span: WatchedStatement) -> None:
        """Only its description is kept, since the exception would keep its frames' tensors alive."""
        if _NUMBER in vars(error):
            return
        self.errors_seen += 1
        if len(self._caught) < _MOST_CAUGHT:
            found = span.stand_in, errors.chain(error, self._path)[:_LONGEST_CHAIN]
            if found not in self._caught:
                self._caught.append(found)
            vars(error)[_NUMBER] = self._caught.index(found)

    def report(self, ending: BaseException | None) -> dict[str, Any]:
        """``ending`` is the exception that ended the script."""
        last = vars(ending).get(_NUMBER) if ending else None
        telling = {0, *self._stand_ins.telling()}
        caught = [chain for number, (place, chain) in enumerate(self._caught) if number != last and place in telling]
        return {
            "caught": caught,
            "statements": [watched.report() for watched in self._statements if watched.span.stand_in in telling],
            **_of_dynamo(),
            "twins": self._twins.comparisons(),
        }


def _graph_breaks(utils: Any) -> list[str]:
    """From Dynamo's own counters. Asking for `fullgraph=True` would change what it captures, and could fake a fix."""
    counters = getattr(utils, "counters", {})
    breaks = dict(counters.get("graph_break", {}))
    frames, stats = counters.get("frames", {}), counters.get("stats", {})
    # A break that costs a whole frame stays among these. So does one that Dynamo got around, which is no break.
    if breaks or frames.get("ok", 0) < frames.get("total", 0) or not stats.get("unique_graphs"):
        breaks.update(counters.get("unimplemented", {}))
    # A branch on a tensor's value is in no counter. The words are those of Dynamo's log.
    for graph_break in getattr(utils, "graph_break_reasons", ()):
        if graph_break.reason.startswith("generic_jump"):
            breaks.setdefault(f"Data-dependent branching: {graph_break.reason}", 1)
    # Where Dynamo gave up on a frame, its counters may have dropped the reason.
    for metrics in getattr(utils, "get_compilation_metrics", list)():
        if "Unsupported" in str(getattr(metrics, "fail_type", "")):
            breaks.setdefault(metrics.fail_reason, 1)
    return [str(reason)[:_LONGEST_REASON] for reason in list(breaks)[:_MOST_REASONS]]


def _of_dynamo() -> dict[str, Any]:
    utils = sys.modules.get("torch._dynamo.utils")
    failed: list[object] = max(getattr(utils, "guard_failures", {}).values(), key=len, default=[])
    # Failed guards give no count: 2.1 lists none, and later releases one for every earlier compilation.
    compilations = getattr(sys.modules.get("torch._dynamo.convert_frame"), "FRAME_COMPILE_COUNTER", {})
    return {
        "graph_breaks": _graph_breaks(utils),
        "recompiles": [str(reason)[:_LONGEST_REASON] for reason in failed[: 10 * _MOST_REASONS]],
        "times_recompiled": max(compilations.values()) - 1 if compilations else len(failed),
    }
