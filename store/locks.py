"""File locks that can be shared and handed to a child, which those of `filelock` cannot.

The kernel frees a lock however its holder ends, so a held lock also tells that a process is still running.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True, mode: int = 0o666) -> Iterator[int]:
    """Locks a folder, or a file that it creates if need be, and gives the descriptor.

    Without ``wait``, it raises `BlockingIOError` if somebody else has the lock.
    """
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, mode)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield descriptor
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    """Whether somebody has the exclusive lock. It creates nothing, so it also works in a read-only folder."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False
