"""A request for one run."""

import math
import re
from dataclasses import dataclass
from typing import Protocol

from store.issues import digest
from store.runs import Environment, Mode, Run, RunKey

_COMPILES = re.compile(
    r"\bcompile\b|dynamo|inductor|\bexport\b|\bcompiler\b|make_fx|FakeTensor|flex_attention|\.cond\("
)


def compiles(script: str) -> bool:
    """Whether the script is likely to load torch's compiler stack. A wrong guess costs only time."""
    return bool(_COMPILES.search(script))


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

    @property
    def key(self) -> RunKey:
        return RunKey(digest(self.script), self.environment.id, self.mode, self.seed, self.attempt)


class Runner(Protocol):
    """Makes runs, side by side where it can, and returns them in order."""

    def __call__(self, jobs: list[Job], /) -> list[Run]: ...
