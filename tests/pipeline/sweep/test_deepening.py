import math
import shutil

from pipeline.config import load_config
from pipeline.execution.machine import open_machine
from pipeline.execution.runs import RunLog
from pipeline.sweep.deepening import deepen
from store.culprits import Depth
from store.issues import Issue
from tests.findings import flat_finding


def test_a_driver_without_a_sandbox_leaves_out_bisecting_and_lets_the_sweep_end(store, tmp_path):
    issue = Issue("pytorch/pytorch", 1)
    store.issues.save([issue])
    store.findings.save([flat_finding(*issue.key, "bug", "fixed", "")], 1)
    config = load_config(sandbox={"bubblewrap": shutil.which("false")}, environments={"home": str(tmp_path)})
    said = []
    with open_machine(config) as nodes:
        log = RunLog(store, nodes, config)
        assert deepen([issue.key], log, Depth.NIGHTLY, math.inf, said.append, is_cluster=True) == []
    [sentence] = said
    assert "Nothing was bisected" in sentence and "The sandbox does not work here" in sentence
