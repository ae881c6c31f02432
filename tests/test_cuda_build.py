"""The torch that users get from PyPI is a CUDA build, even with no GPU. Its forks differ from those of a CPU build."""

import json
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.bundled import bundled
from pipeline.execution.environments import Environments
from pipeline.sandbox.inside import canaries
from pipeline.sandbox.jobs import Job
from store.observations import Difference
from store.runs import Capability, Mode
from store.store import Store
from tests.conftest import command

pytestmark = pytest.mark.slow
RELEASE = "2.16.0"


@pytest.fixture(scope="module")
def wheel(config):
    [environment] = Environments(config).ladder([RELEASE])
    assert "CUDA" in environment.build
    return environment


def test_the_canaries_pass(wheel):
    assert {Capability.WARM, Capability.COMPARISON, Capability.GRAPH_BREAKS, Capability.RECOMPILES} <= {
        *wheel.capabilities
    }


@pytest.mark.parametrize("mode", Mode)
def test_a_gradient_after_inductor_is_compared(sandbox, wheel, mode):
    script = canaries.GRADIENT.script("cpu").replace("aot_eager", "inductor")
    run = sandbox.run(Job(script, wheel, mode, observing=True))
    assert (run.succeeded, run.key.mode) == (True, mode), run.stderr
    assert [twin.difference for twin in run.observed.twins] == [Difference.NONE] * 2


def test_each_script_of_the_example_backlog_ends_alike_warm_and_cold(sandbox, wheel, ladder, tmp_path):
    backlog = tomllib.loads(bundled("examples/backlog.toml").read_text())["issue"]
    (tmp_path / "backlog.json").write_text(json.dumps(backlog, default=str))
    releases = f"{ladder[0].release},{RELEASE}"
    done = command(tmp_path, "sweep", "--from", "backlog.json", "--store", "s", "--no-minimize", "--releases", releases)
    assert done.returncode == 0, done.stderr
    findings = [finding for page in Store(tmp_path / "s").findings.pages() for finding in page]
    assert not [finding.number for finding in findings if finding.verdict == "error"]
    scripts = [finding.repro.script for finding in findings if finding.measured.releases and not finding.measured.ratio]
    assert len(scripts) > 8

    def endings(script):
        runs = [sandbox.run(Job(script, wheel, mode, observing=True)) for mode in Mode]
        assert [run.key.mode for run in runs] == list(Mode)
        return [(run.exit_code, run.signal, run.limit, [error.type for error in run.errors]) for run in runs]

    with ThreadPoolExecutor(2) as pool:
        for script, (warm, cold) in zip(scripts, pool.map(endings, scripts), strict=True):
            assert warm == cold, script
