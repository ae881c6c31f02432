"""What a run showed beside its exit code and output. Nothing here depends on what a report says."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True)
class Frame:
    file: str
    line: int
    function: str
    code: str = ""


@dataclass(frozen=True)
class Raised:
    """One exception of a chain."""

    type: str  # without its module
    message: str
    frames: tuple[Frame, ...] = ()  # outermost first


Chain = tuple[Raised, ...]  # an exception, then its causes


@dataclass(frozen=True)
class Statement:
    """A statement of the script that was watched."""

    line: int
    last_line: int
    ended: int = 0  # how often it ran to its end
    printed: str = ""
    swallowed: int = 0  # errors that were raised and caught while it ran


class Difference(StrEnum):
    """How a call of something compiled, scripted, traced or exported differs from the same call in eager mode."""

    NONE = "none"
    ROUNDING = "rounding"  # in the last bit, or by about as much as eager's own values differ from float64
    RANDOM_NUMBERS = "random_numbers"  # they differ, and the call draws some
    UNKNOWN = "unknown"  # they could not be compared
    TYPE = "type"
    SHAPE = "shape"
    DTYPE = "dtype"
    VALUES = "values"
    INPUTS = "inputs"  # what the call did to them
    GRADIENTS = "gradients"
    ALIASING = "aliasing"
    STRIDES = "strides"
    ONLY_EAGER_RAISED = "only_eager_raised"
    ONLY_COMPILED_RAISED = "only_compiled_raised"
    BOTH_RAISED = "both_raised"


@dataclass(frozen=True)
class Twin:
    line: int
    difference: Difference
    compiled: str = ""  # the two sides of the difference, as they print
    eager: str = ""
    eager_error: Raised | None = None
    compiled_error: Raised | None = None
    why: str = ""  # its values were not compared, or could not be expected to agree
    # Root mean square errors against float64: the compiled result's, eager's, and the most that PyTorch accepts.
    rmse: tuple[float, float, float] | None = None


@dataclass(frozen=True)
class Observations:
    caught: tuple[Chain, ...] = ()  # errors that left a statement and did not end the script
    statements: tuple[Statement, ...] = ()
    graph_breaks: tuple[str, ...] = ()  # Dynamo's reasons
    recompiles: tuple[str, ...] = ()  # the failed guards of the function that has the most
    twins: tuple[Twin, ...] = ()
    times_recompiled: int = 0  # of one function. A single recompile can have many failed guards

    def statement_at(self, line: int) -> Statement | None:
        """The innermost statement that holds the line."""
        around = [statement for statement in self.statements if statement.line <= line <= statement.last_line]
        return min(around, key=lambda statement: statement.last_line - statement.line, default=None)
