"""Tells when a run on a GPU failed because of the machine."""

import re

from pipeline.sandbox.jobs import Job
from pipeline.scripts.demands import uses_inductor
from pipeline.text.cues import Cue
from store.runs import Capability, Fault, Run

# The first that matches wins. Each meaning is said to the user.
_CUES = {
    Fault.NO_KERNELS: Cue(
        "the build has no kernels for this GPU",
        r"no kernel image is available|is not compatible with the current PyTorch installation",
        ("CUDA error: no kernel image is available for execution on the device",),
        ("CUDA error: an illegal memory access was encountered",),
        verbatim=True,
    ),
    Fault.OLD_DRIVER: Cue(
        "the driver is too old for this build",
        r"driver on your system is too old|driver version is insufficient|compiled with an unsupported toolchain",
        (
            "The NVIDIA driver on your system is too old (found version 11040).",
            "CUDA error: the provided PTX was compiled with an unsupported toolchain.",
        ),
        ("Triton Error [CUDA]: invalid argument",),
        verbatim=True,
    ),
    Fault.DRIVER_MISMATCH: Cue(
        "the driver does not match its libraries",
        r"Error 80[34]\b|unsupported display driver / cuda driver combination|Driver/library version mismatch",
        ("Unexpected error from cudaGetDeviceCount(). Error 803: system has unsupported display driver",),
        ("Error 8030",),
        verbatim=True,
    ),
    Fault.BUSY: Cue(
        "the GPU is busy",
        r"busy or unavailable",
        (
            "CUDA error: CUDA-capable device(s) is/are busy or unavailable",
            "all CUDA-capable devices are busy or unavailable",
        ),
        ("Resource temporarily unavailable",),
        verbatim=True,
    ),
    Fault.BROKEN_DEVICE: Cue(
        "the GPU does not work",
        r"uncorrectable (ECC|NVLink) error|fallen off the bus|GPU is lost|No CUDA GPUs are available"
        r"|CUDA unknown error - this may be due|Found no NVIDIA driver|Error 802: system not yet initialized",
        ("CUDA error: uncorrectable ECC error encountered", "No CUDA GPUs are available"),
        ("CUDA error: device-side assert triggered",),
        verbatim=True,
    ),
    Fault.TOO_FEW: Cue(
        "it needs more GPUs than it was given",
        r"invalid device ordinal|Duplicate GPU detected|Invalid device id\b|but torch\.cuda\.device_count\(\) is \d",
        ("CUDA error: invalid device ordinal", "Duplicate GPU detected : rank 1 and rank 0 both on CUDA device 1e0"),
        ("Expected all tensors to be on the same device",),
        verbatim=True,
    ),
    Fault.NO_TRITON: Cue(
        "Triton does not work here",
        r"Cannot find a working triton installation|No module named 'triton'|too old to be supported by the triton"
        r"|libcuda\.so cannot (be )?found|Failed to find C compiler|cannot find -lcuda",
        ("Cannot find a working triton installation.", "AssertionError: libcuda.so cannot found!"),
        ("triton.compiler.errors.CompilationError: at 5:4",),
        verbatim=True,
    ),
    Fault.OUT_OF_MEMORY: Cue(
        "the GPU has too little memory",
        r"CUDA (error: )?out of memory|CUBLAS_STATUS_ALLOC_FAILED|Cuda failure 2 'out of memory'",
        ("CUDA out of memory. Tried to allocate 20.00 MiB.", "CUDA error: out of memory"),
        ("out of resource: shared memory, Required: 131072",),
        verbatim=True,
    ),
}
WORDS = {fault: cue.meaning for fault, cue in _CUES.items()} | {
    Fault.NO_CUDA: "the build cannot use a GPU here",
    Fault.CROWDED: "other processes hold the GPU's memory",
    Fault.SET_ASIDE: "every GPU that could run it was set aside",
    Fault.OUT_OF_TIME: "the issue's time had run out",
}

_SIZE = r"([\d.]+) (bytes|KiB|MiB|GiB)"
_UNITS = {"bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
# In the words of 2.1 and later, and in the older ones.
_TOTAL = re.compile(rf"total capac\w+ of {_SIZE}|{_SIZE} total capacity")
_FREE = re.compile(rf"{_SIZE} (?:is )?free")
_OURS = re.compile(rf"{_SIZE} (?:is allocated by PyTorch|is reserved by PyTorch|reserved in total|cached)")
# What is neither free nor in torch's allocator is our own CUDA context up to this size, and past it somebody else's.
_CONTEXT_BYTES = 1.5 * (1 << 30)


def fault_in(text: str) -> Fault | None:
    return next((fault for fault, cue in _CUES.items() if cue.search(text)), None)


def fault_of(run: Run) -> Fault | None:
    """Also when the script caught the error, or torch only warned and went on without the GPU."""
    errors = [*run.errors]
    if run.observed:
        errors += [error for chain in run.observed.caught for error in chain]
        errors += filter(
            None, (error for twin in run.observed.twins for error in (twin.eager_error, twin.compiled_error))
        )
    said = "\n".join([*(error.message for error in errors), *run.warnings, run.stderr])
    fault = fault_in(said)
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
