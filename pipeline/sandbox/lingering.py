"""A folder of servers that outlasts a short command, so that the next one finds them warm.

A process of its own, the idle timer, holds its lease. Each command holds a shared lock on its file `users`, and touches
that as it leaves. Once nobody has used it for the stated time, the timer ends, and so do the servers and the folder.
"""

import fcntl
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock

from pipeline.sandbox.servers import INSIDE, new_folder
from store.issues import digest
from store.locks import is_held


@contextmanager
def lingering_folder(home: Path, seconds: float, settings: object) -> Iterator[Path]:
    """Only commands with the same ``settings``, and the same code in the sandbox, share one."""
    code = [file.read_text("utf-8") for file in sorted(INSIDE.glob("*.py"))]
    note = home / "lingering" / digest(code, seconds, repr(settings), os.getuid())
    note.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with FileLock(note.with_suffix(".lock")):
            users = _join(Path(note.read_text())) if note.exists() else None
            if not users:
                users = _start(seconds)
                note.write_text(os.path.dirname(users.name))
        stack.enter_context(users)
        stack.callback(os.utime, users.fileno())
        yield Path(users.name).parent


def _join(folder: Path) -> IO[bytes] | None:
    """None if it has ended, or is about to. Anybody could have made a folder of that name since."""
    with suppress(OSError), ExitStack() as stack:
        users = stack.enter_context((folder / "users").open("rb"))
        fcntl.flock(users, fcntl.LOCK_SH | fcntl.LOCK_NB)
        if is_held(folder / "lease") and folder.lstat().st_uid == os.getuid() and (folder / "users").exists():
            stack.pop_all()
            return users
    return None


def _start(seconds: float) -> IO[bytes]:
    with new_folder() as (folder, lease):
        users = (folder / "users").open("wb")
        fcntl.flock(users, fcntl.LOCK_SH)
        command = [
            sys.executable,
            "-I",
            "-S",
            str(Path(__file__).with_name("idle_timer.py")),
            str(folder),
            str(seconds),
        ]
        nowhere = subprocess.DEVNULL
        subprocess.run(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, pass_fds=[lease], cwd="/", check=True)
    return users
