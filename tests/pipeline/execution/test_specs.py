from dataclasses import replace

import pytest

from pipeline.execution.nodes import on_node
from pipeline.execution.specs import exact_job, job_for
from store.runs import Environment, Mode

DRIVERS = Environment("aaaa", "2.6.0", "2.6.0", "2.6.0 (CUDA 12.6)", "/a/bin/python", "3.11.9", "conda", ("/a",))
SAME = replace(DRIVERS, python="/b/bin/python", folders=("/b",))
OTHER = replace(SAME, id="bbbb", build="2.6.0")


@pytest.mark.parametrize(
    ("script", "available", "mode", "gpus", "identity"),
    [
        ("torch.ones(1)", 2, Mode.WARM, 0, "aaaa"),
        ("torch.set_num_threads(2)", 0, Mode.COLD, 0, "aaaa"),
        ("torch.ones(1).cuda()", 0, Mode.WARM, 0, "aaaa"),
        ("torch.ones(1).cuda()", 2, Mode.COLD, 1, "aaaa+gpu"),
        ("torch.ones(1, device='cuda:1')", 2, Mode.COLD, 2, "aaaa+gpu"),
        ("torch.ones(1, device='cuda:1')", 1, Mode.WARM, 0, "aaaa"),
    ],
)
def test_a_script_gets_the_mode_and_the_gpus_that_it_needs(script, available, mode, gpus, identity):
    job = job_for(script, DRIVERS, available, seed=3, attempt=2)
    assert (job.mode, job.gpus, job.key.environment, job.seed, job.attempt) == (mode, gpus, identity, 3, 2)


WANTED = [DRIVERS, exact_job("", DRIVERS, 1).environment, replace(DRIVERS, id="cccc", folders=("/a", "/checkout"))]


@pytest.mark.parametrize("wanted", WANTED)
def test_a_node_with_the_drivers_build_makes_the_drivers_runs(wanted):
    made = on_node(wanted, DRIVERS, SAME)
    assert (made.id, made.python, made.folders) == (wanted.id, SAME.python, ("/b", *wanted.folders[1:]))


def test_a_node_records_the_layers_that_it_has_itself():
    wanted = exact_job("", replace(DRIVERS, id="aaaa+1111"), 1).environment
    assert on_node(wanted, DRIVERS, replace(SAME, id="aaaa+1111")).id == wanted.id
    assert on_node(wanted, DRIVERS, replace(SAME, id="aaaa+2222")).id == "aaaa+2222+gpu"
    assert on_node(wanted, DRIVERS, SAME).id == "aaaa+gpu"


def test_a_node_with_another_build_makes_runs_of_its_own():
    made = [on_node(wanted, DRIVERS, OTHER) for wanted in WANTED]
    assert [environment.id for environment in made[:2]] == ["bbbb", "bbbb+gpu"]
    assert not {environment.id for environment in made} & {wanted.id for wanted in WANTED}
    assert {environment.build for environment in made} == {OTHER.build}
