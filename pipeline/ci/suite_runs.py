"""The runs of a checkout's test on the ladder, and their outcomes."""

from dataclasses import dataclass, replace

from pipeline.ci import running
from pipeline.ci.checkouts import Checkout
from pipeline.ci.running import Company, Edits, Selection
from pipeline.config.ci import CiConfig
from pipeline.execution.issue_runs import IssueRuns
from pipeline.sandbox.jobs import Job
from pipeline.symptoms import outcomes
from pipeline.symptoms.obstacles import obstacle
from store.findings import Outcome
from store.runs import Mode, Run
from store.symptoms import Symptom


@dataclass(frozen=True)
class SuiteTest:
    """The test as one checkout has it."""

    checkout: Checkout
    selection: Selection
    edits: Edits  # that take out the markers which would hide its result


@dataclass(frozen=True)
class SuiteRuns:
    runs: IssueRuns
    sources: dict[str, SuiteTest]  # by release
    config: CiConfig

    @property
    def source(self) -> SuiteTest:
        """That of the current release."""
        return self.sources[self.runs.current]

    def job(self, release: str, attempt: int = 0, cold: bool = False) -> Job:
        source, environment = self.sources[release], self.runs.environments[release]
        job = running.job_for(source.selection, source.checkout, environment, self.config.seconds, edits=source.edits)
        return replace(job, mode=Mode.COLD if cold else job.mode, seed=attempt, attempt=attempt)

    def now(self) -> Run:
        return self.runs.make([self.job(self.runs.current)])[0]

    def in_company(self, company: Company | None, attempt: int = 0, shard: tuple[int, int] | None = None) -> Run:
        """On the current release. With ``shard``, it only lists that shard's files."""
        job = running.job_for(
            self.source.selection,
            self.source.checkout,
            self.runs.environments[self.runs.current],
            self.config.pollution_seconds,
            edits=self.source.edits,
            company=company,
            shard=shard,
        )
        return self.runs.make([replace(job, seed=attempt, attempt=attempt)])[0]

    def with_variable(self, name: str, value: str) -> "SuiteRuns":
        def changed(source: SuiteTest) -> SuiteTest:
            variables = (*source.selection.variables, (name, value))
            return replace(source, selection=replace(source.selection, variables=variables))

        return replace(self, sources={release: changed(source) for release, source in self.sources.items()})


def outcome_of_test(run: Run, symptom: Symptom, text_match: float) -> Outcome:
    """By what became of the test, and never by the exit code: a test that is skipped or missing exits with 0."""
    report = running.report_of(run)
    if not report.failed:
        return Outcome.PASS if report.passed and not run.limit else Outcome.CANNOT_RUN
    if symptom.reported:
        outcome = outcomes.outcome(run, symptom, text_match)
        return Outcome.OTHER_FAILURE if outcome == Outcome.PASS else outcome
    return Outcome.CANNOT_RUN if obstacle(run) else Outcome.BUG
