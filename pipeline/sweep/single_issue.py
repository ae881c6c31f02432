"""One issue on this machine, with no Ray: the proof of a submitted script, and the demo's first verdict."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from pipeline.actions.drafting import draft
from pipeline.errors import UserError
from pipeline.execution.executor import Executor
from pipeline.sweep import inputs
from pipeline.sweep.builds import releases_and_builds
from pipeline.sweep.cases import read_case
from pipeline.sweep.investigation import Investigation
from pipeline.sweep.locking import sweeping
from pipeline.triage.triage import Case
from store.findings import Finding
from store.issues import IssueKey
from store.store import Store
from store.submissions import Submission

MOST_SUBMISSIONS = 20  # for one issue; each sweep proves them all
_TRIES = 5


def releases_of(store: Store) -> Sequence[str]:
    """Those of its last sweep of a backlog, or else of one issue. With them, a later sweep makes no new run."""
    sweeps = [sweep for sweep in store.sweeps.all() if sweep.releases]
    of_backlogs = [sweep for sweep in sweeps if sweep.total > 1]
    return (of_backlogs or sweeps)[-1].releases if sweeps else ()


def choose_releases(executor: Executor, requested: Sequence[str]) -> None:
    """Leaves out nightlies and own builds, since a finding rests on releases."""
    executor.choose(requested)
    executor.use(releases_and_builds(executor.ladder)[0])
    if not executor.ladder:
        raise UserError("A finding rests on releases, and only nightlies or own builds are in use. Name a release.")


def investigate(executor: Executor, case: Case, sweep: int | None = None) -> Finding:
    """Its runs go into the store, and its finding does not."""
    try:
        return Investigation.of(case, executor).carry_out(executor.runner(), executor.config)
    finally:
        executor.save_runs(sweep)


def submit(executor: Executor, key: IssueKey, submission: Submission) -> None:
    """Stores it, and gives the issue the finding and the proposal that a sweep would."""
    store, _ = executor.store, executor.sandbox  # so that nothing is stored if nothing can be run
    earlier = store.submissions.of(key)
    if submission not in earlier and len(earlier) >= MOST_SUBMISSIONS:
        raise UserError(f"{key} has {MOST_SUBMISSIONS} submissions, which is the limit. Withdraw some first.")
    store.submissions.add(key, submission, datetime.now(UTC))
    if submission not in store.submissions.of(key):
        raise UserError(f"This very submission was withdrawn from {key}.")
    if not any(_update_finding(executor, key) for _ in range(_TRIES)):
        raise UserError(f"{key} keeps changing. The submission is stored, and the next sweep judges it.")


def _update_finding(executor: Executor, key: IssueKey) -> bool:
    """False if the issue changed meanwhile, as by another submission, so that the finding was not kept."""
    store, config, now = executor.store, executor.config, datetime.now(UTC)
    with sweeping(store, [key], alone=False) as marker:
        store.runs.save_environments(executor.ladder)
        number = store.sweeps.start(f"submit {key}", [environment.release for environment in executor.ladder], now, 1)
        marker.note(id=number, stage="Running")
        case = inputs.RunInputs(executor).added_to(read_case(executor, key, now))
        if case.modules and not config.environments.build_layers:  # it may go without an allowed package
            case = replace(case, finding=inputs.provisional(case.finding))
        outdated = inputs.save_unless_outdated(store, [investigate(executor, case, number)], number)
        draft(store, config, [key], now)
        store.sweeps.update(number, 1, 1, datetime.now(UTC))
    return not outdated
