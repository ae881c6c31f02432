"""Minimizes a script that comes with no issue, on this machine."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

from pipeline.config import Config
from pipeline.environments.allowance import load_allowance
from pipeline.errors import UserError
from pipeline.execution.cluster import ray_session
from pipeline.execution.environments import Environments
from pipeline.execution.layers import Layers
from pipeline.reduction.calibration import Subject
from pipeline.reduction.minimizer import Minimized, minimize
from pipeline.sandbox.check import working_sandbox
from pipeline.scripts.imports import needed_modules


def minimize_script(
    script: str,
    config: Config,
    release: str,
    good: str | None = None,
    thorough: bool = False,
    hidden: Sequence[Path] = (),
    say: Callable[[str], None] = lambda _: None,
) -> Minimized:
    """The symptom is however ``script`` fails on ``release``."""
    environments = Environments(config, say)
    [bad] = environments.ladder([release])
    passing = environments.ladder([good])[0] if good else None
    if passing and passing.release == bad.release:
        raise UserError(f"torch {bad.release} cannot be both the failing release and the good one.")
    with working_sandbox(config, hidden) as sandbox, ray_session(config.sweep.cpus):
        wanted = load_allowance(config.environments).for_modules(needed_modules(script))
        layers = Layers(config, lambda: nullcontext(sandbox), say)
        bad, passing = layers.over(bad, wanted), passing and layers.over(passing, wanted)
        return minimize(Subject(script, bad, passing), sandbox, config, thorough, say)
