"""A program that clears up after a driver that was killed. Ray would leave two agents and its folder behind.

It is given the folder as its argument and process ids on standard input, which ends when the driver does.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress

_TRIES = 3  # Ray's workers follow within moments, and may write a last log meanwhile


def main(folder: str) -> None:
    processes = []
    for line in sys.stdin:
        with suppress(OSError):
            processes.append(os.pidfd_open(int(line)))  # unlike its id, this can never come to mean another process
    for process in processes:
        with suppress(OSError):
            signal.pidfd_send_signal(process, signal.SIGKILL)
    for _ in range(_TRIES):
        if os.path.exists(folder):
            time.sleep(1)
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
