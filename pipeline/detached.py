"""Starts one of our modules in a process that outlives its starter, such as a closed dashboard."""

import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import IO


def start_detached(
    module: str, arguments: Sequence[str], log: IO[bytes], wrapper: Sequence[str] = (), pass_fds: Sequence[int] = ()
) -> int:
    """Returns the process id. ``wrapper`` is a command that runs the rest of the line."""
    command = [*wrapper, sys.executable, "-P", "-m", module, *arguments]
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=pass_fds, start_new_session=True
    )
    threading.Thread(target=process.wait, daemon=True).start()  # or it would stay as a zombie
    return process.pid
