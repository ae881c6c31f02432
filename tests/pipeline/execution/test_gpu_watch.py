"""When a GPU is set aside. The node here has no GPU left to hold, so no actor is started."""

import pytest

from pipeline.execution.capacity import Capacity, Node
from pipeline.execution.gpu_watch import GpuWatch
from store.runs import Fault, Mode, Run, RunKey

NODE = Node("ab" * 28, "host", cpus=2, gpus=0)


@pytest.mark.parametrize(
    ("scripts", "fault", "is_set_aside"),
    [("abc", Fault.BROKEN_DEVICE, True), ("aaaa", Fault.BROKEN_DEVICE, False), ("aaa", Fault.BUSY, True)],
)
def test_one_script_cannot_set_a_gpu_aside_with_a_fault_that_it_could_cause(scripts, fault, is_set_aside):
    watch = GpuWatch(most_faults=3)
    for script in scripts:
        key = RunKey(script, "", Mode.COLD, 0, 0)
        watch.see(Run(key, "", "", node="abab", devices=("GPU-1",), fault=fault), Capacity((NODE,)))
    assert bool(watch.take_warnings()) == is_set_aside
