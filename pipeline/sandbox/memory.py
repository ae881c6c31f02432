"""Caps the memory of all of a run's processes together: by a cgroup where one can be had, else by watching."""

import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Protocol

import psutil

_MOUNT = Path("/sys/fs/cgroup")
_PREFIX = "torchscrub-"
# For cgroups 2 and 1: the files of the limit and the usage, and the counter of cache that the kernel can take back.
_ACCOUNTS = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


class Cap(Protocol):
    def exceeded(self) -> bool:
        """Whether the run must be stopped now."""

    def killed(self) -> bool:
        """Whether the kernel has ended one of the run's processes at the cap."""


class _Watchdog:
    """Adds up what the processes do not share with their server. A quick script can overshoot between looks."""

    def __init__(self, supervisor: int, megabytes: int) -> None:
        self._supervisor, self._limit = supervisor, megabytes << 20

    def exceeded(self) -> bool:
        used = 0
        with suppress(psutil.NoSuchProcess):
            for process in psutil.Process(self._supervisor).children(recursive=True):
                with suppress(psutil.Error):
                    used += self._share(process)
        return used > self._limit

    def _share(self, process: psutil.Process) -> int:
        resident = process.memory_info().rss
        try:
            return process.memory_full_info().pss if resident > self._limit // 256 else 0  # that figure is slow to get
        except psutil.AccessDenied:  # it has made itself undumpable
            return resident

    def killed(self) -> bool:
        return False


class _Cgroup:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def exceeded(self) -> bool:
        return self.killed()

    def killed(self) -> bool:
        events = next(
            path for name in ("memory.events", "memory.oom_control") if (path := self._folder / name).exists()
        )
        return bool(re.search(r"^oom_kill [1-9]", events.read_text(), re.MULTILINE))


def _own_cgroups() -> list[Path]:
    """Where this process's memory may be accounted, under either version of cgroups."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    return [_MOUNT / controllers / path.lstrip("/") for _, controllers, path in lines if controllers in ("", "memory")]


def available_mb(cgroups: Sequence[Path] | None = None) -> int:
    """The memory that could still be had: the machine's, or less within a container's limit."""
    room = psutil.virtual_memory().available
    for cgroup in _own_cgroups() if cgroups is None else cgroups:
        for folder, (limit, usage, cache) in product((cgroup, *cgroup.parents), _ACCOUNTS):
            with suppress(OSError, ValueError):  # the other version's files, or the limit "max"
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                counters = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                room = min(room, free + int(counters.get(cache, 0)))
    return room >> 20


def usable_cgroup(configured: str) -> Path | None:
    """A cgroup below which we may create others that have a memory limit."""
    for folder in [Path(configured)] if configured else _own_cgroups():
        delegates = folder / "cgroup.subtree_control"
        has_memory = "memory" in delegates.read_text().split() if delegates.exists() else _is_version_1(folder)
        if has_memory and os.access(folder, os.W_OK):
            return folder
    return None


def _is_version_1(folder: Path) -> bool:
    return (folder / "memory.limit_in_bytes").exists()


def remove_abandoned(parent: Path) -> None:
    """Removes the cgroups of workers that were killed."""
    for folder in parent.glob(f"{_PREFIX}*-*"):
        with suppress(OSError, ValueError):
            if not psutil.pid_exists(int(folder.name.split("-")[1])):
                folder.rmdir()


@contextmanager
def capped(supervisor: int, megabytes: int, parent: Path | None) -> Iterator[Cap]:
    """Caps ``supervisor`` and every process that it starts from now on."""
    if parent is None:
        yield _Watchdog(supervisor, megabytes)
        return
    folder = parent / f"{_PREFIX}{os.getpid()}-{uuid.uuid4().hex}"
    try:
        cap: Cap = _Cgroup(folder)
        try:
            folder.mkdir()
            (folder / ("memory.limit_in_bytes" if _is_version_1(folder) else "memory.max")).write_text(f"{megabytes}M")
            for name, value in (("memory.swap.max", "0"), ("memory.memsw.limit_in_bytes", f"{megabytes}M")):
                if (folder / name).exists():
                    (folder / name).write_text(value)
            (folder / "cgroup.procs").write_text(str(supervisor))
        except OSError:
            cap = _Watchdog(supervisor, megabytes)
        yield cap
    finally:
        with suppress(OSError, psutil.Error):
            try:
                folder.rmdir()
            except OSError:  # the supervisor has answered, and is still on its way out
                psutil.Process(supervisor).wait(2)
        with suppress(OSError):
            folder.rmdir()
