"""The NVIDIA GPUs of this machine."""

from pathlib import Path


def local_gpus() -> list[int]:
    """The numbers N of the /dev/nvidiaN devices."""
    return sorted(int(path.name.removeprefix("nvidia")) for path in Path("/dev").glob("nvidia[0-9]*"))
