"""The stage of a sweep that bisects below the release. It runs on the driver's machine, which has the clone."""

from collections.abc import Callable, Sequence

from pipeline.errors import UserError
from pipeline.execution.machine import open_machine
from pipeline.execution.runs import RunLog
from pipeline.history.stage import with_culprits
from store.culprits import Depth
from store.findings import Finding
from store.issues import IssueKey


def deepen(
    keys: Sequence[IssueKey],
    log: RunLog,
    depth: Depth,
    deadline: float,
    say: Callable[[str], None],
    *,
    is_cluster: bool,
) -> list[Finding]:
    """The findings of ``keys`` that gain or lose a culprit."""
    store, wanted = log.store, set(keys)
    if depth == Depth.RELEASE:  # a finding that was redone gets back what earlier bisections found
        wanted &= {key for key, _ in store.culprits.all()}
    decided = [key for key, stamp in store.findings.stamps(sorted(wanted)) if stamp and stamp.verdict.decided]
    findings = store.findings.get(decided)
    if not findings:
        return []
    if depth == Depth.RELEASE or not is_cluster:
        deepened = with_culprits(findings, log, depth, deadline, say)
    else:
        try:
            with open_machine(log.config, hidden=[store.folder]) as here:
                here.local_sandbox()  # before any release is installed for it
                here.choose([environment.release for environment in log.workers.ladder], say)
                deepened = with_culprits(findings, RunLog(store, here, log.config), depth, deadline, say)
        except UserError as error:  # the nodes' verdicts must still get their proposals
            say(f"Nothing was bisected below the release, which is done on the driver's machine. {error}")
            deepened = with_culprits(findings, log, Depth.RELEASE, deadline, say)
    return [new for new, old in zip(deepened, findings, strict=True) if new != old]
