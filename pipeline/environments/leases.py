"""Marks a folder as in use, so that nothing removes it meanwhile. The mark ends with the process, however that ends."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from store.locks import locked


def _lease_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.lease")


@contextmanager
def using(folder: Path) -> Iterator[None]:
    """Any number of processes may use one folder. Its lease's time of change says when it was last used."""
    with locked(_lease_of(folder), shared=True) as lease:
        os.utime(lease)
        yield


@contextmanager
def if_unused(folder: Path) -> Iterator[bool]:
    """Whether nobody uses the folder. If so, nobody starts to until the block ends."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(_lease_of(folder), wait=False))
        except BlockingIOError:
            yield False
        else:
            yield True


def last_used(folder: Path) -> float:
    return _lease_of(folder).stat().st_mtime if _lease_of(folder).exists() else 0.0
