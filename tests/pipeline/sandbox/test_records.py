"""What a run records, and that a script behaves as it would under a plain ``python repro.py``."""

import textwrap

import pytest

from pipeline.sandbox.jobs import Job
from pipeline.sandbox.recording import without_paths
from store.observations import Frame
from store.runs import Mode


def test_a_passing_run_has_its_output_duration_and_build(run, current, mode):
    result = run("import sys, time; print('né 漢'); print('aside', file=sys.stderr); time.sleep(0.1)", seed=3)
    assert (result.exit_code, result.signal, result.limit, result.errors) == (0, None, None, ())
    assert (result.stdout, result.stderr) == ("né 漢\n", "aside\n")
    assert result.seconds >= 0.1
    assert (result.key.environment, result.key.mode, result.key.seed) == (current.id, mode, 3)
    assert (result.release, result.build) == ("2.13.0", current.build)


def test_the_build_is_that_of_the_torch_that_ran(sandbox, current):
    result = sandbox.run(Job("import torch; print(torch.__version__)", current))
    assert result.build.split()[0] == result.stdout.strip()


@pytest.mark.parametrize(
    ("script", "code", "signal"),
    [
        ("raise SystemExit(3)", 3, None),
        ("raise SystemExit('gave up')", 1, None),
        ("import os; os._exit(7)", 7, None),
        ("import os; os.abort()", None, "SIGABRT"),
        ("import ctypes; ctypes.string_at(0)", None, "SIGSEGV"),
        ("import signal, sympy; signal.raise_signal(signal.SIGFPE)", None, "SIGFPE"),
        ("import os, time; os.kill(os.getpid(), 15); time.sleep(60)", None, "SIGTERM"),
        ("import os; os.closerange(3, 1024)", 0, None),
    ],
)
def test_an_ending_is_an_exit_code_or_a_signal(run, script, code, signal):
    result = run(f"print('before')\n{script}")
    assert (result.exit_code, result.signal, result.limit, result.stdout) == (code, signal, None, "before\n")


def test_an_exception_comes_with_its_causes_and_frames(run):
    result = run("""\
        import sys
        sys.argv = []
        def inner():
            return {}["key"]
        try:
            inner()
        except KeyError:
            raise ValueError("outer") from None
    """)
    assert result.exit_code == 1
    assert [(each.type, each.message) for each in result.errors] == [("ValueError", "outer"), ("KeyError", "'key'")]
    assert result.errors[1].frames == (
        Frame("repro.py", 6, "<module>", "inner()"),
        Frame("repro.py", 4, "inner", 'return {}["key"]'),
    )
    assert result.stderr.endswith("ValueError: outer\n")


def test_frames_in_torch_are_named_alike_on_every_machine(sandbox, current):
    result = sandbox.run(Job("import torch; torch.nn.Linear(2, 2)(torch.ones(3))", current))
    assert result.errors[0].frames[-1].file == "torch/nn/modules/linear.py"


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ("def broken(:", "SyntaxError"),
        (f"def deep(): deep('{'x' * 60_000}'[:0]) if 0 else deep()\ndeep()", "RecursionError"),
        ("raise ValueError('\\ud800\\0' * 100_000)", "ValueError"),
        ("class Odd(Exception): __str__ = None\nraise Odd", "Odd"),
        ("import os, time; os.kill(os.getpid(), 2); time.sleep(60)", "KeyboardInterrupt"),
    ],
    ids=["syntax", "long lines", "odd characters", "no text", "interrupt"],
)
def test_an_awkward_exception_is_recorded_and_can_be_stored(run, store, script, error):
    result = run(script)
    store.runs.save([(script, result)])
    assert result.errors[0].type == error
    assert store.runs.get([result.id]) == [result]


def test_warnings_are_recorded(run):
    result = run("import warnings; warnings.warn('soon gone', DeprecationWarning)")
    assert result.warnings == ("DeprecationWarning: soon gone",)


def test_threads_are_joined_and_exit_hooks_run(run):
    result = run("""
        import atexit, threading, weakref
        atexit.register(print, "hook")
        weakref.finalize(threading, print, "finalizer")
        threading.Timer(0.1, print, ["thread"]).start()
    """)
    first, *at_exit = result.stdout.split()
    assert (first, set(at_exit)) == ("thread", {"hook", "finalizer"})  # their order depends on what is imported


def test_a_seed_gives_the_same_numbers_warm_and_cold(sandbox, current):
    script = "import random, numpy, torch; print(random.random(), numpy.random.rand(), torch.rand(1).item())"
    jobs = [Job(script, current, mode, seed) for mode, seed in ((Mode.WARM, 1), (Mode.COLD, 1), (Mode.WARM, 2))]
    warm, cold, other = (each.stdout.split() for each in sandbox(jobs))
    assert warm == cold
    assert len({*warm, *other}) == 6


def test_scripting_reads_the_source(sandbox, current):
    script = "import torch\n@torch.jit.script\ndef twice(x: int): return 2 * x\nprint(twice(4))"
    assert sandbox.run(Job(script, current)).stdout == "8\n"


@pytest.mark.slow
def test_spawned_processes_talk_over_gloo(sandbox, current):
    script = """
        import torch, torch.distributed as dist
        def work(rank):
            dist.init_process_group("gloo", init_method="tcp://localhost:29500", rank=rank, world_size=2)
            total = torch.tensor(rank + 1)
            dist.all_reduce(total)
            print(f"{total.item()};", end="")
            dist.destroy_process_group()
        if __name__ == "__main__":
            torch.multiprocessing.spawn(work, nprocs=2)
    """
    result = sandbox.run(Job(textwrap.dedent(script), current))
    assert (result.exit_code, result.stdout) == (0, "3;3;"), result.stderr


@pytest.mark.slow
def test_inductor_compiles_in_a_warm_run(sandbox, current):
    result = sandbox.run(
        Job("import torch; print(torch.compile(lambda x: x * 2 + 1)(torch.ones(2)).tolist())", current)
    )
    assert result.stdout == "[3.0, 3.0]\n", result.stderr


@pytest.mark.parametrize("before", ["", "-I", "-isystem", "file://", "\\n", "\x1b[1m", "'"])
def test_a_folder_of_this_machine_is_taken_out_whatever_stands_before_it(current, before):
    folder = current.folders[0]
    assert without_paths(f"{before}{folder}/lib/a.so", current) == f"{before}/env/lib/a.so"


def test_another_path_that_only_resembles_the_home_folder_stays(current, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    assert without_paths("/home/me/a /data/home/me/a /home/mean", current) == "~/a /data/home/me/a /home/mean"
