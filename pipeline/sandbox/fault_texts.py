"""How torch, CUDA and NCCL word the faults of a GPU or its driver."""

from pipeline.text.cues import Cue
from store.runs import Fault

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
        r"|CUDA unknown error - this may be due|Found no NVIDIA driver|Error 802: system not yet initialized"
        r"|CUDA driver initialization failed",
        (
            "CUDA error: uncorrectable ECC error encountered",
            "No CUDA GPUs are available",
            "CUDA driver initialization failed, you might not have a CUDA gpu.",
        ),
        ("CUDA error: device-side assert triggered",),
        verbatim=True,
    ),
    Fault.TOO_FEW: Cue(
        "it needs more GPUs than it was given",
        r"invalid device ordinal|Duplicate GPU detected|Invalid device id\b|but torch\.cuda\.device_count\(\) is \d"
        r"|Multiple Ranks are using the same GPU|device_id \S+ is out of range",
        (
            "CUDA error: invalid device ordinal",
            "Duplicate GPU detected : rank 1 and rank 0 both on CUDA device 1e0",
            "Multiple Ranks are using the same GPU/Partition.",
            "device_id cuda:1 is out of range. Please use a device index less than the number of accelerators",
        ),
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
    Fault.OLD_GPU: Cue(
        "the GPU is too old for this script",
        r"does not support bfloat16 compilation natively|only supports Ampere GPUs or newer"
        r"|only supports gpu architectures in the range",
        (
            "Tesla T4 does not support bfloat16 compilation natively, skipping",
            "FlashAttention only supports Ampere GPUs or newer.",
        ),
        ("FlashAttention only supports fp16 and bf16 data type",),
        verbatim=True,
    ),
    Fault.OUT_OF_MEMORY: Cue(
        "the GPU has too little memory",
        # No GPU has an exabyte, so asking for one is the script's or torch's own mistake.
        r"CUDA (error: )?out of memory(?!\. Tried to allocate more than 1EB)|Cuda failure (2 )?'out of memory'"
        r"|CU(BLAS|DNN)_STATUS_\w*ALLOC\w*_FAILED|NOT_INITIALIZED when calling `cublasCreate",
        (
            "CUDA out of memory. Tried to allocate 20.00 MiB.",
            "CUDA error: out of memory",
            "Cuda failure 'out of memory'",
            "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
            "CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`",
        ),
        ("out of resource: shared memory", "CUDA out of memory. Tried to allocate more than 1EB memory."),
        verbatim=True,
    ),
}
WORDS = {fault: cue.meaning for fault, cue in _CUES.items()} | {
    Fault.NO_CUDA: "the build cannot use a GPU here",
    Fault.CROWDED: "other processes hold the GPU's memory",
    Fault.SET_ASIDE: "every GPU that could run it was set aside",
    Fault.OUT_OF_TIME: "the issue's time had run out",
}


def fault_in(text: str) -> Fault | None:
    return next((fault for fault, cue in _CUES.items() if cue.search(text)), None)
