"""The stage that bisects to a nightly or a commit. It runs on the driver's machine, which has the clone."""

import math
import time
from collections.abc import Sequence

from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.execution.executor import Executor, open_executor
from pipeline.history.stage import check_means, with_culprits
from pipeline.sweep import inputs
from pipeline.sweep.options import SweepOptions
from pipeline.sweep.state import SweepState
from store.culprits import Depth
from store.findings import Finding
from store.issues import IssueKey


def check_settings(config: Config, options: SweepOptions) -> None:
    if options.run:
        check_means(config, options.depth or config.history.to)


def bisect_below_releases(state: SweepState) -> None:
    if not state.executor.ladder:
        return
    settings, asked = state.config.history, state.options.depth
    deadline = min(state.deadline, math.inf if asked else time.monotonic() + 60 * settings.budget_minutes)
    if (depth := asked or settings.to) != Depth.RELEASE:
        state.marker.note(stage=f"Bisecting to the {depth}")
    inputs.save_additions(state.store, changed_findings(state.keys, state.executor, depth, deadline), state.id)


def changed_findings(keys: Sequence[IssueKey], executor: Executor, depth: Depth, deadline: float) -> list[Finding]:
    """The findings of ``keys`` that gain or lose a culprit."""
    store, wanted = executor.store, set(keys)
    if depth == Depth.RELEASE:  # a finding that was redone gets back what earlier bisections found
        wanted &= {key for key, _ in store.culprits.all()}
    decided = [key for key, stamp in store.findings.stamps(sorted(wanted)) if stamp and stamp.verdict.decided]
    findings = store.findings.get(decided)
    if not findings:
        return []
    if depth == Depth.RELEASE or not executor.is_cluster:
        bisected = with_culprits(findings, executor, depth, deadline)
    else:
        bisected = _on_the_drivers_machine(findings, executor, depth, deadline)
    return [new for new, old in zip(bisected, findings, strict=True) if new != old]


def _on_the_drivers_machine(findings: list[Finding], cluster: Executor, depth: Depth, deadline: float) -> list[Finding]:
    try:
        with open_executor(cluster.config, cluster.store, cluster.say) as here:
            _ = here.sandbox  # before any release is installed for it
            here.choose([environment.release for environment in cluster.ladder])
            return with_culprits(findings, here, depth, deadline)
    except UserError as error:  # the nodes' verdicts must still get their proposals
        cluster.say(f"Nothing was bisected below the release, which is done on the driver's machine. {error}")
        return with_culprits(findings, cluster, Depth.RELEASE, deadline)
