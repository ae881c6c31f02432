"""As root: becomes ``nobody`` and runs pytest. Usage: as_nobody.py FOLDER... -- PYTEST_ARGUMENT...

Python and the environments may be under root's home. In a mount namespace of this process's own,
the named folders are shown and the closed folders above them are not. The host's modes stay as they are.
"""

import os
import sys
from pathlib import Path

from pipeline.sandbox.inside import linux

NOBODY = 65534


def show(folders):
    closed = {folder: [each for each in folder.parents if not each.stat().st_mode & 0o001] for folder in folders}
    opened = {folder: os.open(folder, os.O_PATH) for folder in sorted(folders) if closed[folder]}
    for outermost in {closed[folder][-1] for folder in opened}:
        linux.mount("tmpfs", str(outermost), "tmpfs", options="mode=755")
    for folder, descriptor in opened.items():
        linux.bind(descriptor, str(folder))


if __name__ == "__main__":
    split = sys.argv.index("--")
    os.umask(0o022)
    linux.unshare(linux.NEW_MOUNT)
    linux.mount("none", "/", flags=linux.RECURSIVE | linux.PRIVATE)
    show({Path(each).resolve() for each in (sys.prefix, sys.base_prefix, *sys.argv[1:split])})
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *sys.argv[split + 1 :]])
