"""A simulation of a large cluster, which shows what the driver costs.

The driver, its store and the workers' actors are the real ones. The cores are logical, and no run is made: an issue
replays the runs of a real sweep one after the other, and each waits for a core and takes as long as it did then.
So Ray's cost for a task is not in it, nor that of judging a run. Both fall on the nodes, not on the driver.
"""

import argparse
import re
import resource
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from unittest import mock

from pydantic import TypeAdapter

from pipeline.config import load_config
from pipeline.errors import StoppedError
from pipeline.execution.cache import UnsavedRun
from pipeline.execution.cluster import ray_session
from pipeline.execution.pool import WorkerPool
from pipeline.execution.workers import TaskContext
from pipeline.sweep.investigation import Investigation
from pipeline.sweep.options import SweepOptions
from pipeline.sweep.sweep import sweep
from store.findings import Finding
from store.issues import Issue, digest
from store.runs import Run
from store.store import Store

_RECORDING = TypeAdapter(tuple[Finding, list[tuple[str, Run]]])
_FIRST_IMPORT = re.compile(r"(?m)^import torch(?=\r?$)")
_FIRST_NUMBER = 10**6
_LONGEST_ISSUE = 120  # seconds of runs. A longer one would only draw out the simulation's end


@cache
def _cores(count: int) -> threading.Semaphore:
    """Those of this worker."""
    return threading.Semaphore(count)


@dataclass(frozen=True)
class Replay(Investigation):
    recording: Path = Path()

    def __call__(self, context: TaskContext) -> Finding:
        finding, recorded = _RECORDING.validate_json(self.recording.read_bytes())
        made = []
        for script, run in recorded:
            with _cores(context.cpus):
                if context.stopping.wait(run.seconds):
                    raise StoppedError
            own = f"{script}# {self.case.finding.number}\n"
            made.append(replace(run, key=replace(run.key, script=digest(own))))
            context.runner._cache.unsaved.append(UnsavedRun(own, made[-1], None))
        measured = replace(finding.measured, runs=tuple(run.id for run in made))
        return replace(finding, number=self.case.finding.number, measured=measured, inputs=self.case.finding.inputs)


def _record(source: Store, folder: Path) -> list[Issue]:
    """The issues that were run. Each gets a file, named by its place in the list."""
    issues = []
    for finding in source.findings.get(source.findings.keys()):
        [issue], runs = source.issues.get([finding.key]), source.runs.get(finding.measured.runs)
        if runs and sum(run.seconds for run in runs) <= _LONGEST_ISSUE and _FIRST_IMPORT.search(issue.body):
            scripts = {key: source.runs.script(key) or "" for key in {run.key.script for run in runs}}
            recording = finding, [(scripts[run.key.script], run) for run in runs]
            (folder / str(len(issues))).write_bytes(_RECORDING.dump_json(recording))
            issues.append(issue)
    return issues


def _backlog(issues: list[Issue], count: int) -> list[Issue]:
    """A third are copies of ``issues``, each with a script of its own. The others have no text."""
    copies = []
    for number in range(count):
        issue = issues[number // 3 % len(issues)]
        body = _FIRST_IMPORT.sub(f"import torch  # copy {number}", issue.body) if number % 3 == 0 else f"No. {number}"
        title = issue.title if number % 3 == 0 else "A question?"
        copies.append(replace(issue, number=_FIRST_NUMBER + number, title=title, body=body, comments=()))
    return copies


class _Stopwatch:
    """Of the stage that makes runs."""

    def __init__(self) -> None:
        self.core_seconds = self.seconds = self._began = self._last_waited = 0.0
        self._runs: list[tuple[float, float]] = []  # when each came in, and how long it had taken

    def attach(self, stack: ExitStack) -> None:
        findings, keep = WorkerPool.findings, WorkerPool._keep

        def timed(*given):
            self._began, cpu = time.monotonic(), time.process_time()
            yield from findings(*given)
            self.seconds, self.core_seconds = time.monotonic() - self._began, time.process_time() - cpu

        def marking(pool, runs):
            keep(pool, runs)
            now = time.monotonic()
            self._runs += [(now, unsaved.run.seconds) for unsaved in runs]
            self._last_waited = now if pool._queue else self._last_waited

        stack.enter_context(mock.patch.object(WorkerPool, "findings", timed))
        stack.enter_context(mock.patch.object(WorkerPool, "_keep", marking))

    def busy_cores(self) -> float:
        """In the second half of the time in which issues wait. In the first, the workers are starting."""
        start, end = (self._began + self._last_waited) / 2, self._last_waited
        return sum(max(0, min(came, end) - max(came - took, start)) for came, took in self._runs) / (end - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="of a real sweep, whose releases are installed")
    parser.add_argument("--issues", type=int, default=15_000)
    parser.add_argument("--cores", type=int, default=1024)
    given, watch = parser.parse_args(), _Stopwatch()
    with ExitStack() as stack:
        from benchmarks import coordination  # by that name a worker can import it

        source, folder = Store(given.store), Path(stack.enter_context(tempfile.TemporaryDirectory()))
        originals, store = _record(source, folder), Store(folder / "store")
        store.issues.save(_backlog(originals, given.issues))

        def replay(case, executor):
            recording = folder / str((case.finding.number - _FIRST_NUMBER) // 3 % len(originals))
            return coordination.Replay(case, executor.ladder, executor.ladder, 0, recording)

        stack.enter_context(ray_session(2))
        stack.enter_context(mock.patch.object(Investigation, "of", replay))
        watch.attach(stack)
        options = SweepOptions(source.sweeps.all()[-1].releases, minimize=False)
        result = sweep(store, load_config(sweep={"cpus": given.cores}), list(store.issues.with_labels()), options)
        mean = sum(store.runs.seconds_by_script().values()) / result.runs
    each = watch.core_seconds / result.runs
    print(
        f"{result.runs:,} runs of {mean:.2f} s on average, from {len(originals)} real issues, in {watch.seconds:.0f} s"
    )
    print(f"The driver: {1000 * each:.2f} core-ms for each run, so one core of it feeds {mean / each:,.0f}")
    print(f"Its peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")
    print(f"Logical cores busy while issues waited: {watch.busy_cores() / given.cores:.0%}")


if __name__ == "__main__":
    main()
