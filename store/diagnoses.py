"""What changing one thing at a time has shown about a bug that is still there."""

from dataclasses import dataclass
from enum import StrEnum


class TorchLayer(StrEnum):
    EAGER = "eager"
    DYNAMO = "dynamo"
    AOT_AUTOGRAD = "aot_autograd"
    DECOMPOSITION = "decomposition"
    INDUCTOR = "inductor"
    EXPORT = "export"
    TORCHSCRIPT = "torchscript"
    FX = "fx"


class Variation(StrEnum):
    """One change to the way that a script runs."""

    NO_COMPILE = "no_compile"
    NO_EXPORT = "no_export"
    NO_TORCHSCRIPT = "no_torchscript"
    # These three are the names of backends.
    EAGER = "eager"
    AOT_EAGER = "aot_eager"
    DECOMPOSED = "aot_eager_decomp_partition"
    STATIC_SHAPES = "static_shapes"
    EAGER_RANDOM_NUMBERS = "eager_random_numbers"
    OTHER_RANDOM_NUMBERS = "other_random_numbers"  # in eager mode
    EAGER_ROUNDING = "eager_rounding"
    ON_GPU = "on_gpu"


@dataclass(frozen=True)
class Experiment:
    variation: Variation
    shows: bool | None  # the bug. None if the script neither showed it nor passed
    run: str  # Run.id


class Fact(StrEnum):
    """What a diagnosis can find that calls for a label."""

    COMPILER = "compiler"
    DYNAMO = "dynamo"
    AOT_AUTOGRAD = "aot_autograd"
    DECOMPOSITION = "decomposition"
    INDUCTOR = "inductor"
    CPU_INDUCTOR = "cpu_inductor"
    DYNAMIC_SHAPES = "dynamic_shapes"
    REGRESSION = "regression"
    CRASH = "crash"
    SILENT = "silent"
    SERIOUS = "serious"


class NumericCause(StrEnum):
    ROUNDING = "rounding"
    RANDOM_NUMBERS = "random_numbers"


@dataclass(frozen=True)
class Numerics:
    expected: bool  # probably. It is advice, and closes nothing
    cause: NumericCause | None = None
    eager_error: float | None = None  # the root mean square of the difference from the result in float64
    compiled_error: float | None = None
    accepted_error: float | None = None  # the largest compiled error that PyTorch's own measure accepts


@dataclass(frozen=True)
class Duplicate:
    """Another issue of the repository whose runs show this bug."""

    number: int
    title: str
    is_open: bool
    is_older: bool
    shared: str  # what the two have in common, as in "both fail in `div` of `torch/_inductor/lowering.py`"
    symptom: str  # what its script does


@dataclass(frozen=True)
class Diagnosis:
    layer: TorchLayer | None = None
    experiments: tuple[Experiment, ...] = ()
    subsystem: str = ""  # that torch's compiler bisector blames, such as "lowerings"
    operator: str = ""  # or the pass, at which the bisector ended or which the error names
    frame: str = ""  # the innermost one of torch, as in "torch/nn/functional.py:1704 in relu"
    numerics: Numerics | None = None
    duplicates: tuple[Duplicate, ...] = ()  # oldest first

    def shows(self, variation: Variation) -> bool | None:
        """None also if it was not tried."""
        return next((tried.shows for tried in self.experiments if tried.variation == variation), None)

    @property
    def duplicate_of(self) -> Duplicate | None:
        """The oldest open issue with this bug, if that is another."""
        return next((other for other in self.duplicates if other.is_open and other.is_older), None)
