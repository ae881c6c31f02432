"""The first stage of a sweep: triage of every issue, in batches, side by side."""

import gc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from pipeline.ci.stage import read_ci
from pipeline.config import Config
from pipeline.execution.workers import Workers
from pipeline.notes import Code
from pipeline.sweep.faults import our_fault
from pipeline.sweep.inputs import after_triage
from pipeline.triage.triage import Case, Context, triage
from store.findings import Finding, Guidance, Kind, Verdict
from store.issues import Issue, IssueKey
from store.store import Store

# Starting Ray takes as long as classifying this many batches on the driver.
_WORTH_RAY = 5
_BATCHES_PER_READ = 10
# Syntax trees are many objects and have no cycles. Python's default of 700 spends a sixth of the time looking for some.
_OBJECTS_PER_COLLECTION = 50_000


def contexts(store: Store, now: datetime, reverify: bool, has_gpu: bool) -> Callable[[IssueKey], Context]:
    guidance, twice = store.issues.guidance(), store.issues.filed_twice()
    fixed, submissions = store.findings.ever_fixed(), store.submissions.all()
    return lambda key: Context(
        now, guidance.get(key, Guidance()), reverify, twice.get(key), has_gpu, key in fixed, submissions.get(key, ())
    )


def _classify(batch: Sequence[tuple[Issue, Context]], config: Config, keep_scripts: bool) -> list[Case]:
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


def _classify_in_worker(batch: Sequence[tuple[Issue, Context]], config: Config, keep_scripts: bool) -> list[Case]:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    return _classify(batch, config, keep_scripts)


def _batches(
    store: Store, keys: Sequence[IssueKey], context: Callable[[IssueKey], Context], size: int
) -> Iterator[list[tuple[Issue, Context]]]:
    per_read = size * _BATCHES_PER_READ
    for start in range(0, len(keys), per_read):
        issues = [(issue, context(issue.key)) for issue in store.issues.get(keys[start : start + per_read])]
        for first in range(0, len(issues), size):
            yield issues[first : first + size]


def classify(
    store: Store,
    keys: Sequence[IssueKey],
    context: Callable[[IssueKey], Context],
    config: Config,
    workers: Workers,
) -> Iterator[list[Case]]:
    """The cases of ``keys`` in order, a batch at a time. Only a few batches are in memory at once."""
    size, keep_scripts = config.sweep.batch, bool(workers.ladder)
    batches = _batches(store, keys, context, size)
    if len(keys) <= size * _WORTH_RAY:
        return (_classify(batch, config, keep_scripts) for batch in batches)
    return workers.map(partial(_classify_in_worker, config=config, keep_scripts=keep_scripts), batches)


def classify_one(store: Store, key: IssueKey, now: datetime, config: Config, *, has_gpu: bool) -> Case:
    [issue] = store.issues.get([key])
    [case] = _classify([(issue, contexts(store, now, False, has_gpu)(key))], config, keep_scripts=True)
    return case
