"""Which proposals are to be sent now, and which process sends them.

An approval only queues a proposal. Post, Retry and Undo each put their own proposals on a list, and Stop empties it.
One process at a time has the turn, and works through the list, whoever added to it. The list means something only
while the turn is held, so what a killed run left on it is never sent by the next.
"""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from pipeline.actions.trouble import Trouble
from store.database import StoreError
from store.proposals import Ticket
from store.store import Store


@dataclass(frozen=True)
class Round:
    """The posting that is under way, or the last one."""

    # Each id with its revision when it was listed. That tells an undo from the post which is just being ticked off.
    listed: dict[int, int] = field(default_factory=dict)
    handled: int = 0
    stopped_by: str = ""
    trouble: Trouble | None = None
    # All that it was ever asked to send, and when it last was. What it met says nothing about later approvals.
    asked: frozenset[int] = frozenset()
    asked_at: datetime | None = None
    refused_undos: frozenset[int] = frozenset()


_ROUND = TypeAdapter(Round)


class Dispatch:
    """A turn is a file descriptor. It holds the right to post until it is closed or its process dies."""

    def __init__(self, store: Store) -> None:
        self._folder = store.folder
        self._file, self._turn_file = store.folder / "post.json", store.folder / "post.lock"
        self._guard_file = store.folder / "post.json.lock"

    def read(self) -> Round:
        try:
            return _ROUND.validate_json(self._file.read_bytes())
        except (FileNotFoundError, ValidationError):
            return Round()

    def is_running(self) -> bool:
        """It writes nothing."""
        if not self._guard_file.exists():
            return False
        with self._guard():
            return self._is_taken()

    def join(self, tickets: Iterable[Ticket]) -> int | None:
        """Lists these. Returns the turn, or None if another process has it and so will send them."""
        with self._guard():
            turn, new = self._take_turn(), dict(tickets)
            known = self.read() if turn is None else Round()
            joined = replace(known, listed=known.listed | new, asked=known.asked.union(new), stopped_by="")
            self._write(replace(joined, asked_at=datetime.now(UTC)))
            return turn

    def tick_off(self, tickets: Iterable[Ticket], *, handled: bool) -> None:
        """Takes these off the list, unless they were listed anew."""
        gone = set(tickets)
        with self._guard():
            known = self.read()
            listed = dict(ticket for ticket in known.listed.items() if ticket not in gone)
            self._write(replace(known, listed=listed, handled=known.handled + len(gone) * handled))

    def report(self, trouble: Trouble | None) -> None:
        with self._guard():
            self._write(replace(self.read(), trouble=trouble))

    def report_refused_undo(self, proposal: int) -> None:
        with self._guard():
            known = self.read()
            self._write(replace(known, refused_undos=known.refused_undos | {proposal}))

    def stop(self, by: str) -> set[int] | None:
        """Empties the list, and returns the ids that were on it. None if nothing is being posted."""
        with self._guard():
            if not self._is_taken():
                return None
            known = self.read()
            self._write(replace(known, listed={}, stopped_by=by))
            return set(known.listed)

    def leave(self, turn: int, trouble: Trouble | None, *, giving_up: bool = False) -> bool:
        """Ends the round and frees the turn. False if more was listed meanwhile, which only giving up drops."""
        with self._guard():
            known = self.read()
            if known.listed and not giving_up:
                return False
            self._write(replace(known, listed={}, trouble=trouble))
            fcntl.flock(turn, fcntl.LOCK_UN)
            return True

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Makes one step of a look at the turn and a change of the list."""
        descriptor = self._open(self._guard_file)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def _is_taken(self) -> bool:
        if (turn := self._take_turn()) is not None:
            os.close(turn)
        return turn is None

    def _take_turn(self) -> int | None:
        descriptor = self._open(self._turn_file)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        return descriptor

    def _open(self, file: Path) -> int:
        try:
            return os.open(file, os.O_RDONLY | os.O_CREAT, 0o666)
        except OSError as error:
            raise self._unusable(error) from error

    def _write(self, changed: Round) -> None:
        draft = self._file.with_suffix(".part")
        try:
            draft.write_bytes(_ROUND.dump_json(changed))
            draft.replace(self._file)
        except OSError as error:
            raise self._unusable(error) from error

    def _unusable(self, error: OSError) -> StoreError:
        return StoreError(f"Cannot post from the store in {self._folder}: {error.strerror}.")
