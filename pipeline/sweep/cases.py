"""From stored issues to their cases. It runs nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from pipeline.ci.stage import read_ci
from pipeline.config import Config
from pipeline.execution.executor import Executor
from pipeline.notes import Code
from pipeline.sweep.faults import our_fault
from pipeline.sweep.inputs import after_triage
from pipeline.triage.triage import Case, Context, triage
from store.findings import Finding, Guidance, Kind, Verdict
from store.issues import Issue, IssueKey


def contexts(executor: Executor, now: datetime, reverify: bool = False) -> Callable[[IssueKey], Context]:
    """What the store knows of each issue beside its text."""
    store, has_gpu = executor.store, executor.gpus > 0
    guidance, twice = store.issues.guidance(), store.issues.filed_twice()
    fixed, submissions = store.findings.ever_fixed(), store.submissions.all()
    return lambda key: Context(
        now, guidance.get(key, Guidance()), reverify, twice.get(key), has_gpu, key in fixed, submissions.get(key, ())
    )


def cases_of(batch: Sequence[tuple[Issue, Context]], config: Config, keep_scripts: bool) -> list[Case]:
    cases = []
    for issue, context in batch:
        try:
            case = read_ci(issue, triage(issue, context, config), config)
            case = replace(case, submitted=(issue, context)) if context.submissions else case
        except Exception as error:  # noqa: BLE001 (one bad issue never stops a sweep, and the finding names the cause)
            case = Case(our_fault(Finding(issue.repo, issue.number, Kind.BUG, Verdict.ERROR, Code.NOT_RUN()), error))
        case = after_triage(case, issue, context)
        cases.append(case if keep_scripts else replace(Case(case.finding), unrun=case.needs_runs))
    return cases


def read_case(executor: Executor, key: IssueKey, now: datetime) -> Case:
    [issue] = executor.store.issues.get([key])
    [case] = cases_of([(issue, contexts(executor, now)(key))], executor.config, keep_scripts=True)
    return case
