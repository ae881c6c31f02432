"""The NVIDIA GPUs of this machine, as NVML tells of them, and what a sandbox must show for one to work."""

import ctypes
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.environments.cuda import usable_cuda

_SHARED_DEVICES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")
_MIG_MINORS = Path("/proc/driver/nvidia-caps/mig-minors")
# Where some Kubernetes providers put the driver, which the loader's cache does not know of.
_DRIVER_FOLDERS = ("/usr/local/nvidia/lib64", "/usr/local/nvidia/lib")


@dataclass(frozen=True)
class Gpu:
    id: str  # as CUDA_VISIBLE_DEVICES takes it: a UUID, or a number for one that only Ray knows of
    index: int  # NVML's, of the whole card
    minor: int  # the N of /dev/nvidiaN, which is often another
    model: str = "an unknown GPU"
    driver: str = ""
    instance: tuple[int, int] | None = None  # of a part of a card (MIG): its GPU and compute instance
    cuda: int | None = None  # the newest major version of CUDA that works with this card and its driver


def driver_folders() -> list[str]:
    """Those with the driver's libraries that a program finds only through LD_LIBRARY_PATH."""
    folders = dict.fromkeys([*os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep), *_DRIVER_FOLDERS])
    return [folder for folder in folders if os.path.isabs(folder) and os.path.exists(f"{folder}/libcuda.so.1")]


@cache
def machine_gpus() -> tuple[Gpu, ...]:
    """All that work. With no driver, or one that does not match its library, there are none."""
    for library in (*(f"{folder}/libnvidia-ml.so.1" for folder in driver_folders()), "libnvidia-ml.so.1"):
        with suppress(OSError):
            ctypes.CDLL(library)  # pynvml asks for it by name alone, and gets this one
            return _ask_nvml()
    return ()


def _ask_nvml() -> tuple[Gpu, ...]:
    import pynvml

    found: list[Gpu] = []
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        for index in range(pynvml.nvmlDeviceGetCount()):
            with suppress(pynvml.NVMLError):  # it has fallen off the bus, or belongs to another container
                found += _card(pynvml, index)
        pynvml.nvmlShutdown()
    return tuple(found)


def _card(nvml: Any, index: int) -> Iterator[Gpu]:
    """The card, or its parts if it is split."""
    handle = nvml.nvmlDeviceGetHandleByIndex(index)
    uuid, minor = nvml.nvmlDeviceGetUUID(handle), nvml.nvmlDeviceGetMinorNumber(handle)
    card = Gpu(uuid, index, minor, nvml.nvmlDeviceGetName(handle), nvml.nvmlSystemGetDriverVersion())
    with suppress(nvml.NVMLError):
        driver_cuda = nvml.nvmlSystemGetCudaDriverVersion() // 1000  # 12.4 is 12040
        card = replace(card, cuda=usable_cuda(driver_cuda, nvml.nvmlDeviceGetCudaComputeCapability(handle)))
    is_split = False
    with suppress(nvml.NVMLError):  # most models cannot be
        is_split = nvml.nvmlDeviceGetMigMode(handle)[0] == nvml.NVML_DEVICE_MIG_ENABLE
    if not is_split:
        yield card
        return
    for slot in range(nvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        with suppress(nvml.NVMLError):  # an empty slot
            part = nvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot)
            instance = nvml.nvmlDeviceGetGpuInstanceId(part), nvml.nvmlDeviceGetComputeInstanceId(part)
            yield replace(card, id=nvml.nvmlDeviceGetUUID(part), instance=instance)


def named(names: Sequence[str], present: Sequence[Gpu]) -> list[Gpu]:
    """The GPUs behind Ray's ids or the entries of CUDA_VISIBLE_DEVICES: numbers, and whole or shortened UUIDs."""
    if not present:  # Ray counts as many as it is told to
        return [Gpu(name, int(name), int(name)) for name in names if name.isdecimal()]
    found = []
    for name in filter(None, map(str.strip, names)):
        matching = [gpu for gpu in present if (str(gpu.index) == name if name.isdecimal() else gpu.id.startswith(name))]
        if not matching:
            break  # as CUDA does, which is why -1 hides them all
        found.append(matching[0])
    return found


def visible_gpus() -> list[Gpu]:
    """Those that this process was given, by its user or by Ray."""
    given = os.environ.get("CUDA_VISIBLE_DEVICES")
    return list(machine_gpus()) if given is None else named(given.split(","), machine_gpus())


def local_gpus() -> list[Gpu]:
    """The visible ones that exist."""
    return visible_gpus() if machine_gpus() else []


def common_cuda(gpus: Sequence[Gpu]) -> int | None:
    """The newest major version of CUDA that works with them all. None if NVML does not say."""
    return min((gpu.cuda for gpu in gpus if gpu.cuda), default=None)


def describe(gpus: Sequence[Gpu]) -> str:
    """Their models and the driver's version."""
    drivers = [f"driver {gpu.driver}" for gpu in gpus if gpu.driver]
    return ", ".join(dict.fromkeys([*(gpu.model for gpu in gpus), *drivers]))


def device_files(gpus: Sequence[Gpu], mig_minors: Path = _MIG_MINORS) -> list[str]:
    """All that these GPUs need below /dev."""
    files = [*_SHARED_DEVICES, *(f"/dev/nvidia{gpu.minor}" for gpu in gpus)] if gpus else []
    for gpu in gpus:
        if gpu.instance and mig_minors.exists():
            own = rf"(?m)^gpu{gpu.minor}/gi{gpu.instance[0]}(?:/ci{gpu.instance[1]})?/access (\d+)"
            files += [f"/dev/nvidia-caps/nvidia-cap{minor}" for minor in re.findall(own, mig_minors.read_text())]
    return list(dict.fromkeys(files))
