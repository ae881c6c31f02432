"""The stages that run the issues' scripts: on the releases, and then on each nightly or own build."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from packaging.version import Version

from pipeline.execution import slots
from pipeline.execution.executor import Executor
from pipeline.execution.workers import Task
from pipeline.sweep import classifying, inputs, ordering
from pipeline.sweep.faults import Failed, our_fault
from pipeline.sweep.investigation import Investigation
from pipeline.sweep.state import SweepState
from pipeline.triage.triage import Case
from store.findings import Finding

_PREPARED_AT_ONCE = 4


def run_on_releases(state: SweepState) -> None:
    left = {case.finding.key: case for case in state.to_run}
    for findings in _investigate(state, "Running", state.to_run):
        for finding in findings:
            del left[finding.key]
        state.done += len(findings)
        state.save(findings)
    # An old finding stands until its turn comes, unless the issue has changed under it.
    outdated = [
        left[key].finding
        for key, stamp in state.store.findings.stamps([*left])
        if not stamp or stamp.inputs.text != left[key].finding.inputs.text
    ]
    state.save([inputs.provisional(finding) for finding in outdated])
    state.unfinished, executor = len(left), state.executor
    executor.use(executor.probed(executor.ladder))
    state.builds = executor.probed(state.builds)
    state.store.runs.save_environments([*executor.ladder, *state.builds])


def run_on_builds(state: SweepState) -> None:
    """Takes each build in turn as the current one. What it shows is stored apart from the issue's finding."""
    executor, releases = state.executor, state.executor.ladder
    names = [build.release for build in state.builds]
    for build in state.builds:
        executor.use([*(older for older in releases if Version(older.release) < Version(build.release)), build])
        run_inputs, known = inputs.RunInputs(executor), state.store.builds.inputs(build.release)
        batches = classifying.classify(state, sorted(state.runnable))
        read = (case for batch in batches for case in batch if case.needs_runs)
        cases = [case for case in map(run_inputs.added_to, read) if known.get(case.finding.key) != case.finding.inputs]
        state.unfinished = len(cases)
        for findings in _investigate(state, f"Running on {build.release}", cases):
            state.store.builds.save(findings, build, state.id, names)
            state.unfinished -= len(findings)
        if state.unfinished:
            return


def _investigate(state: SweepState, stage: str, cases: Sequence[Case]) -> Iterator[list[Finding]]:
    """Issues whose environments are ready start while the others' are still being probed or given packages."""
    if not cases:
        return
    executor, tasks, later = state.executor, [], []
    order = ordering.most_valuable_first if state.options.budget else ordering.longest_first
    preparing = ThreadPoolExecutor(_PREPARED_AT_ONCE)
    try:
        ordered = order(cases, state.store.runs.seconds_by_script())
        for case in sorted(ordered, key=lambda case: case.finding.key not in state.new_or_edited):
            if Investigation.must_wait(case, executor):
                later.append(preparing.submit(_prepared, case, executor))
            else:
                tasks.append(Investigation.of(case, executor))
        yield from state.carry_out(
            stage, partial(slots.for_investigating, cpus=executor.config.sweep.cpus), tasks, later
        )
    finally:
        preparing.shutdown(cancel_futures=True)


def _prepared(case: Case, executor: Executor) -> Task:
    try:
        return Investigation.of(case, executor)
    except Exception as error:  # noqa: BLE001 (one bad issue never stops a sweep, and the finding names the cause)
        return Failed(our_fault(case.finding, error))
