"""Marks a folder as in use, so that nothing removes it meanwhile. The mark ends with the process, however that ends."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def _lease_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.lease")


@contextmanager
def using(folder: Path) -> Iterator[None]:
    """Any number of processes may use one folder. Its lease's time of change says when it was last used."""
    with _lease_of(folder).open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_SH)
        yield


@contextmanager
def if_unused(folder: Path) -> Iterator[bool]:
    """Whether nobody uses the folder. If so, nobody starts to until the block ends."""
    with _lease_of(folder).open("a") as lease:
        try:
            fcntl.flock(lease, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield True


def last_used(folder: Path) -> float:
    return _lease_of(folder).stat().st_mtime if _lease_of(folder).exists() else 0.0
