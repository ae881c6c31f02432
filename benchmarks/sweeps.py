"""A sweep of some issues, against the same sweep repeated, and against making its runs in new processes."""

import argparse
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.commands import timed
from pipeline.config import load_config
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.jobs import Job
from pipeline.symptoms import failures
from store.runs import Limit, Mode, Run
from store.store import Store


def _ending(run: Run) -> tuple[object, ...]:
    return run.succeeded, run.signal, run.limit, [each.type for each in failures.failure(run)[:1]]


def _spread(runs: list[Run], count: int) -> list[Run]:
    """Evenly spaced in order of cost, so that the sample has its share of each kind of run."""
    ordered = sorted(runs, key=lambda run: (run.key.mode, run.seconds))
    count = min(count, len(ordered))
    return [ordered[int((place + 0.5) * len(ordered) / count)] for place in reversed(range(count))]


def _replay_cold(store: Store, runs: list[Run]) -> tuple[float, int]:
    """The seconds that ``runs`` take in new processes on all cores, and how many of them end as they did.

    A run that hangs only now counts for nothing: scaled up from a sample, one would add a tenth to the total.
    """
    environments = {each.id: each for each in store.runs.environments()}
    jobs = [
        Job(store.runs.script(each.key.script) or "", environments[each.key.environment], Mode.COLD, each.key.seed)
        for each in runs
    ]
    config = load_config(sandbox={"cold_threads": 1})  # or the processes would fight over the cores
    cores = len(os.sched_getaffinity(0))
    with working_sandbox(config) as sandbox, ThreadPoolExecutor(cores) as pool:
        started = time.monotonic()
        again = list(pool.map(sandbox.run, jobs))
        seconds = time.monotonic() - started
    seconds -= sum(each.seconds for each in again if each.limit == Limit.TIME) / cores
    unlike = [(one, other) for one, other in zip(runs, again, strict=True) if _ending(one) != _ending(other)]
    for one, other in unlike:
        print(f"Run {one.id} on {one.release}: {failures.describe(one)}; but cold: {failures.describe(other)}")
    return seconds, len(runs) - len(unlike)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("issues", type=Path)
    parser.add_argument("--releases", required=True)
    parser.add_argument("--sample", type=int, default=280, help="how many of the runs to make again cold")
    parser.add_argument("--store", type=Path, help="a new folder in which to keep the store")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.store or Path(scratch)
        command = ("sweep", "--from", given.issues, "--releases", given.releases, "--no-minimize", "--store", folder)
        first, second = timed(*command), timed(*command)
        store = Store(folder)
        findings = store.findings.get(store.findings.keys())
        runs = store.runs.get(sorted({run for each in findings for run in each.measured.runs}))
        cold = [each for each in runs if each.key.mode == Mode.COLD]
        median = statistics.median(len(each.measured.runs) for each in findings if each.verdict.decided)
        share = sum(each.seconds for each in cold) / sum(each.seconds for each in runs)
        print(f"Sweep: {len(findings)} issues, {len(runs)} runs, {first.seconds:.0f} s")
        print(f"Cores busy while running: {first.busy_after('Running'):.0%}")
        print(f"Runs for the median decided issue: {median}")
        print(f"Cold runs: {len(cold)}, with {share:.0%} of all runs' time")
        print(f"Repeated: {second.seconds:.1f} s, {second.seconds / first.seconds:.1%} of the first", flush=True)
        ended = [each for each in runs if each.limit != Limit.TIME]  # a hang counts against the sweep alone
        seconds, alike = _replay_cold(store, sample := _spread(ended, given.sample))
        whole = seconds * len(ended) / len(sample)
        print(f"In new processes: {seconds:.0f} s for {len(sample)} runs, of which {alike} ended alike")
        print(f"That makes {whole:.0f} s for all, {whole / first.seconds:.1f} times the sweep")


if __name__ == "__main__":
    main()
