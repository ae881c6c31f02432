"""Three Ray nodes on loopback, with token authentication. The GPUs are logical: Ray counts them, and none exists."""

import json
import secrets

import pytest

from pipeline.config import load_config
from pipeline.execution.probe import probe_folder
from tests.conftest import command
from tests.namespaces import in_namespaces
from tests.pipeline.sweep.sweeper import BACKLOG, BROKEN, record, wait_for

ON_ANY = "device = 'cuda' if torch.cuda.is_available() else 'cpu'"
ON_TWO = "device = 'cuda:1' if torch.cuda.is_available() else 'cpu'"
ON_FOUR = "torch.ones(1, device='cuda:3')"
LONG = "\n".join(f"unused_{number} = torch.ones({number})" for number in range(12))
BUSY = "CUDA error: CUDA-capable device(s) is/are busy or unavailable"
FIRST_IS_BUSY = f"import os\nif os.environ.get('CUDA_VISIBLE_DEVICES') == '0':\n    raise RuntimeError({BUSY!r})"
MEMBER = {"author_association": "MEMBER"}


@pytest.fixture
def as_if_cuda(tmp_path, current):
    """Settings under which the current release says that it works on a GPU, and 2.4.1 is the CPU build that it is."""
    real, home = load_config().environments.folder, tmp_path / "torchscrub"
    pythons = [real / "envs" / release / "bin/python" for release in ("2.4.1", current.release)]
    for python in pythons:
        probed = json.loads((probe_folder(real, python) / "environment.json").read_text())
        if probed["release"] == current.release:
            probed["capabilities"].append("cuda")
            probed["problems"] = [pair for pair in probed["problems"] if pair[0] not in ("cuda", "gpu_comparison")]
            probed["capabilities"].append("gpu_comparison")
        probe_folder(home, python).mkdir(parents=True)
        (probe_folder(home, python) / "environment.json").write_text(json.dumps(probed))
    (home / "tools").symlink_to(real / "tools")
    return f"environments.home = '{home}'\nenvironments.interpreters = {json.dumps(list(map(str, pythons)))}\n"


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """A head that takes no work, a node with a core, and one with a core and two GPUs."""
    from pipeline.execution.cluster import ray  # noqa: F401, I001 (first, since it sets what keeps Ray on loopback)
    from ray.cluster_utils import Cluster

    (home := tmp_path / "home").mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    variables = {"TORCHSCRUB_HOME": load_config().environments.folder, "HOME": home}
    for name, value in {**variables, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}.items():
        monkeypatch.setenv(name, str(value))
    small = {"object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    made = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False, "_system_config": quick, **small})
    made.plain, made.with_gpus = made.add_node(num_cpus=1, **small), made.add_node(num_cpus=1, num_gpus=2, **small)
    made.add_plain = lambda: made.add_node(num_cpus=1, **small)
    yield made
    made.shutdown()


def runs_of(sweeper, number):
    [finding] = sweeper.store.findings.get(sweeper.store.issues.numbered(number))
    return sweeper.store.runs.get(finding.measured.runs)


@in_namespaces
def test_scripts_are_placed_by_what_they_need(sweeper, cluster, as_if_cuda):
    impossible = ("torch.ones({}).cumsum(0)", "cumsum_cuda", "Float")
    issues = [
        BACKLOG[0],
        record(4, BROKEN, LONG),
        record(5, BROKEN, f"{LONG}\n{ON_ANY}", **MEMBER),
        record(6, BROKEN, ON_TWO, **MEMBER),
        record(7, impossible, ON_FOUR, **MEMBER),
        record(8, BROKEN, ON_ANY),
    ]
    settings = f"{as_if_cuda}sweep.gpus = 2\nsweep.address = '{cluster.address}'"
    sweeper.sweep(issues=issues, settings=settings, minimize=True)
    plain, with_gpus = cluster.plain.node_id[:8], cluster.with_gpus.node_id[:8]
    on_cpu = [run for number in (1, 4, 7) for run in runs_of(sweeper, number)]
    assert plain in {run.node for run in on_cpu} and not any(run.gpus for run in on_cpu)
    on_gpus = {(run.release, run.node, len(run.gpus), run.fault) for run in runs_of(sweeper, 5)}
    assert on_gpus == {("2.13.0", with_gpus, 1, None), ("2.4.1", with_gpus, 0, "no_cuda")}
    assert {tuple(sorted(run.gpus)) for run in runs_of(sweeper, 6) if not run.fault} == {(0, 1)}
    verdicts = {number: found[0] for number, found in sweeper.findings().items()}
    assert [verdicts[number] for number in (5, 6, 7, 8)] == ["reproduces"] * 2 + ["needs_hardware", "reproduces"]
    assert not any(run.gpus for run in runs_of(sweeper, 8))  # a stranger wrote it
    for number in (4, 5):
        [finding] = sweeper.store.findings.get(sweeper.store.issues.numbered(number))
        script = (sweeper.store_folder / f"repros/no-repository/repro_{number}.py").read_text()
        assert "unused" not in script, [note.text for note in finding.notes]
    assert "No script runs on a GPU with 2.4.1" in sweeper.log

    doctor = command(sweeper.folder, "doctor", "--address", cluster.address, "--json")
    nodes = {node["node"].split()[-1]: node for node in json.loads(doctor.stdout)["nodes"]}
    assert (nodes[plain]["sandbox"], nodes[plain]["problems"], doctor.returncode) == ("ok", [], 1)
    assert "Ray counts 2 GPUs on it, and NVML finds 0" in nodes[with_gpus]["problems"][0]


@in_namespaces
def test_a_gpu_that_keeps_faulting_is_set_aside_and_changes_no_verdict(sweeper, cluster, as_if_cuda):
    issues = [record(number, BROKEN, f"{ON_ANY}\n{FIRST_IS_BUSY}", **MEMBER) for number in (1, 2)]
    settings = f"{as_if_cuda}sweep.gpu_faults = 2"
    sweeper.sweep("--address", cluster.address, issues=issues, settings=settings, releases="2.13.0")
    assert [found[0] for found in sweeper.findings().values()] == ["reproduces"] * 2
    assert "GPU 0 of " in sweeper.log and "was set aside after 2 faults in a row: the GPU is busy." in sweeper.log


@in_namespaces
def test_a_node_that_joins_takes_work_and_one_that_is_killed_loses_nothing(sweeper, undisturbed, cluster):
    def has_worked(node):
        with sweeper.store.database.connect() as connection:
            return connection.execute("FROM run_logs WHERE record ->> 'node' = ?", [node.node_id[:8]]).fetchone()

    cluster.remove_node(cluster.with_gpus)
    sweeper.start("--address", cluster.address)
    sweeper.wait_for_runs(1)
    joined = cluster.add_plain()
    wait_for(lambda: has_worked(joined))
    cluster.remove_node(cluster.plain, allow_graceful=False)
    assert len(sweeper.runs()) < len(undisturbed.runs())
    sweeper.finish()
    assert (sweeper.findings(), sweeper.runs()) == (undisturbed.findings(), undisturbed.runs())


@in_namespaces
def test_a_gpu_that_never_comes_is_our_fault_and_no_hang(sweeper, cluster):
    issues = [record(1, BROKEN, ON_FOUR, author_association="MEMBER"), record(2, BROKEN)]
    sweeper.sweep("--address", cluster.address, issues=issues, settings="sweep.gpus = 4\nsweep.node_seconds = 5")
    first, second = sweeper.findings().values()
    assert (first[0], "no node left with a GPU" in first[3], second[0]) == ("error", True, "reproduces")
