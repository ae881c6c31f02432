"""The steps of an investigation, in order. Each gets the finding so far, which is None until a step has made one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pipeline.ci.stage import investigate_test, with_standalone_script, with_trivial_fix
from pipeline.config import Config
from pipeline.diagnosis.diagnose import diagnosed
from pipeline.execution.issue_runs import IssueRuns
from pipeline.proposers.brief import read_brief
from pipeline.proposers.proving import prove
from pipeline.proposers.settling import settle
from pipeline.sandbox.jobs import Runner
from pipeline.triage.triage import Case
from pipeline.verdict.scripted import investigate_scripts
from store.findings import Finding
from store.runs import Environment


@dataclass(frozen=True)
class StepContext:
    case: Case
    ladder: Sequence[Environment]
    layered: Sequence[Environment]
    gpus: int
    runner: Runner
    config: Config

    def run_scripts_of(self, case: Case) -> Finding:
        runs = IssueRuns(self.layered, self.runner, case.setting.around, self.gpus, self.config.verdict.issue_seconds)
        return investigate_scripts(case, runs, self.config.verdict)


def _run_named_test(context: StepContext, finding: Finding | None) -> Finding | None:
    """The test itself in a checkout, or else a script that is derived from its name."""
    if not context.case.finding.ci.test:
        return finding
    arguments = context.case, context.ladder, context.runner, context.config
    return investigate_test(*arguments) or context.run_scripts_of(with_standalone_script(*arguments))


def _run_threads_scripts(context: StepContext, finding: Finding | None) -> Finding | None:
    return finding or context.run_scripts_of(context.case)


def _prove_submissions(context: StepContext, finding: Finding | None) -> Finding | None:
    if not finding or not context.case.submitted:
        return finding
    brief = read_brief(*context.case.submitted, context.config)
    runs = IssueRuns(context.layered, context.runner, brief.around, context.gpus)
    return settle(finding, [prove(brief, submission, runs, context.config) for submission in brief.submissions])


def _find_stale_test_markers(context: StepContext, finding: Finding | None) -> Finding | None:
    return finding and with_trivial_fix(finding, context.ladder, context.runner, context.config)


def _diagnose(context: StepContext, finding: Finding | None) -> Finding | None:
    if not finding or not context.config.diagnosis.enabled:
        return finding
    return diagnosed(finding, context.case.claims.words, context.layered, context.gpus, context.runner, context.config)


STEPS: tuple[Callable[[StepContext, Finding | None], Finding | None], ...] = (
    _run_named_test,
    _run_threads_scripts,
    _prove_submissions,
    _find_stale_test_markers,
    _diagnose,
)
