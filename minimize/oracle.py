"""The protocol through which the reducer has candidates run and judged."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class CheckResult:
    holds: bool
    runs: int = 1


class Oracle(Protocol):
    """Says whether a script still shows the bug. It is sent to other processes, so it must pickle."""

    @property
    def checks(self) -> int:
        """How many independent checks a script must pass. They are asked in order, unless workers are idle."""

    def admits(self, script: str) -> bool:
        """Whether the script may be run at all. This runs nothing."""

    def check(self, script: str, index: int) -> CheckResult: ...

    def observe(self, script: str) -> str:
        """What the script prints when it runs as plain Python, with no compiler in the way."""
