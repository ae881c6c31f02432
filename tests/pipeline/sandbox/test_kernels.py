"""What the warm runs of a compiling script take over from each other, and from the probe."""

import textwrap
import uuid
from dataclasses import replace

import pytest

from pipeline.sandbox.jobs import Job
from store.runs import Mode

COMPILING = """
import sys, torch
commands = []
sys.addaudithook(lambda event, given: event == "subprocess.Popen" and commands.append(given[1]))
x = torch.rand(40)
assert torch.allclose(torch.compile(lambda x: x.tan() * 7)(x), x.tan() * 7)
print(sum(any(word.endswith(".cpp") for word in each) for each in commands))
"""
# It stands for a script that compiles, and says which libraries were there when it began.
PLANTING = """
import glob, os, subprocess  # inductor
folder = "/tmp/torchinductor_scrub/--"
print(sorted(map(os.path.basename, glob.glob(folder + "/*"))))
os.makedirs(folder, exist_ok=True)
os.chdir(folder)
"""


def job_of(script, environment):
    return Job(f"{script}\n# {uuid.uuid4()}", environment, reuses_kernels=True)


@pytest.mark.parametrize("index", [0, -1])
def test_a_warm_repeat_does_not_call_the_compiler_again(sandbox, ladder, index):
    job = job_of(COMPILING, ladder[index])
    assert [sandbox.run(replace(job, seed=seed)).stdout for seed in (0, 1, 2)] == ["1\n", "0\n", "0\n"]


def test_nothing_goes_to_a_cold_run_another_script_or_another_release(sandbox, ladder):
    job = job_of(PLANTING + "open('planted.so', 'w').close()", ladder[-1])
    assert [sandbox.run(job).stdout for _ in range(2)] == ["[]\n", "['planted.so']\n"]
    others = [{"mode": Mode.COLD}, {"script": job.script + " "}, {"environment": ladder[0]}, {"reuses_kernels": False}]
    assert [sandbox.run(replace(job, **change)).stdout for change in others] == ["[]\n"] * 4


@pytest.mark.parametrize(
    ("ending", "kept"),
    [
        ("os.abort()", ["a.so"]),
        ("subprocess.Popen(['sleep', '60'])", []),
        ("os.mkfifo('pipe.so'); os.symlink('/dev/zero', 'link.so'); os.mkdir('folder.so')", ["a.so"]),
        ("open('large.so', 'wb').write(os.urandom(1 << 20))", ["a.so"]),
        ("open('large.so', 'wb').write(bytes(1 << 26))", ["a.so"]),
    ],
)
def test_only_whole_files_of_a_modest_size_are_kept(sandbox, current, ending, kept):
    job = job_of(PLANTING + f"open('a.so', 'wb').write(os.urandom(200_000))\n{ending}", current)
    assert sandbox.run(job).limit is None
    assert sandbox.run(job).stdout == f"{kept}\n"


def test_a_server_picks_the_instruction_set_that_a_new_process_picks(sandbox, ladder):
    script = """
        from torch._inductor.codecache import pick_vec_isa
        import gc
        print(pick_vec_isa(), gc.isenabled())
    """
    warm, cold = (sandbox.run(Job(textwrap.dedent(script), ladder[0], mode)) for mode in Mode)
    assert warm.succeeded
    assert warm.stdout == cold.stdout
