"""Detects and works round a partly hidden /proc, with which the kernel refuses the sandbox a /proc of its own.

Container runtimes cover parts of it, and NVIDIA's covers /proc/driver/nvidia whatever the container's options are.
"""

from pathlib import Path

# The kernel keeps these empty for other file systems, and does not count them as covered.
_MOUNT_POINTS = ("/sys/fs/binfmt_misc", "/fs/nfsd", "/openprom")

REMEDY = (
    "Parts of /proc are covered here, as by NVIDIA's container runtime. The kernel then refuses the sandbox a /proc of "
    "its own, unless another is mounted whole. Start the container with: --volume /proc:/run/whole-proc"
)


def is_proc_covered(mounts: Path = Path("/proc/self/mounts")) -> bool:
    """Whether every procfs that is mounted has something mounted inside it."""
    rows = [line.split()[1:3] for line in mounts.read_text(errors="replace").splitlines()]
    inner = [place for place, _ in rows if not place.endswith(_MOUNT_POINTS)]
    # A cover may itself be a part of a procfs, mounted read-only over itself.
    whole = [place for place, kind in rows if kind == "proc" and Path(place, "self").is_symlink()]
    return all(any(other.startswith(f"{place}/") for other in inner) for place in whole)
