"""Three Ray nodes on loopback, with token authentication. The GPUs are logical: Ray counts them, and none exists."""

import secrets

import pytest

from pipeline.config import load_config
from tests.namespaces import in_namespaces
from tests.pipeline.sweep.sweeper import BACKLOG, BROKEN, record, wait_for

ON_ANY = "device = 'cuda' if torch.cuda.is_available() else 'cpu'"
ON_TWO = "device = 'cuda:1' if torch.cuda.is_available() else 'cpu'"
ON_FOUR = "torch.ones(1, device='cuda:3')"
LONG = "\n".join(f"unused_{number} = torch.ones({number})" for number in range(12))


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
    yield made
    made.shutdown()


def runs_of(sweeper, number):
    [finding] = sweeper.store.findings.get(sweeper.store.issues.numbered(number))
    return sweeper.store.runs.get(finding.measured.runs)


@in_namespaces
def test_scripts_are_placed_by_what_they_need(sweeper, cluster):
    member = {"author_association": "MEMBER"}
    impossible = ("torch.ones({}).cumsum(0)", "cumsum_cuda", "Float")
    issues = [
        *BACKLOG[:3],
        record(4, BROKEN, LONG),
        record(5, BROKEN, ON_ANY, **member),
        record(6, BROKEN, ON_TWO, **member),
        record(7, impossible, ON_FOUR, **member),
        record(8, BROKEN, ON_ANY),
    ]
    sweeper.sweep("--address", cluster.address, issues=issues, settings="sweep.gpus = 2", minimize=True)
    plain, with_gpus = cluster.plain.node_id[:8], cluster.with_gpus.node_id[:8]
    on_cpu = [run for number in (1, 2, 3, 4, 7) for run in runs_of(sweeper, number)]
    assert {(run.node, run.gpus) for run in on_cpu} == {(plain, ()), (with_gpus, ())}
    assert {(run.node, len(run.gpus)) for run in runs_of(sweeper, 5)} == {(with_gpus, 1)}
    assert {(run.node, tuple(sorted(run.gpus))) for run in runs_of(sweeper, 6)} == {(with_gpus, (0, 1))}
    verdicts = {number: found[0] for number, found in sweeper.findings().items()}
    assert [verdicts[number] for number in (5, 6, 7, 8)] == ["reproduces"] * 2 + ["needs_hardware", "needs_review"]
    assert "unused" not in (sweeper.store_folder / "repros/repro_4.py").read_text()


@in_namespaces
def test_a_node_is_killed_mid_sweep(sweeper, undisturbed, cluster):
    def has_worked(node):
        with sweeper.store.database.connect() as connection:
            return connection.execute("FROM run_logs WHERE record ->> 'node' = ?", [node.node_id[:8]]).fetchone()

    sweeper.start("--address", cluster.address)
    wait_for(lambda: has_worked(cluster.plain) and has_worked(cluster.with_gpus))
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
