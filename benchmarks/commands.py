"""Times the real command, with all the processes that it starts."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

_SAMPLE_SECONDS = 1.0


@dataclass
class Timing:
    seconds: float = 0.0
    core_seconds: float = 0.0  # of the whole machine, since servers leave the process tree. Keep it idle
    driver_mb: int = 0  # the peak resident size of the command's own process
    total_mb: int = 0  # the peak of all its processes, with shared pages counted once
    busy: list[tuple[float, float]] = field(default_factory=list)  # seconds since the start, and the share of all cores
    log: list[tuple[float, str]] = field(default_factory=list)

    def busy_after(self, start: str) -> float:
        """The share of the machine's cores that was in use from the first line that begins with ``start``."""
        since = next(at for at, line in self.log if line.startswith(start))
        shares = [share for at, share in self.busy if at > since]
        return sum(shares) / len(shares)


def _megabytes(driver: psutil.Process) -> tuple[int, int]:
    own = total = 0
    with suppress(psutil.Error):
        own = driver.memory_info().rss
        for process in (driver, *driver.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return own >> 20, total >> 20


def _core_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def timed(*arguments: object, memory: bool = False, checkout: Path | None = None) -> Timing:
    """``checkout`` holds the code to run, if that is not ours. Paths among the ``arguments`` must then be absolute."""
    timing, started, spent = Timing(), time.monotonic(), _core_seconds()
    command = [sys.executable, "-m", "pipeline.cli", *map(str, arguments)]
    variables = {**os.environ, "PYTHONPATH": str(checkout)} if checkout else None
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, cwd=checkout, env=variables
    )

    def listen() -> None:
        for line in process.stderr or ():
            timing.log.append((time.monotonic() - started, line))
            print(f"  {line}", end="", file=sys.stderr)
        process.wait()
        timing.seconds = time.monotonic() - started
        timing.core_seconds = _core_seconds() - spent

    (listener := threading.Thread(target=listen)).start()
    driver = psutil.Process(process.pid)
    psutil.cpu_percent()
    while listener.is_alive():
        listener.join(_SAMPLE_SECONDS)
        timing.busy.append((time.monotonic() - started, psutil.cpu_percent() / 100))
        own, total = _megabytes(driver) if memory else (0, 0)
        timing.driver_mb, timing.total_mb = max(timing.driver_mb, own), max(timing.total_mb, total)
    if process.returncode:
        sys.exit(f"torchscrub {arguments[0]} exited with {process.returncode}")
    return timing
