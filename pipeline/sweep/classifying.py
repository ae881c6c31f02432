"""The first stage of a sweep: triage of every issue, in batches and in parallel."""

import gc
from collections.abc import Iterator, Sequence
from functools import partial

from pipeline.actions.drafting import draft
from pipeline.config import Config
from pipeline.sweep.cases import cases_of, contexts
from pipeline.sweep.inputs import RunInputs
from pipeline.sweep.state import SweepState
from pipeline.triage.triage import Case, Context
from store.findings import Finding, Inputs
from store.issues import Issue, IssueKey

_WORTH_RAY = 5  # batches. Starting Ray takes as long as classifying so many on the driver
_BATCHES_PER_READ = 10
_FINDINGS_PER_WRITE = 2000
# Syntax trees are many objects and have no cycles. Python's default of 700 spends a sixth of the time looking for some.
_OBJECTS_PER_COLLECTION = 50_000


def read_issues(state: SweepState, only: Sequence[IssueKey] = ()) -> None:
    """Saves the findings that need no run, and leaves the cases that do in `state.to_run`."""
    keys = only or state.keys
    stamps = state.store.findings.stamps(keys)
    run_inputs = RunInputs(state.executor) if state.executor.ladder else None
    findings: list[Finding] = []
    state.to_run, read = [], 0
    with state.reporter.stage("Reading", len(keys)) as update:
        for batch in classify(state, keys):
            state.runnable |= {case.finding.key for case in batch if case.needs_runs or case.unrun}
            for case in batch:
                stamp = next(found for key, found in stamps if key == case.finding.key)
                old = stamp.inputs if stamp else Inputs()
                if run_inputs and case.needs_runs and (to_run := run_inputs.added_to(case)).finding.inputs != old:
                    state.to_run.append(to_run)
                    if old.text != case.finding.inputs.text:
                        state.new_or_edited.add(case.finding.key)
                    continue
                state.done += 1
                # A sweep without runs leaves alone what runs have shown about the same text.
                keeps_runs = case.unrun and old.releases and old.text == case.finding.inputs.text
                if not case.needs_runs and not keeps_runs and old != case.finding.inputs:
                    findings.append(case.finding)
            if len(findings) >= _FINDINGS_PER_WRITE:
                state.save(findings)
                # Now, while Ray reads on. At the end of the sweep, all cores but one would stand idle.
                draft(state.store, state.config, (finding.key for finding in findings), state.options.now())
                findings = []
            read += len(batch)
            update(read)
    state.save(findings)
    state.save_progress()


def classify(state: SweepState, keys: Sequence[IssueKey]) -> Iterator[list[Case]]:
    """The cases of ``keys`` in order, a batch at a time. Only a few batches are in memory at once."""
    config, keep_scripts, batches = state.config, bool(state.executor.ladder), _batches(state, keys)
    if len(keys) <= config.sweep.batch * _WORTH_RAY:
        return (cases_of(batch, config, keep_scripts) for batch in batches)
    return state.executor.backend.map(partial(_cases_in_ray_task, config=config, keep_scripts=keep_scripts), batches)


def _cases_in_ray_task(batch: Sequence[tuple[Issue, Context]], config: Config, keep_scripts: bool) -> list[Case]:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    return cases_of(batch, config, keep_scripts)


def _batches(state: SweepState, keys: Sequence[IssueKey]) -> Iterator[list[tuple[Issue, Context]]]:
    size, context = state.config.sweep.batch, contexts(state.executor, state.options.now(), state.options.reverify)
    per_read = size * _BATCHES_PER_READ
    for start in range(0, len(keys), per_read):
        issues = [(issue, context(issue.key)) for issue in state.store.issues.get(keys[start : start + per_read])]
        for first in range(0, len(issues), size):
            yield issues[first : first + size]
