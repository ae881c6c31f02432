"""Replaces a file durably, and keeps its permissions."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def sync(path: Path) -> None:
    """Waits until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def copy_permissions(model: Path, path: Path) -> bool:
    """Gives ``path`` the mode, group and owner of ``model``. False if this user may not give the last two."""
    wanted = model.stat()
    for owner in (-1, wanted.st_uid):  # only root can give a file away, but a member can give it to the group
        with suppress(OSError):
            os.chown(path, owner, wanted.st_gid)
    path.chmod(stat.S_IMODE(wanted.st_mode))
    found = path.stat()
    return (found.st_uid, found.st_gid) == (wanted.st_uid, wanted.st_gid)
