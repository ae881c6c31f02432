"""The NVIDIA GPUs of this machine."""

import re
from collections.abc import Sequence
from pathlib import Path

_DRIVER = Path("/proc/driver/nvidia")


def local_gpus() -> list[int]:
    """The numbers N of the /dev/nvidiaN devices."""
    return sorted(int(path.name.removeprefix("nvidia")) for path in Path("/dev").glob("nvidia[0-9]*"))


def devices_for(assigned: Sequence[int], present: Sequence[int]) -> list[int]:
    """Ray counts a node's GPUs from 0, while a container may have been given only /dev/nvidia5."""
    return [present[index] if index < len(present) else index for index in assigned]


def describe(gpus: Sequence[int], driver: Path = _DRIVER) -> str:
    """The models of these devices and the driver's version, as the kernel module gives them."""
    models = {}
    for path in driver.glob("gpus/*/information"):
        facts = dict(re.findall(r"^([\w ]+):\s*(.*?)\s*$", path.read_text(errors="replace"), re.MULTILINE))
        models[facts.get("Device Minor")] = facts.get("Model")
    file = driver / "version"
    version = re.search(r"\s(\d{3,}\.[\d.]+)\s", file.read_text(errors="replace")) if file.exists() else None
    names = dict.fromkeys(models.get(str(gpu)) or "an unknown GPU" for gpu in gpus)
    return ", ".join([*names, *([f"driver {version[1]}"] if gpus and version else [])])
