"""A sweep: stored issues in, findings out. It can be killed at any moment, and the next one goes on from there."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from pipeline.actions.drafting import draft
from pipeline.config import Config
from pipeline.execution.executor import open_executor
from pipeline.execution.probe import is_probed
from pipeline.proposers.assist.agenda import Assisted
from pipeline.stats import date_releases
from pipeline.sweep.builds import releases_and_builds
from pipeline.sweep.digest import write_digest
from pipeline.sweep.locking import sweeping
from pipeline.sweep.options import SweepOptions
from pipeline.sweep.progress import Reporter
from pipeline.sweep.stages import CHECKS, STAGES
from pipeline.sweep.state import SweepState
from store.issues import IssueKey
from store.store import Store


@dataclass(frozen=True)
class SweepResult:
    id: int
    keys: Sequence[IssueKey]
    releases: tuple[str, ...]  # empty when nothing was to be run
    runs: int  # that were made, and not found in the store
    unfinished: int  # issues that the budget left for the next sweep
    builds: tuple[str, ...] = ()  # the nightlies and own builds that it had beside the releases
    assisted: Assisted | None = None
    warnings: tuple[str, ...] = ()


def sweep(
    store: Store,
    config: Config,
    keys: Sequence[IssueKey],
    options: SweepOptions | None = None,
    source: str = "the store",
    reporter: Reporter | None = None,
) -> SweepResult:
    """Gives each of ``keys``, which are in the store, an up-to-date finding and the proposal that follows from it."""
    options, reporter = options or SweepOptions(), reporter or Reporter()
    deadline = time.monotonic() + (options.budget.total_seconds() if options.budget else math.inf)
    for check in CHECKS:
        check(config, options)
    address = options.address or config.sweep.address
    with sweeping(store, keys, alone=options.alone) as marker:
        with open_executor(
            config, store, reporter.say, address=address, hidden=options.hidden, lingers=options.lingers
        ) as executor:
            if options.run:
                executor.choose(options.releases, early=True)
                executor.start_probing()
                store.runs.save_environments(filter(is_probed, executor.ladder))
            ladder, builds = releases_and_builds(executor.ladder)
            executor.use(ladder)
            releases = tuple(environment.release for environment in ladder)
            number = store.sweeps.start(source, releases, datetime.now(UTC), len(keys))
            marker.note(id=number, stage="Reading")
            before = store.findings.latest()
            state = SweepState(number, keys, options, executor, reporter, marker, deadline, builds)
            for stage in STAGES:
                if not state.unfinished:
                    stage(state)
        draft(store, config, keys, options.now())
        store.sweeps.update(number, len(keys) - state.unfinished, len(keys), datetime.now(UTC))
        names, runs = tuple(build.release for build in builds), len(executor.saved_runs)
        write_digest(store, before, number, (*releases, *names), runs)
        date_releases(store)
        store.export()
    return SweepResult(number, keys, releases, runs, state.unfinished, names, state.assisted, tuple(state.warnings))
