"""One issue on two releases, so that a newcomer sees a verdict before the whole ladder is built."""

from collections.abc import Callable, Sequence
from datetime import datetime

from pipeline.config import Config
from pipeline.execution.local_runs import LocalRunner
from pipeline.execution.machine import open_machine
from pipeline.execution.runs import RunLog
from pipeline.sweep import classifying
from pipeline.sweep.running import Investigation
from store.findings import Finding
from store.issues import IssueKey
from store.store import Store


def first_look(
    store: Store, config: Config, key: IssueKey, releases: Sequence[str], now: datetime, say: Callable[[str], None]
) -> Finding:
    """For an issue that compiles nothing. Its runs go into the store, and its finding does not."""
    with open_machine(config, [store.folder]) as machine:
        machine.choose(releases, say, early=True)
        case = classifying.classify_one(store, key, now, config, has_gpu=False)
        log = RunLog(store, machine, config)
        try:
            return Investigation.of(case, machine).carry_out(LocalRunner(log))
        finally:
            log.save()
