"""Makes one run again, as a sweep made it: the same text, mode and seed. It needs neither a store nor Ray."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.config import Config
from pipeline.environments.allowance import load_allowance
from pipeline.execution import specs
from pipeline.execution.environments import Environments
from pipeline.execution.layers import Layers
from pipeline.sandbox.check import working_sandbox
from pipeline.scripts.imports import needed_modules
from store.runs import Limit, Mode, Run


@dataclass(frozen=True)
class Replay:
    """All that a run depends on beside its script."""

    release: str
    seed: int = 0
    cold: bool = False
    observed: bool = False
    seconds: float | None = None  # in place of the configured time limit

    @classmethod
    def of(cls, run: Run) -> "Replay":
        seconds = run.limit_value if run.limit == Limit.TIME else None
        return cls(run.release, run.key.seed, run.key.mode == Mode.COLD, bool(run.key.observer), seconds)

    def options(self) -> list[str]:
        """As `torchscrub replay` takes them."""
        options = ["--release", self.release]
        if self.seed:
            options += ["--seed", str(self.seed)]
        if self.cold:
            options.append("--cold")
        if self.observed:
            options.append("--observed")
        if self.seconds:
            options += ["--seconds", f"{self.seconds:g}"]
        return options


def replay(script: str, how: Replay, config: Config, hidden: Sequence[Path], say: Callable[[str], None]) -> Run:
    packages = load_allowance(config.environments).for_modules(needed_modules(script))
    [environment] = Environments(config, say).ladder([how.release])
    with working_sandbox(config, hidden, lingers=True) as sandbox:
        if packages:
            [environment] = Layers(config, lambda: nullcontext(sandbox), say).over_each([environment], packages)
        job = specs.job_for(script, environment, specs.gpus_here(environment), cold=how.cold, seed=how.seed)
        return sandbox([replace(job, observing=how.observed, seconds=how.seconds)])[0]
