"""Keeps two whole sweeps off one store, and tells which sweeps are running, as opposed to killed.

Each running sweep holds the lock on a file of its own, its marker, which the kernel frees however the sweep ends.
"""

import json
import math
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from pipeline.errors import UserError
from store.issues import IssueKey
from store.locks import is_held, locked
from store.questions import Questions
from store.store import Store


@dataclass(frozen=True)
class RunningSweep:
    keys: frozenset[IssueKey]
    revision: int  # it acts on all guidance up to this one
    id: int | None = None  # None until its environments are ready
    stage: str = ""

    def acts_on(self, key: IssueKey, revision: int) -> bool:
        return key in self.keys and revision <= self.revision


class SweepMarker:
    """A line of JSON for each change, since a reader could meet a rewritten file half empty."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def note(self, **fields: object) -> None:
        """Sets these fields of the `RunningSweep`."""
        print(json.dumps(fields), file=self._file, flush=True)


@contextmanager
def sweeping(store: Store, keys: Sequence[IssueKey] = (), *, alone: bool) -> Iterator[SweepMarker]:
    """Marks ``keys`` as being swept. A sweep of a few named issues need not be ``alone``."""
    with ExitStack() as stack:
        if alone:
            try:
                stack.enter_context(locked(store.folder / "sweep.lock", wait=False))
            except BlockingIOError:
                raise UserError(f"Another sweep is running on the store in {store.folder}.") from None
        for left_behind in _markers(store):
            if not is_held(left_behind):
                left_behind.unlink(missing_ok=True)
        path = store.folder / f"running-{uuid.uuid4().hex}.jsonl"
        # Under another name until it is locked, or the next sweep could take it for that of a killed one.
        file = stack.enter_context(path.with_suffix(".new").open("w", encoding="utf-8"))
        stack.enter_context(locked(path.with_suffix(".new")))
        marker = SweepMarker(file)
        marker.note(keys=list(keys), revision=Questions(store.database).newest_revision())
        path.with_suffix(".new").rename(path)
        stack.callback(path.unlink, missing_ok=True)
        yield marker


def running_sweeps(store: Store) -> list[RunningSweep]:
    """Oldest first, and then those that are still starting. Looking writes nothing."""
    found = []
    for text in filter(None, map(_read_if_held, _markers(store))):
        fields: dict[str, Any] = {}
        for line in text.split("\n")[:-1]:  # the last is empty, or still being written
            fields |= json.loads(line)
        fields["keys"] = frozenset(IssueKey(*key) for key in fields["keys"])
        found.append(RunningSweep(**fields))
    return sorted(found, key=lambda sweep: sweep.id or math.inf)


def is_sweeping(store: Store) -> bool:
    return any(map(is_held, _markers(store)))


def _markers(store: Store) -> list[Path]:
    return list(store.folder.glob("running-*.jsonl"))


def _read_if_held(marker: Path) -> str | None:
    with suppress(FileNotFoundError):
        return marker.read_text("utf-8") if is_held(marker) else None
    return None
