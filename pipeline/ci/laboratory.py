"""Lets the repeats and the bisection that judge a script judge a checkout's test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.ci import running
from pipeline.ci.checkouts import Checkout
from pipeline.ci.running import Company, Edits, Selection
from pipeline.config.ci import CiConfig
from pipeline.sandbox.jobs import Job, Runner
from pipeline.verdict import outcomes
from pipeline.verdict.lab import Lab
from pipeline.verdict.trial import Trial
from store.findings import Outcome
from store.runs import Environment, Mode, Run


@dataclass(frozen=True)
class Source:
    """The test as one checkout has it."""

    checkout: Checkout
    selection: Selection
    edits: Edits  # that take out the markers which would hide its result


class SuiteLab(Lab):
    """Whatever script it is given, it runs the test, from the source that goes with the release."""

    def __init__(
        self, ladder: Sequence[Environment], runner: Runner, around: str | None, sources: list[Source], config: CiConfig
    ) -> None:
        super().__init__(ladder, runner, around)
        self.sources, self._config = sources, config

    def job(self, script: str, place: int, attempt: int = 0, *, cold: bool = False, seed: int | None = None) -> Job:
        source = self.sources[place]
        job = running.job_for(
            source.selection, source.checkout, self.ladder[place], self._config.seconds, edits=source.edits
        )
        return replace(
            job, mode=Mode.COLD if cold else job.mode, seed=attempt if seed is None else seed, attempt=attempt
        )

    def in_company(self, company: Company | None, attempt: int = 0, shard: tuple[int, int] | None = None) -> Run:
        """On the current release. With ``shard``, it only lists that shard's files."""
        source, seconds = self.sources[-1], self._config.pollution_seconds
        job = running.job_for(
            source.selection,
            source.checkout,
            self.ladder[-1],
            seconds,
            edits=source.edits,
            company=company,
            shard=shard,
        )
        return self.make([replace(job, seed=attempt, attempt=attempt)])[0]


class SuiteTrial(Trial):
    def judge(self, run: Run) -> Outcome:
        """By what became of the test, and never by the exit code: a test that is skipped or missing exits with 0."""
        report = running.report_of(run)
        if not report.failed:
            return Outcome.PASS if report.passed and not run.limit else Outcome.CANNOT_RUN
        if self.symptom.reported:
            outcome = outcomes.outcome(run, replace(self.symptom, correct_error=None), self.config.text_match)
            return Outcome.OTHER_FAILURE if outcome == Outcome.PASS else outcome
        return Outcome.CANNOT_RUN if outcomes.obstacle(run) else Outcome.BUG
