"""Each limit stops the script that passes it, says so, and lets one that stays below it be."""

import uuid
from dataclasses import replace

import pytest

from pipeline.sandbox.jobs import Job
from store.runs import Limit

HOGS = """
    import mmap, os, time
    for _ in range(4):
        if os.fork() == 0:
            held = {}
            time.sleep(60)
    time.sleep(60)
"""
PRIVATE = "b'x' * (60 << 20)"
# Shared memory is not counted by the limit on each process.
SHARED = "mmap.mmap(-1, 60 << 20); [held.write(b'x' * (1 << 20)) for _ in range(60)]"


def test_time_runs_out_for_a_script_that_ignores_signals(run, processes_with):
    marker = str(uuid.uuid4())
    assert run("").succeeded  # the server is up
    result = run(
        f"""
        import signal, subprocess
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.run(["sh", "-c", "sleep 600; : {marker}"], start_new_session=True)
        """,
        seconds=0.7,
    )
    assert (result.limit, result.limit_value, result.exit_code) == (Limit.TIME, 0.7, None)
    assert result.seconds >= 0.7
    assert processes_with(marker) == []


def test_a_job_may_have_its_own_time_limit(sandbox, plain):
    result = sandbox.run(plain("while True: pass", seconds=0.3))
    assert (result.limit, result.limit_value) == (Limit.TIME, 0.3)


def test_one_large_allocation_meets_the_memory_limit(run):
    result = run("held = b'x' * (2 << 30); print('got it')", memory_mb=200)
    assert (result.limit, result.limit_value, result.stdout) == (Limit.MEMORY, 200, "")


def test_a_large_tensor_meets_the_memory_limit(sandbox, current):
    limited = replace(sandbox, config=sandbox.config.model_copy(update={"memory_mb": 200}))
    small, large = limited(
        [Job(f"import torch; torch.ones({size} << 20, dtype=torch.int8)", current) for size in (100, 400)]
    )
    assert small.succeeded
    assert large.limit == Limit.MEMORY


@pytest.mark.parametrize("memory", [PRIVATE, SHARED], ids=["private", "shared"])
@pytest.mark.parametrize("cap", ["cgroup", "watchdog"])
def test_the_memory_of_all_processes_counts_together(sandbox, plain, cap, memory):
    if cap == "cgroup" and not sandbox.cgroup:
        pytest.skip("this user may not make a cgroup")
    config = sandbox.config.model_copy(update={"memory_mb": 150})
    limited = replace(sandbox, config=config, cgroup=sandbox.cgroup if cap == "cgroup" else None)
    assert limited.run(plain(HOGS.format(memory), seconds=30)).limit == Limit.MEMORY


def test_forking_without_end_meets_the_process_limit(run):
    result = run(
        """
        import os, time
        for count in range(200):
            if os.fork() == 0:
                time.sleep(60)
            print(count + 1)
        """,
        processes=12,
    )
    assert result.limit == Limit.PROCESSES
    assert 6 < int(result.stdout.split()[-1]) < 12


def test_threads_count_as_processes(run):
    script = """
        import threading, time
        for _ in range({}):
            threading.Thread(target=time.sleep, args=[60], daemon=True).start()
    """
    assert run(script.format(5), processes=12).succeeded
    assert run(script.format(20), processes=12).limit == Limit.PROCESSES


def test_a_script_cannot_raise_its_limits(run):
    result = run("""
        import resource
        for which in (resource.RLIMIT_NPROC, resource.RLIMIT_DATA, resource.RLIMIT_FSIZE, resource.RLIMIT_CORE):
            try:
                resource.setrlimit(which, (resource.getrlimit(which)[1] + 1,) * 2)
            except ValueError:
                print("refused")
    """)
    assert result.stdout.split() == ["refused"] * 4


@pytest.mark.parametrize("folder", ["/tmp/work", "/dev/shm"])
def test_files_meet_the_disk_limit_together(run, folder):
    script = f"""
        for count in range(50):
            with open(f"{folder}/{{count}}", "wb") as file:
                file.write(bytes(1 << 20))
            print(count + 1)
    """
    result = run(script, disk_mb=8)
    assert (result.limit, result.limit_value) == (Limit.DISK, 8)
    assert result.stdout.split()[-1] in ("7", "8")


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_printing_without_end_meets_the_output_limit(run, stream):
    script = f"import sys\nprint('first', file=sys.{stream})\nwhile True: print('x' * 999, file=sys.{stream})"
    result = run(script, output_mb=1, kept_output_kb=4)
    kept = getattr(result, stream)
    assert result.limit == Limit.OUTPUT
    assert kept.startswith("first\n")
    assert len(kept) < 4200


def test_long_output_keeps_its_start_and_its_end(run):
    result = run("print('first'); print('x' * 100_000); print('last')", kept_output_kb=4)
    assert result.succeeded
    assert (result.stdout[:6], result.stdout[-5:]) == ("first\n", "last\n")
    assert f"[{100_012 - 4096} bytes left out]" in result.stdout
