"""A run that must share its core takes longer, and ends as it would have."""

import os
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace

import pytest

from pipeline.config import load_config
from pipeline.errors import SandboxError
from pipeline.execution.issue_runs import IssueRuns
from pipeline.sandbox.jobs import Job
from pipeline.verdict.lone import bisect_script
from store.findings import Verdict
from store.repros import Repro
from store.runs import Limit

CORE = min(os.sched_getaffinity(0))
ON_THE_CORE = f"import os, time\nos.sched_setaffinity(0, [{CORE}])\n"
# It stands for a bug of 2.4.1. Where it passes, it computes for less than half of the limit.
FIXED = ON_THE_CORE + 'assert "2.4.1" not in os.environ["PATH"]\nwhile time.process_time() < 0.4: pass\n'


@contextmanager
def crowded():
    # The kernel may share a core out by session.
    hogs = [subprocess.Popen(["sh", "-c", "while :; do :; done"], start_new_session=True) for _ in range(3)]
    try:
        for hog in hogs:
            os.sched_setaffinity(hog.pid, [CORE])
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def limited(sandbox, **settings):
    return replace(sandbox, config=sandbox.config.model_copy(update=settings))


def test_a_starved_runner_gives_the_same_verdict(sandbox, ladder):
    took = []

    def runner(jobs):
        for job in jobs:
            started = time.monotonic()
            yield limited(sandbox, seconds=1).run(job)
            took.append(time.monotonic() - started)

    def bisect():
        runs = IssueRuns([ladder[0], ladder[-1]], lambda jobs: list(runner(jobs)), None)
        return bisect_script(Repro.of(FIXED), None, runs, load_config(verdict={"repeats": 1}).verdict)

    idle = bisect()
    took.clear()
    with crowded():
        starved = bisect()
    assert max(took) > 1
    assert starved == idle
    assert starved.verdict == Verdict.FIXED


@pytest.mark.parametrize("hang", ["while True: pass", "time.sleep(600)", "os.fork(); os.fork()\nwhile True: pass"])
def test_a_starved_run_that_hangs_still_meets_the_limit(sandbox, plain, hang):
    with crowded():
        assert sandbox.run(plain(ON_THE_CORE + hang, seconds=0.3)).limit == Limit.TIME


def test_a_run_that_is_starved_for_too_long_is_our_fault_and_no_run(sandbox, plain):
    with crowded(), pytest.raises(SandboxError, match="the machine is too busy"):
        limited(sandbox, starved_seconds=0.1).run(plain(ON_THE_CORE + "while True: pass"))


def test_the_probes_alarm_ends_a_part_that_hangs(sandbox, current):
    script = "import time\nfrom inside.probe import _alarm\n"
    script += "with _alarm(60): print('quick')\nwith _alarm(0.1): time.sleep(60)"
    run = sandbox.run(Job(script, current))
    assert (run.stdout, run.signal) == ("quick\n", "SIGALRM")
