import math
import shutil

from pipeline.config import load_config
from pipeline.execution.executor import open_executor
from pipeline.sweep.history import changed_findings
from store.culprits import Depth
from store.issues import Issue
from tests.findings import flat_finding


def test_a_driver_without_a_sandbox_leaves_out_bisecting_and_lets_the_sweep_end(store, tmp_path):
    issue = Issue("pytorch/pytorch", 1)
    store.issues.save([issue])
    store.findings.save([flat_finding(*issue.key, "bug", "fixed", "")], 1)
    config = load_config(sandbox={"bubblewrap": shutil.which("false")}, environments={"home": str(tmp_path)})
    said = []
    with open_executor(config, store, said.append, address="never joined") as cluster:
        assert changed_findings([issue.key], cluster, Depth.NIGHTLY, math.inf) == []
    [sentence] = said
    assert "Nothing was bisected" in sentence and "The sandbox does not work here" in sentence
