"""An environment on which the observer is blind says so, and one whose forks misbehave runs cold."""

from dataclasses import replace

import pytest

from pipeline.execution.canaries import problems_on_cpu
from pipeline.sandbox.inside import canaries
from pipeline.sandbox.jobs import Job
from store.observations import Difference
from store.runs import Capability, Mode


class Altered:
    """The real sandbox, with a line in front of each script that stands for a change in torch."""

    def __init__(self, sandbox, line):
        self.run = lambda job, gpus: sandbox.run(replace(job, script=f"{line}\n{job.script}"), gpus)


def test_every_canary_is_seen_on_every_release(ladder):
    wanted = {Capability.WARM, Capability.COMPARISON, Capability.GRAPH_BREAKS, Capability.RECOMPILES}
    assert all(wanted <= {*environment.capabilities} for environment in ladder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "failing"),
    [
        ("import sys; assert 'torch' not in sys.modules", Capability.WARM),
        (
            "import sys, torch._dynamo.utils as u; sys.modules['inside.observer']._graph_breaks = lambda _: []",
            Capability.GRAPH_BREAKS,
        ),
    ],
)
def test_a_canary_that_fails_names_what_does_not_work(sandbox, current, line, failing):
    problems = problems_on_cpu(current, Altered(sandbox, line))
    assert [capability for capability, problem in problems.items() if problem] == [failing]


def test_what_failed_its_canary_is_not_relied_on(sandbox, current):
    failed = (Capability.WARM, Capability.COMPARISON, Capability.GRAPH_BREAKS)
    environment = replace(current, problems=tuple((capability, "planted") for capability in failed))
    run = sandbox.run(Job(canaries.GRADIENT.script("cpu"), environment, observing=True))
    assert (run.key.mode, run.blind) == (Mode.COLD, (Capability.GRAPH_BREAKS,))
    assert {twin.difference for twin in run.observed.twins} == {Difference.UNKNOWN}
