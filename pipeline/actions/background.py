"""Posting in a process of its own, which outlives whoever started it, and how far it has got."""

import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from datetime import datetime

from pipeline.actions.posting import log_file, pace_of, post, require_access, take_turn, writes_left
from pipeline.config import Config
from pipeline.errors import UserError
from store.database import StoreError
from store.proposals import State
from store.store import Store

# `is_posting` holds the turn for an instant, which must not pass for a process that posts.
_LOOKS, _LOOK_SECONDS = 3, 0.02
_TAIL_BYTES = 2000


@dataclass(frozen=True)
class Status:
    running: bool
    counts: dict[State, int]
    queued: int
    seconds_left: float  # the least that GitHub's limits allow
    message: str  # the last that the latest run said


def start_posting(store: Store, config: Config) -> int | None:
    """Returns the new process's id at once, or None if one is posting already. That one takes up what is new."""
    require_access()
    if (turn := _turn(store)) is None:
        return None
    try:
        with log_file(store).open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(store.folder), str(turn), config.model_dump_json()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[turn],
                start_new_session=True,
            )
    finally:
        os.close(turn)
    threading.Thread(target=process.wait, daemon=True).start()
    return process.pid


def is_posting(store: Store) -> bool:
    if (turn := _turn(store)) is not None:
        os.close(turn)
    return turn is None


def posting_status(store: Store, config: Config, now: datetime) -> Status:
    running, queue = is_posting(store), store.proposals.queue()
    left = pace_of(store, config, now).time_for(writes_left(queue), now.timestamp()) if queue else 0.0
    tail = log_file(store).read_bytes()[-_TAIL_BYTES:] if log_file(store).exists() else b""
    message = tail.decode(errors="replace").strip().rpartition("\n")[2]
    return Status(running, store.proposals.counts(), len(queue), left, message)


def _turn(store: Store) -> int | None:
    for _ in range(_LOOKS):
        if (turn := take_turn(store)) is not None:
            return turn
        time.sleep(_LOOK_SECONDS)
    return None


def _main(folder: str, turn: str, settings: str) -> None:
    try:
        post(Store(folder), Config.model_validate_json(settings), lambda _: None, turn=int(turn))
    except (UserError, StoreError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(*sys.argv[1:])
