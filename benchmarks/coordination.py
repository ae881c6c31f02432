"""A simulation of a large cluster, which shows what the driver costs.

The driver, its store and the desks are the real ones. The cores are logical: a run is not made, but waits for one of
them and takes as long as it did in a real sweep. So Ray's own cost for a task is not in it, and the driver has none.
"""

import argparse
import re
import resource
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

from pydantic import TypeAdapter

from pipeline.config import load_config
from pipeline.execution import seats
from pipeline.execution.cluster import ray_session
from pipeline.execution.crews import Crew
from pipeline.execution.dispatch import Dispatcher, Made
from pipeline.sandbox.jobs import Job
from pipeline.sweep.shifts import Shifts
from pipeline.sweep.sweep import SweepOptions, sweep
from store.issues import Issue, digest
from store.runs import Run
from store.store import Store

_RECORDING = TypeAdapter(list[tuple[str, Run]])
_MARK = re.compile(r"  # copy \d+")
_FIRST_IMPORT = re.compile(r"(?m)^import torch(?=\r?$)")
_CORES_PER_DESK = 32


@cache
def _recorded(file: str) -> dict[object, Run]:
    """By ever less exact keys, for the few runs that a copy makes and its original did not."""
    found: dict[object, Run] = {}
    for script, run in _RECORDING.validate_json(Path(file).read_bytes()):
        found |= dict.fromkeys([replace(run.key, script=digest(script)), (script, run.release), run.release], run)
    return found


@cache
def _cores() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_CORES_PER_DESK)


class Replaying(Dispatcher):
    """Its ``sandbox`` is the recording's file, and its ``cpu_share`` says how much slower time goes."""

    def make(self, jobs: Iterable[Job], stopping: threading.Event) -> Iterator[Made]:
        yield from _cores().map(self._replay, list(jobs))

    def _replay(self, job: Job) -> Made:
        recorded, script, release = _recorded(str(self.sandbox)), _MARK.sub("", job.script), job.environment.release
        exact = recorded.get(replace(job.key, script=digest(script)))
        run = exact or recorded.get((script, release)) or recorded[release]
        time.sleep(run.seconds * self.cpu_share)
        return job, replace(run, key=job.key), job.environment


def _backlog(source: Store, count: int) -> list[Issue]:
    """A third are copies of the issues that were run, each with a script of its own. The others have no text."""
    findings = [finding for finding in source.findings.get(source.findings.keys()) if finding.measured.runs]
    issues = [issue for issue in source.issues.get([each.key for each in findings]) if _FIRST_IMPORT.search(issue.body)]
    copies = []
    for number in range(count):
        issue = issues[number // 3 % len(issues)]
        body = _FIRST_IMPORT.sub(f"import torch  # copy {number}", issue.body) if number % 3 == 0 else f"No. {number}"
        copies.append(replace(issue, number=10**6 + number, body=body, comments=()))
    return copies


class _Stopwatch:
    """Of the stage that makes runs, and of the part of it in which issues were still waiting for a desk."""

    def __init__(self) -> None:
        self.core_seconds = self.seconds = 0.0
        self._marks: list[tuple[float, float]] = []  # the time, and the run seconds that had come in
        self._run_seconds = 0.0

    def patches(self) -> list[object]:
        investigate, step, watch = Shifts.investigate, Crew.step, self

        def timed(shifts, *given):
            began, cpu = time.monotonic(), time.process_time()
            yield from investigate(shifts, *given)
            watch.seconds, watch.core_seconds = time.monotonic() - began, time.process_time() - cpu

        def marking(crew, *given):
            before = len(crew._log.unsaved)
            done = step(crew, *given)
            watch._run_seconds += sum(crew._log.unsaved[at][1].seconds for at in range(before, len(crew._log.unsaved)))
            if crew.queued:
                watch._marks.append((time.monotonic(), watch._run_seconds))
            return done

        return [mock.patch.object(Shifts, "investigate", timed), mock.patch.object(Crew, "step", marking)]

    def run_seconds_per_second(self) -> float:
        """In the second half of that part. In the first the desks start, and long runs have not yet reported."""
        (start, before), (end, after) = self._marks[len(self._marks) // 2], self._marks[-1]
        return (after - before) / (end - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="of a real sweep, whose releases are installed")
    parser.add_argument("--issues", type=int, default=15_000)
    parser.add_argument("--cores", type=int, default=1024, help=f"a multiple of {_CORES_PER_DESK}")
    parser.add_argument("--slower", type=float, default=1, help="stretches each run, where the desks lack real cores")
    given = parser.parse_args()
    source, watch = Store(given.store), _Stopwatch()
    with tempfile.TemporaryDirectory() as folder, ray_session(2):
        ids = {run for finding in source.findings.get(source.findings.keys()) for run in finding.measured.runs}
        runs = source.runs.get(sorted(ids))
        scripts = {key: source.runs.script(key) or "" for key in {run.key.script for run in runs}}
        Path(folder, "runs.json").write_bytes(_RECORDING.dump_json([(scripts[run.key.script], run) for run in runs]))
        store = Store(Path(folder, "store"))
        store.issues.save(_backlog(source, given.issues))

        def replaying(sandbox, config, share, offer):
            from benchmarks.coordination import Replaying  # by that name a desk can import it

            return Replaying(Path(folder, "runs.json"), config, given.slower, offer)

        assert seats._CPUS_PER_DESK == _CORES_PER_DESK
        patches = [mock.patch("pipeline.execution.workers.Dispatcher", replaying), *watch.patches()]
        for patch in patches:
            patch.start()
        options = SweepOptions(source.sweeps.all()[-1].releases, minimize=False)
        config = load_config(sweep={"cpus": given.cores, "flush_seconds": 5 * given.slower})
        result = sweep(store, config, list(store.issues.with_labels()), options)
        mean = sum(store.runs.seconds_by_script().values()) / result.runs
    each = watch.core_seconds / result.runs
    print(f"{result.runs:,} runs of {mean:.2f} s on average, in {watch.seconds:.0f} s")
    print(f"The driver: {1000 * each:.2f} core-ms for each run, so one core of it feeds {mean / each:,.0f}")
    print(f"Its peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")
    print(f"Logical cores busy while issues waited: {watch.run_seconds_per_second() * given.slower / given.cores:.0%}")


if __name__ == "__main__":
    main()
