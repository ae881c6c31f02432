"""Keeps two whole sweeps off one store, and tells a running sweep from one that was killed."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pipeline.errors import UserError
from store.store import Store


@contextmanager
def sweeping(store: Store, *, alone: bool) -> Iterator[None]:
    """Marks the store as being swept. A sweep of a few named issues need not be ``alone``."""
    with ExitStack() as stack:
        if alone:
            try:
                fcntl.flock(stack.enter_context((store.folder / "sweep.lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"Another sweep is running on the store in {store.folder}.") from None
        fcntl.flock(stack.enter_context((store.folder / "running.lock").open("a")), fcntl.LOCK_SH)
        yield


def is_sweeping(store: Store) -> bool:
    with (store.folder / "running.lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
