"""A program that keeps a folder of fork servers alive until it has been idle for a while. See lingering.py."""

import fcntl
import os
import shutil
import sys
import time


def wait_until_idle(folder: str, seconds: float) -> None:
    with open(os.path.join(folder, "users"), "rb") as users:
        while True:
            fcntl.flock(users, fcntl.LOCK_EX)  # waits until nobody uses it
            left = os.fstat(users.fileno()).st_mtime + seconds - time.time()
            if not 0 < left <= seconds:  # past that, the clock was set back
                shutil.rmtree(folder, ignore_errors=True)
                return
            fcntl.flock(users, fcntl.LOCK_UN)
            time.sleep(left)


if __name__ == "__main__" and not os.fork():
    os.setsid()
    wait_until_idle(sys.argv[1], float(sys.argv[2]))
