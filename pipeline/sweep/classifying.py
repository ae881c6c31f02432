"""The first stage of a sweep: triage of every issue, in batches, as Ray tasks."""

import gc
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pipeline.ci.stage import read_ci
from pipeline.config import Config
from pipeline.execution.cluster import ray
from pipeline.execution.workers import Workers
from pipeline.sweep.faults import our_fault
from pipeline.triage.triage import Case, Context, triage
from store.findings import Finding, Kind, Verdict
from store.issues import Issue, IssueKey
from store.store import Store

# Starting Ray takes as long as classifying this many batches on the driver.
_WORTH_RAY = 5
_BATCHES_PER_READ = 10
# Syntax trees are many objects and have no cycles. Python's default of 700 spends a sixth of the time looking for some.
_OBJECTS_PER_COLLECTION = 50_000


def _classify(batch: Sequence[tuple[Issue, Context]], config: Config, keep_scripts: bool) -> list[Case]:
    cases = []
    for issue, context in batch:
        try:
            case = read_ci(issue, triage(issue, context, config), config)
        except Exception as error:  # noqa: BLE001 (one bad issue never stops a sweep, and the finding names the cause)
            case = Case(our_fault(Finding(issue.repo, issue.number, Kind.BUG, Verdict.ERROR, ""), error))
        cases.append(case if keep_scripts else replace(Case(case.finding), unrun=case.needs_runs))
    return cases


def _classify_in_worker(batch: Sequence[tuple[Issue, Context]], config: Config, keep_scripts: bool) -> list[Case]:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    return _classify(batch, config, keep_scripts)


_CLASSIFY = ray.remote(num_cpus=1)(_classify_in_worker)


def classify(
    store: Store,
    keys: Sequence[IssueKey],
    context: Callable[[IssueKey], Context],
    config: Config,
    workers: Workers,
) -> Iterator[list[Case]]:
    """The cases of ``keys`` in order, a batch at a time. Only a few batches are in memory at once."""
    size, keep_scripts = config.sweep.batch, bool(workers.ladder)
    under_way: deque[Any] = deque()
    for start in range(0, len(keys), size * _BATCHES_PER_READ):
        issues = [(issue, context(issue.key)) for issue in store.issues.get(keys[start:][: size * _BATCHES_PER_READ])]
        for batch in (issues[first : first + size] for first in range(0, len(issues), size)):
            if len(keys) <= size * _WORTH_RAY:
                yield _classify(batch, config, keep_scripts)
                continue
            workers.start_ray()
            under_way.append(_CLASSIFY.remote(batch, config, keep_scripts))
            if len(under_way) > max(_BATCHES_PER_READ, 2 * workers.cpus):
                yield ray.get(under_way.popleft())
    while under_way:
        yield ray.get(under_way.popleft())
