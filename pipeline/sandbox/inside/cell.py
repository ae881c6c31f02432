"""The namespaces of one run, inside those of its server, so that no two runs share anything."""

from __future__ import annotations

import os
import resource
import shutil
from typing import Any

from . import linux

WARM_CACHE = "/opt/torchscrub-cache"
_MB = 1 << 20
_O_PATH = getattr(os, "O_PATH", 0o10000000)  # conda-forge's older Pythons were built without the name
# Files this large are precompiled headers, which Inductor only reads. It may rewrite the small ones.
_LINK_FROM = 256 * 1024


def inductor_cache() -> str:
    """Inductor keeps its precompiled headers here whatever TORCHINDUCTOR_CACHE_DIR says."""
    return os.path.join(os.environ["TMPDIR"], "torchinductor_" + os.environ["USER"])


def seed_inductor_cache() -> None:
    def copy_or_link(source: str, target: str) -> None:
        if os.path.getsize(source) >= _LINK_FROM:
            os.symlink(source, target)
        else:
            shutil.copy(source, target)

    if os.path.isdir(WARM_CACHE):
        shutil.copytree(WARM_CACHE, inductor_cache(), copy_function=copy_or_link)


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)


def enter(request: dict[str, Any]) -> None:
    """Gives this process new namespaces and empty temporary folders. Its next child is process 1."""
    user, group = os.getuid(), os.getgid()
    linux.unshare(linux.NEW_USER | linux.NEW_MOUNT | linux.NEW_PID | linux.NEW_IPC | linux.NEW_NET | linux.NEW_UTS)
    _write("/proc/self/setgroups", "deny")
    _write("/proc/self/uid_map", f"{user} {user} 1")
    _write("/proc/self/gid_map", f"{group} {group} 1")
    covered = {path: os.open(path, _O_PATH) for path in request["folders"] if path.startswith(("/tmp/", "/dev/shm/"))}
    # conda's OpenMP registers each fork in /dev/shm by process id, so that must be new before the first fork.
    for folder in ("/tmp", "/dev/shm"):
        linux.mount("tmpfs", folder, "tmpfs", linux.NOSUID | linux.NODEV, f"size={request['disk_mb']}m,nr_inodes=100k")
    linux.mount("devpts", "/dev/pts", "devpts", linux.NOSUID | linux.NOEXEC, "newinstance,ptmxmode=0666,max=64")
    for path, descriptor in covered.items():  # an environment that lives under /tmp
        linux.bind(descriptor, path)
        os.close(descriptor)


def furnish() -> None:
    """As process 1: what only a member of the new pid namespace can set up."""
    linux.mount("proc", "/proc", "proc", linux.NOSUID | linux.NODEV | linux.NOEXEC)
    _write("/proc/sys/user/max_user_namespaces", "0")
    linux.start_loopback()


def confine(request: dict[str, Any]) -> None:
    """As the script's process: limits that it cannot raise again."""
    with open("/proc/self/statm") as statm:
        in_use = int(statm.read().split()[5]) * resource.getpagesize()
    # RLIMIT_AS would break CUDA builds, which reserve far more address space than they use.
    limits = {
        resource.RLIMIT_DATA: in_use + (request["memory_mb"] + request["headroom_mb"]) * _MB,
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: request["disk_mb"] * _MB,
    }
    if request["isolated"]:
        # Outside a user namespace this would count all of the user's processes.
        limits[resource.RLIMIT_NPROC] = request["processes"]
        linux.drop_capabilities()
        linux.forbid_system_calls()
    for which, value in limits.items():
        hard = resource.getrlimit(which)[1]
        value = value if hard == resource.RLIM_INFINITY else min(value, hard)
        resource.setrlimit(which, (value, value))
    _write("/proc/self/oom_score_adj", "1000")  # when the machine runs out, the script goes first


def disk_is_full() -> bool:
    usages = [os.statvfs(folder) for folder in ("/tmp", "/dev/shm")]
    return any(usage.f_bavail == 0 or usage.f_favail == 0 for usage in usages)
