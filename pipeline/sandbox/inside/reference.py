"""Base class of the ways to get the eager result that a compiled call is compared with."""

from __future__ import annotations

from typing import Any

from .comparison import Comparison
from .results import Inputs

UNINITIALISED = (".empty(", "new_empty", "empty_like", "empty_strided", "empty_permuted", "empty.", "import empty")


class Reference:
    def __init__(self, source: str) -> None:
        self.with_gradients = ".backward(" in source or ".grad(" in source
        self.reads_uninitialised = any(call in source for call in UNINITIALISED)

    def call(self, compiled: Any, eager: Any, line: int, inputs: Inputs) -> Any:
        """Makes the script's call, and returns or raises as that does."""
        raise NotImplementedError

    def uncompared(self, compiled: Any, eager: Any) -> Any:
        """What to call once the limit of comparisons is reached."""
        return compiled

    def comparisons(self) -> list[Comparison]:
        """One for each call, with its line. It is asked when the script has ended."""
        raise NotImplementedError
