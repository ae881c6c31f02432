"""Which observation is the bug."""

from dataclasses import dataclass
from enum import StrEnum

from store.observations import Difference, Raised


class SymptomKind(StrEnum):
    EXCEPTION = "exception"
    CRASH = "crash"
    HANG = "hang"
    MEMORY = "memory"
    WRONG_RESULT = "wrong_result"
    GRAPH_BREAK = "graph_break"
    RECOMPILE = "recompile"
    WARNING = "warning"
    MISSING_ERROR = "missing_error"


@dataclass(frozen=True)
class Symptom:
    """How to tell the bug in a run of one particular script. Each kind uses a few of the fields."""

    kind: SymptomKind
    description: str
    reported: bool = True  # False when the report describes no symptom and this one was learned from a run
    quoted: bool = False  # the report has its very words or values
    lines: tuple[int, ...] = ()  # of the script, which led to the bug and must run to their end once it is fixed
    errors: tuple[Raised, ...] = ()  # an error, warning or graph break that matches any of these is the bug
    exact: bool = False  # the report is about the message's wording, so a reworded message is no match
    seen: tuple[Raised, ...] = ()  # the chain from a run that showed the bug, to know it under other wording
    check: str = ""  # the start of the message of the assertion that we added
    own_assertion: bool = False  # the bug is the script's own assertion failing
    output: tuple[str, ...] = ()  # lines that the bug prints
    right_output: tuple[str, ...] = ()  # what is printed in their place without it, if that is known
    differences: tuple[Difference, ...] = ()  # between a compiled call and its eager twin
    count: int = 0  # how many recompiles, or how many calls that should have raised
    ignored: tuple[str, ...] = ()  # words of the graph breaks that the script asks for
    beside: tuple[Raised, ...] = ()  # other errors that the script caught where the bug showed, such as a control's
    correct_error: Raised | None = None  # raising this is the correct behaviour
