"""Runs a proven script with one thing changed, and says whether the bug still shows."""

from dataclasses import replace

from pipeline.diagnosis.variations import varied
from pipeline.execution import specs
from pipeline.history.proven import Proven
from pipeline.sandbox.jobs import Runner
from store.diagnoses import Experiment, Variation
from store.findings import Outcome
from store.runs import Environment, Run

_SHOWS = {Outcome.BUG: True, Outcome.PASS: False}


class Experiments:
    """``environment`` is one in which the script shows its bug."""

    def __init__(self, proven: Proven, environment: Environment, runner: Runner) -> None:
        self.proven, self.environment, self.runner = proven, environment, runner
        self.made: dict[Variation, Experiment] = {}

    def shows(self, variation: Variation) -> bool | None:
        """None if the script then neither shows the bug nor passes. A flaky bug gets more seeds."""
        if variation not in self.made:
            for attempt in range(min(self.proven.passes, self.proven.config.flaky_runs) if self.proven.is_flaky else 1):
                run = self._run(variation, attempt)
                if self.proven.outcome(run) != Outcome.PASS:
                    break
            self.made[variation] = Experiment(variation, _SHOWS.get(self.proven.outcome(run)), run.id)
        return self.made[variation].shows

    def cures(self, variation: Variation) -> bool:
        return self.shows(variation) is False

    def _run(self, variation: Variation, attempt: int) -> Run:
        job = self.proven.job(self.environment, attempt)
        if variation == Variation.ON_GPU:
            on_gpu = specs.exact_job(job.script, self.environment, 1)
            job = replace(job, environment=on_gpu.environment, mode=on_gpu.mode, gpus=1)
        return self.runner([replace(job, script=varied(job.script, variation), variant_of=job.script)])[0]
