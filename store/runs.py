"""Environments, and the raw runs made in them. Outcomes are derived from these, never stored in them."""

from dataclasses import dataclass
from enum import StrEnum

from store.issues import digest
from store.observations import Observations, Raised


class Capability(StrEnum):
    EAGER = "eager"
    NUMPY = "numpy"
    DYNAMO = "dynamo"
    INDUCTOR = "inductor"
    VECTORS = "vectors"  # Inductor writes SIMD code for the CPU
    GLOO = "gloo"
    CUDA = "cuda"  # it has run a kernel on this machine's GPU
    TRITON = "triton"
    # These five are about torchscrub's own means, which canaries check.
    WARM = "warm"  # a fork of a warm process does what a new process does
    COMPARISON = "comparison"  # a compiled call's difference from eager mode is seen
    GPU_COMPARISON = "gpu_comparison"
    GRAPH_BREAKS = "graph_breaks"
    RECOMPILES = "recompiles"


@dataclass(frozen=True)
class Environment:
    """One torch release, installed and probed."""

    id: str  # changes whenever torch, Python or any installed package does
    name: str
    release: str  # plain: 2.1.2. A build that is none has a suffix: 2.9.0.dev20250801, 2.9.0a0 or 2.8.0+local
    build: str  # exact: torch.__version__ and the commit
    python: str
    python_version: str
    source: str
    folders: tuple[str, ...]  # all that the sandbox must show for the interpreter to work
    capabilities: tuple[Capability, ...] = ()
    problems: tuple[tuple[Capability, str], ...] = ()
    cache: str = ""  # the folder of its warmed Inductor cache
    packages: tuple[tuple[str, str], ...] = ()  # the import name and version of each that layers added on request
    layers: tuple[str, ...] = ()  # more entries for the import path, below the folder of all layers
    early_layers: tuple[str, ...] = ()  # those of them that replace a package, and so must be there before torch loads
    made_here: bool = False  # its torch is in a source tree, or was installed from a file
    mounts: tuple[tuple[str, str], ...] = ()  # of an overlay: a folder, and the path at which the sandbox shows it

    @property
    def base_id(self) -> str:
        """The id of the build alone, without what marks layers or a GPU."""
        return self.id.partition("+")[0]

    def fails(self, capability: Capability) -> bool:
        """Whether it was tried and found not to work."""
        return any(part == capability for part, _ in self.problems)


class Mode(StrEnum):
    WARM = "warm"  # a fork of a process that has imported torch
    COLD = "cold"  # a new interpreter


class Limit(StrEnum):
    TIME = "time"
    MEMORY = "memory"
    PROCESSES = "processes"
    DISK = "disk"
    OUTPUT = "output"


class Fault(StrEnum):
    """Why a run says nothing about torch, or was not made at all. Such a run is never used again."""

    NO_CUDA = "no_cuda"
    NO_KERNELS = "no_kernels"
    NO_TRITON = "no_triton"
    OLD_GPU = "old_gpu"
    OLD_DRIVER = "old_driver"
    DRIVER_MISMATCH = "driver_mismatch"
    BUSY = "busy"
    CROWDED = "crowded"
    BROKEN_DEVICE = "broken_device"
    OUT_OF_MEMORY = "out_of_memory"
    TOO_FEW = "too_few"
    SET_ASIDE = "set_aside"
    OUT_OF_TIME = "out_of_time"

    @property
    def may_pass(self) -> bool:
        """Whether another moment or another GPU could do better."""
        return self in (Fault.DRIVER_MISMATCH, Fault.BUSY, Fault.CROWDED, Fault.BROKEN_DEVICE, Fault.SET_ASIDE)


@dataclass(frozen=True)
class RunKey:
    script: str  # the script's digest
    environment: str  # Environment.id
    mode: Mode
    seed: int
    attempt: int
    observer: int = 0  # the version of what was observed in it; 0 for the plain script


@dataclass(frozen=True)
class Run:
    key: RunKey
    release: str
    build: str
    exit_code: int | None = None
    signal: str | None = None
    limit: Limit | None = None
    limit_value: float | None = None  # in seconds, megabytes or processes: a higher setting calls for a new run
    errors: tuple[Raised, ...] = ()  # the one that ended the script first, then its causes
    warnings: tuple[str, ...] = ()
    stdout: str = ""
    stderr: str = ""
    seconds: float = 0.0
    gpus: tuple[int, ...] = ()  # the numbers of the devices that it could see
    hardware: str = ""  # their model and driver; the CUDA version is part of `build`
    node: str = ""  # the start of Ray's id for it, on a cluster
    observed: Observations | None = None  # None for a plain run, and for one that died before it could tell
    devices: tuple[str, ...] = ()  # the ids of its GPUs
    fault: Fault | None = None
    blind: tuple[Capability, ...] = ()  # symptoms that cannot be seen in its environment

    @property
    def id(self) -> str:
        key = self.key
        parts = (key.script, key.environment, key.mode, key.seed, key.attempt, self.limit, self.limit_value)
        return digest(*parts, *filter(None, (key.observer, self.fault)))

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and self.limit is None
