"""How a run ended, in the detail that tells one bug from another while the script around it changes.

A verdict compares one script across releases, and must forgive rewording. Here the release stays
and the script changes, so only the script's own names, sizes and dtypes are forgiven.
"""

import ast
import math
import re
from dataclasses import dataclass

from minimize.assertions import comparison_in
from pipeline.config.minimize import MinimizeConfig
from pipeline.scripts import source
from pipeline.symptoms import failures, matching
from store.observations import Raised
from store.runs import Run

_RELAYS = ("ChildFailedError", "ProcessRaisedException", "ProcessExitedException", "CalledProcessError")
_INCIDENTAL = re.compile(
    r"b?float|half|double|u?int|long|bool|faketensor|tensor|size|dtype|device|cpu|cuda|torch|grad_fn|requires_grad"
    r"|true|false|\w+backward|[lg]_\w*|_+|self|forward|fn"
)
_DIFFERENCE = re.compile(r"(?:Greatest|Max) absolute difference[^:]*: (\S+)|Absolute difference: (\S+)")
_CRASH_FRAME = re.compile(r'File "([^"]+)", line (\d+) in (\S+)')
_TELLING_LINES = 2


@dataclass(frozen=True)
class _Operations:
    """The operators and the dotted calls of the failing line."""

    names: frozenset[str]
    telling: bool  # False if its outermost call is by a plain name, behind which anything may have failed


@dataclass(frozen=True)
class Ending:
    how: str  # an exit code, a limit or a signal
    places: tuple[str, ...] = ()  # each error's class, and where in torch it was raised
    words: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()  # that the script defines, which a message may quote
    operations: _Operations | None = None  # when no frame of torch says what failed
    comparison: str = ""  # the form of the script's own assertion, if that is what failed
    difference: float | None = None  # how wrong the result was

    def is_like(self, original: "Ending", config: MinimizeConfig, listing: bool = False) -> bool:
        """With ``listing``, the message lists several things, such as graph breaks, of which some may go."""
        if (self.how, self.places, self.comparison) != (original.how, original.places, original.comparison):
            return False
        wanted, found = original.operations, self.operations
        if wanted and wanted.telling and not (found and found.names & wanted.names):
            return False
        ours, theirs = (", ".join(sorted(ending.words - self.names - original.names)) for ending in (self, original))
        has_no_new_words = matching.says_same(ours, theirs, config.text_match) or (listing and not ours)
        has_the_old_words = listing or matching.says_same(theirs, ours, config.text_match)
        return has_no_new_words and has_the_old_words and self._is_as_wrong(original, config.clear_difference)

    def _is_as_wrong(self, original: "Ending", clear: float) -> bool:
        if self.difference is None or original.difference is None:
            return True
        if not math.isfinite(original.difference):
            return not math.isfinite(self.difference)
        return math.isfinite(self.difference) and self.difference >= min(clear, original.difference / 10)


def ending(run: Run, script: str, listing: bool = False) -> Ending:
    if run.limit:
        return Ending(f"{run.limit} limit")
    if signal := failures.crash_signal(run):
        return _crash(signal, run, script)
    chain = tuple(error for error in failures.failure(run) if error.type not in _RELAYS)
    if not chain:
        return Ending(run.signal or f"exit code {run.exit_code}")
    first, names = chain[0], _own_names(script)
    line = next((frame.line for frame in reversed(first.frames) if frame.file == matching.SCRIPT), 0)
    if failures.is_own_assertion(chain):
        by_library = first.frames[-1].file != matching.SCRIPT
        # The script's own message shows values, which change. A library's first line says what differed.
        text = first.message if listing else first.message.strip().split("\n")[0] if by_library else ""
        comparison = comparison_in(_statement_at(script, line))
        return Ending("assertion", (first.type,), _words(text), names, None, comparison, _difference(first))
    text = " ".join(matching.lines_of(first.message)[:_TELLING_LINES])
    placed = any(map(matching.below_script, chain))
    return Ending(
        "error", tuple(map(_place, chain)), _words(text), names, None if placed else _operations(script, line)
    )


def _crash(signal: str, run: Run, script: str) -> Ending:
    """Python's fault handler prints the frames, innermost first."""
    found = _CRASH_FRAME.search(run.stderr.rpartition("Current thread")[2])
    if found and found[1].endswith("/" + matching.SCRIPT):
        return Ending(signal, operations=_operations(script, int(found[2])))
    in_torch = found and "/torch/" in found[1]  # generated code has another file name each time
    return Ending(signal, (found[3],) if found and in_torch else ())


def _place(error: Raised) -> str:
    frame = matching.below_script(error)
    return f"{error.type} at {frame.file}:{frame.line}" if frame else error.type


def _words(text: str) -> frozenset[str]:
    return frozenset(word for word in matching.words_of(text) if not _INCIDENTAL.fullmatch(word))


def _own_names(script: str) -> frozenset[str]:
    names = []
    for node in source.nodes(script):
        if isinstance(node, source.Definition):
            names.append(node.name)
        elif isinstance(node, ast.arg):
            names.append(node.arg)
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            names.append(node.id if isinstance(node, ast.Name) else node.attr)
    return frozenset(matching.words_of(" ".join(names)))


def _statement_at(script: str, line: int) -> ast.stmt | None:
    around = [
        node
        for node in source.nodes(script)
        if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0)
    ]
    innermost = around[-1] if around else None
    # A `raise` says nothing without the condition that led to it.
    guarded = isinstance(innermost, ast.Raise) and len(around) > 1 and isinstance(around[-2], ast.If)
    return around[-2] if guarded else innermost


def _operations(script: str, line: int) -> _Operations:
    here = [node for node in source.nodes(script) if isinstance(node, ast.expr) and node.lineno == line]
    called = [node.func for node in here if isinstance(node, ast.Call)]
    names = {node.attr for node in called if isinstance(node, ast.Attribute)}
    names |= {type(node.op).__name__ for node in here if isinstance(node, ast.BinOp)}
    names |= {type(node).__name__ for node in here if isinstance(node, ast.Subscript | ast.Compare)}
    return _Operations(frozenset(names), bool(called) and isinstance(called[0], ast.Attribute))


def _difference(error: Raised) -> float | None:
    found = _DIFFERENCE.search(error.message)
    try:
        return float(found[1] or found[2]) if found else None
    except ValueError:
        return None
