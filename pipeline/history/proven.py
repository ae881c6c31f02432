"""A script whose runs have shown a bug, and what it shows on a build that it has never met."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.config.sweeping import VerdictConfig
from pipeline.execution import specs
from pipeline.notes import Code
from pipeline.sandbox.jobs import Job
from pipeline.scripts import demands
from pipeline.symptoms import outcomes
from pipeline.verdict.chance import passes_needed
from store.findings import Finding, Outcome
from store.runs import Environment, Run
from store.symptoms import Symptom


@dataclass(frozen=True)
class Proven:
    finding: Finding
    script: str
    symptom: Symptom
    config: VerdictConfig
    observing: bool  # only the observer can tell its bug

    @staticmethod
    def of(finding: Finding, config: VerdictConfig) -> "Proven | None":
        if not (finding.verdict.decided and finding.repro and finding.symptom) or finding.ci.test_result:
            return None
        is_lone = not finding.number  # its symptom was never tried without the observer
        observing = is_lone or Code.ONLY_OBSERVED.is_in(finding.notes)
        return Proven(finding, finding.repro.script, finding.symptom, config, observing)

    @property
    def is_flaky(self) -> bool:
        return self.finding.measured.ratio is not None or Code.WAS_FLAKY.is_in(self.finding.notes)

    @property
    def passes(self) -> int:
        """How many runs in a row must pass before the bug counts as gone."""
        if not self.is_flaky:
            return self.config.repeats
        shown, runs = self.finding.measured.ratio or (1, self.config.flaky_runs)
        return passes_needed(shown, runs, self.config.confidence, self.config.max_passes) or self.config.max_passes

    def job(self, environment: Environment, attempt: int = 0, *, cold: bool = False) -> Job:
        """With as many GPUs as its bug showed with. A build that cannot have them refuses it."""
        cold = cold or Code.FORKS_DIFFER.is_in(self.finding.notes) or demands.needs_cold(self.script)
        job = specs.exact_job(self.script, environment, self.finding.measured.gpus, cold=cold)
        return replace(job, seed=attempt, attempt=attempt, reuses_kernels=True, observing=self.observing)

    def outcome(self, run: Run) -> Outcome:
        return outcomes.outcome(run, self.symptom, self.config.text_match)


def proven_among(findings: Sequence[Finding], config: VerdictConfig) -> list[Proven]:
    return [proven for finding in findings if (proven := Proven.of(finding, config))]
