"""`torchscrub check`: joins the store, the build in question and the sandbox."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.execution.executor import open_executor
from pipeline.history.check import Checker
from pipeline.history.proven import Proven
from pipeline.history.targets import Target, Targets
from pipeline.sweep.progress import Reporter
from store.checks import Check
from store.store import Store


@dataclass(frozen=True)
class Asked:
    """Exactly one of the first four names the build."""

    release: str | None = None
    python: Path | None = None
    wheel: Path | None = None
    checkout: Path | None = None
    base: str | None = None

    def __post_init__(self) -> None:
        if sum(given is not None for given in (self.release, self.python, self.wheel, self.checkout)) != 1:
            raise UserError("Name the build with exactly one of --release, --python, --wheel and --checkout.")


def check(store: Store, config: Config, scripts: Sequence[Proven], asked: Asked, reporter: Reporter) -> Check:
    """The runs go into the store."""
    with open_executor(config, store, reporter.say) as executor, ExitStack() as stack:
        targets = Targets(config, executor.sandbox, reporter.say)
        base = targets.release(asked.base) if asked.base else None
        if asked.checkout:
            build = stack.enter_context(targets.checkout(asked.checkout, base))
        elif asked.wheel:
            build = stack.enter_context(targets.wheel(asked.wheel))
        else:
            build = targets.python(asked.python) if asked.python else targets.release(asked.release or "")
        if build.beneath and not base:  # then only the checkout's own changes make a difference
            base = Target(build.beneath.release, build.beneath)
        with reporter.stage("Checking", len(scripts)) as update:
            return Checker(executor, build, base).check(scripts, update)
