"""A request for one run."""

import math
from dataclasses import dataclass
from typing import Protocol

from pipeline.scripts.demands import compiles
from store.issues import digest
from store.runs import Capability, Environment, Mode, Run, RunKey

# Raise one of these when inside/observer.py records more or otherwise, so that stored runs are made again: the second
# if only scripts that compile are affected.
_OBSERVER, _OBSERVER_OF_DYNAMO = 4, 1


@dataclass(frozen=True)
class Job:
    script: str
    environment: Environment
    mode: Mode = Mode.WARM
    seed: int = 0  # for Python's, NumPy's and torch's generators, and for hashing in a cold run
    attempt: int = 0  # tells apart repeats that are otherwise the same
    gpus: int = 0
    seconds: float | None = None  # in place of the configured time limit
    patience: float = math.inf  # seconds too, which can only shorten that limit
    reuses_kernels: bool = False  # of its own earlier warm runs; its time then says little about a first run
    variant_of: str = ""  # a script from which this one is made, and whose kernels it shares
    observing: bool = False  # record `Observations`; otherwise the script runs exactly as it is written

    @property
    def is_cold(self) -> bool:
        return self.mode == Mode.COLD or self.environment.fails(Capability.WARM)

    @property
    def key(self) -> RunKey:
        version = _OBSERVER + _OBSERVER_OF_DYNAMO if compiles(self.script) else _OBSERVER
        observer = version if self.observing else 0
        mode = Mode.COLD if self.is_cold else Mode.WARM
        return RunKey(digest(self.script), self.environment.id, mode, self.seed, self.attempt, observer)


class Runner(Protocol):
    """Makes runs, side by side where it can, and returns them in order."""

    def __call__(self, jobs: list[Job], /) -> list[Run]: ...
