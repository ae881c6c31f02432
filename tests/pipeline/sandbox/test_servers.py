"""Servers through faults: killed, abandoned by their owner, and evicted."""

import pickle
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

from pipeline.config import load_config
from pipeline.errors import SandboxError
from pipeline.sandbox.memory import available_mb
from pipeline.sandbox.sandbox import open_sandbox

OWNER = """
import sys
from pipeline.config import load_config
from pipeline.sandbox.check import plain_python, working_sandbox
from pipeline.sandbox.jobs import Job
from store.runs import Mode
with working_sandbox(load_config(sandbox={"enabled": sys.argv[1] == "True"})) as sandbox:
    sandbox.run(Job(input(), plain_python(), Mode.COLD))
"""
WORKER = "import pickle, sys; sandbox, job = pickle.load(sys.stdin.buffer); sandbox.run(job)"


def sleeper(marker, seconds=600):
    return f"import subprocess; subprocess.run(['sh', '-c', 'sleep {seconds}; : {marker}']); print('woke')"


def launchers(sandbox):
    return {psutil.Process(int(each.read_text())) for each in sandbox.servers.folder.glob("servers/*.alive")}


def fork_server(sandbox):
    (launcher,) = launchers(sandbox)
    return next(each for each in launcher.children(recursive=True) if each.name() != "bwrap")


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(lives, processes))


def family(leaders):
    return [each for leader in leaders for each in (leader, *leader.children(recursive=True))]


def elsewhere(job, name):
    """The same job, on a server of its own."""
    return replace(job, environment=replace(job.environment, id=name))


@pytest.fixture
def own(config, temporary):
    with open_sandbox(config) as opened:
        yield opened


@pytest.mark.parametrize("victim", [fork_server, lambda sandbox: launchers(sandbox).pop()], ids=["server", "launcher"])
def test_a_run_whose_server_is_killed_is_made_again(own, plain, processes_with, eventually, victim):
    marker = uuid.uuid4()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(own.run, plain(sleeper(marker, 1.5)))
        eventually(lambda: processes_with(marker))
        first = family(launchers(own))
        victim(own).kill()
    assert (running.result().exit_code, running.result().stdout) == (0, "woke\n")
    assert alive(first) == []


def test_a_server_that_is_killed_twice_is_our_fault_and_no_run(own, plain, processes_with, eventually):
    marker, seen = uuid.uuid4(), set()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(own.run, plain(sleeper(marker)))
        for _ in range(2):
            seen.update(eventually(lambda: set(processes_with(marker)) - seen))
            fork_server(own).kill()
            eventually(lambda: not alive(seen))
    with pytest.raises(SandboxError, match="died"):
        running.result()
    assert own.run(plain("")).succeeded


def test_a_server_that_cannot_start_says_why(own, plain):
    job = plain("")
    with pytest.raises(SandboxError, match=r"did not start.*/no/python"):
        own.run(replace(job, environment=replace(job.environment, python="/no/python")))


def test_closing_leaves_no_process_or_folder(config, temporary, plain):
    with open_sandbox(config) as sandbox:
        sandbox([plain(""), elsewhere(plain(""), "other")])
        started = family(launchers(sandbox))
    assert len(started) >= 4
    assert alive(started) == []
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize(("isolated", "signal"), [(True, 9), (True, 2), (False, 9)])
def test_a_killed_owner_leaves_no_process_or_folder(temporary, processes_with, eventually, isolated, signal):
    marker = uuid.uuid4()
    command = [sys.executable, "-c", OWNER, str(isolated)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as owner:
        print(sleeper(marker), file=owner.stdin, flush=True)
        script = eventually(lambda: processes_with(marker))
        started = family(processes_with(temporary))
        owner.send_signal(signal)
    assert set(script) < set(started)
    eventually(lambda: not alive(started) and not list(temporary.iterdir()))


def test_the_folder_of_an_owner_that_died_with_no_server_goes_at_the_next_start(config, temporary):
    die = "import os; from pipeline.sandbox.servers import open_folder\nwith open_folder(): os._exit(0)"
    subprocess.run([sys.executable, "-c", die], check=True)
    assert len(list(temporary.iterdir())) == 1
    with open_sandbox(config) as first, open_sandbox(config) as second:
        assert set(temporary.iterdir()) == {first.servers.folder, second.servers.folder}


def test_a_killed_worker_ends_its_run_and_not_the_server_that_it_started(own, plain, processes_with, eventually):
    marker = uuid.uuid4()
    with subprocess.Popen([sys.executable, "-c", WORKER], stdin=subprocess.PIPE) as worker:
        pickle.dump((own, plain(sleeper(marker))), worker.stdin)
        worker.stdin.flush()
        script = eventually(lambda: processes_with(marker))
        server = fork_server(own)
        worker.kill()
    eventually(lambda: not alive(script))
    assert own.run(plain("")).succeeded
    assert fork_server(own) == server


def test_servers_stay_while_there_is_memory(temporary, plain):
    with open_sandbox(load_config(sandbox={"reserve_mb": 0})) as sandbox:
        sandbox([elsewhere(plain(""), name) for name in "abca"])
        assert len(alive(launchers(sandbox))) == 3


def test_idle_servers_are_evicted_for_memory_and_busy_ones_are_not(temporary, plain, processes_with, eventually):
    marker = uuid.uuid4()
    with open_sandbox(load_config(sandbox={"reserve_mb": 1 << 40})) as sandbox, ThreadPoolExecutor(1) as pool:
        running = pool.submit(sandbox.run, elsewhere(plain(sleeper(marker)), "busy"))
        script = eventually(lambda: processes_with(marker))
        busy = launchers(sandbox)
        sandbox.run(elsewhere(plain(""), "idle"))
        idle = family(launchers(sandbox) - busy)
        sandbox.run(elsewhere(plain(""), "new"))
        survivors = alive([*idle, *busy])
        again = sandbox.run(elsewhere(plain(""), "idle"))
        script[0].kill()
    assert idle
    assert survivors == list(busy)
    assert again.succeeded
    assert running.result().stdout == "woke\n"


@pytest.mark.parametrize(
    ("limit", "usage", "cache"),
    [
        ("memory.max", "memory.current", "inactive_file"),
        ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    ],
)
def test_a_containers_limit_bounds_the_available_memory(tmp_path, limit, usage, cache):
    for name, text in {limit: 100 << 20, usage: 90 << 20, "memory.stat": f"anon 1\n{cache} {20 << 20}"}.items():
        (tmp_path / name).write_text(f"{text}\n")
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / limit).write_text("max\n")
    assert available_mb([tmp_path / "inner"]) == 30


def test_signals_that_its_starter_blocked_reach_a_script(config, plain):
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with open_sandbox(config) as own:
            run = own.run(plain("import signal; print(signal.pthread_sigmask(signal.SIG_BLOCK, []))"))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    assert run.stdout == "set()\n"
