"""All that sets one run of a script apart from another, as `torchscrub run` takes it."""

from dataclasses import dataclass, replace

from pipeline.execution import specs
from pipeline.sandbox.jobs import Job
from store.runs import Environment, Limit, Mode, Run


@dataclass(frozen=True)
class RunOptions:
    seed: int = 0
    cold: bool = False
    observed: bool = True
    seconds: float | None = None  # in place of the configured time limit

    def job(self, script: str, environment: Environment) -> Job:
        job = specs.job_for(script, environment, specs.gpus_here(environment), cold=self.cold, seed=self.seed)
        return replace(job, observing=self.observed, seconds=self.seconds)


def arguments_to_repeat(run: Run) -> list[str]:
    """The options with which `torchscrub run` makes this run again."""
    arguments = ["--releases", run.release]
    if run.key.seed:
        arguments += ["--seed", str(run.key.seed)]
    if run.key.mode == Mode.COLD:
        arguments.append("--cold")
    if not run.key.observer:
        arguments.append("--unobserved")
    if run.limit == Limit.TIME and run.limit_value:
        arguments += ["--seconds", f"{run.limit_value:g}"]
    return arguments
