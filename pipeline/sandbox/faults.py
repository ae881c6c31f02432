"""Tells when a run on a GPU failed because of the machine."""

import re

from pipeline.sandbox.fault_texts import fault_in
from pipeline.sandbox.jobs import Job
from pipeline.scripts.demands import uses_inductor
from store.runs import Capability, Fault, Run

_SIZE = r"([\d.]+) (bytes|KiB|MiB|GiB)"
_UNITS = {"bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
# In the words of 2.1 and later, and in the older ones.
_TOTAL = re.compile(rf"total capac\w+ of {_SIZE}|{_SIZE} total capacity")
_FREE = re.compile(rf"{_SIZE} (?:is )?free")
_OURS = re.compile(rf"{_SIZE} (?:is allocated by PyTorch|is reserved by PyTorch|reserved in total|cached)")
# What is neither free nor in torch's allocator is our own CUDA context up to this size, and past it somebody else's.
_CONTEXT_BYTES = 1.5 * (1 << 30)


def fault_of(run: Run, script: str) -> Fault | None:
    """Also when the script caught the error, or torch only warned and went on without the GPU."""
    errors = [*run.errors]
    if run.observed:
        errors += [error for chain in run.observed.caught for error in chain]
        errors += filter(
            None, (error for twin in run.observed.twins for error in (twin.eager_error, twin.compiled_error))
        )
    said = "\n".join([*(error.message for error in errors), *run.warnings, run.stderr])
    fault = fault_in(said)
    if fault == Fault.BROKEN_DEVICE and "CUDA_VISIBLE_DEVICES" in script and "No CUDA GPUs" in said:
        return Fault.TOO_FEW  # it has chosen a card that it was not given
    return Fault.CROWDED if fault == Fault.OUT_OF_MEMORY and _is_crowded(said) else fault


def _is_crowded(said: str) -> bool:
    """An error without figures comes from the driver, when there is no room even to start."""
    message = next((line for line in said.splitlines() if _TOTAL.search(line)), "")
    total, free, ours = (_bytes(pattern, message) for pattern in (_TOTAL, _FREE, _OURS))
    return not message or total - free - ours > _CONTEXT_BYTES


def _bytes(pattern: re.Pattern[str], message: str) -> float:
    sizes = [list(filter(None, groups)) for groups in pattern.findall(message)]
    return sum(float(number) * _UNITS[unit] for number, unit in sizes)


def lack_for(job: Job, gpus: int) -> Fault | None:
    """Why it must not be run with so many GPUs. Without them it could fall back to the CPU, and pass."""
    works = job.environment.capabilities
    if not job.gpus:
        return None
    if Capability.CUDA not in works:
        return Fault.NO_CUDA
    if gpus < job.gpus:
        return Fault.TOO_FEW
    return Fault.NO_TRITON if uses_inductor(job.script) and Capability.TRITON not in works else None


def refused(job: Job, fault: Fault) -> Run:
    """Stands for a run that was not made."""
    return Run(job.key, job.environment.release, job.environment.build, fault=fault)
