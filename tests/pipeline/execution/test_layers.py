"""Layers over a real torch 2.4.1, whose day is in September 2024, from an index on loopback."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from pipeline.config import load_config
from pipeline.environments.contents import read_base
from pipeline.environments.interpreters import Interpreter
from pipeline.environments.layer_records import LayerRecords
from pipeline.environments.layers import paired_wheel
from pipeline.errors import UserError
from pipeline.execution.cache import CachedRunner
from pipeline.execution.executor import open_executor
from pipeline.execution.layers import Layers
from pipeline.execution.probe import describe
from pipeline.execution.specs import job_for
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.jobs import Job
from store.runs import Mode
from tests.namespaces import in_namespaces
from tests.pipeline.sweep.test_cluster import cluster  # noqa: F401 (a fixture)
from tests.wheel_index import serving


@pytest.fixture(scope="module")
def index(tmp_path_factory, ladder):  # the ladder first, since it may have to be built from the real index
    with pytest.MonkeyPatch.context() as monkeypatch, serving(monkeypatch, tmp_path_factory.mktemp("uv")) as served:
        served.publish("shapes", "1.0", "2024-01-01", "import corners", ["corners", "torch>=2", "numpy"])
        served.publish("shapes", "2.0", "2024-09-05", "import corners", ["corners", "torch>=2", "numpy"])
        served.publish("shapes", "3.0", "2025-01-01")
        served.publish("corners", "1.0")
        served.publish("corners", "2.0")
        served.publish("numpy", "2.1.0")
        yield served


@pytest.fixture(scope="module")
def settings(tmp_path_factory, sandbox):
    """Makes settings for a home of these tests, so that the user's allowance and layers stay as they are."""
    home = {"home": str(tmp_path_factory.mktemp("home")), "discover": False}
    program = {"bubblewrap": str(sandbox.servers.program)}
    return lambda **more: load_config(environments=home | more, sandbox=program)


@pytest.fixture(scope="module")
def own_sandbox(settings):
    with working_sandbox(settings()) as opened:
        yield opened


@pytest.fixture
def said():
    return []


@pytest.fixture
def layers(settings, own_sandbox, index, said):
    return Layers(settings(), lambda: nullcontext(own_sandbox), said.append)


@pytest.fixture
def base(ladder):
    return ladder[0]


def wanting(*packages):
    return {package: package for package in packages}


def test_a_layer_has_the_versions_of_the_releases_day_and_needs_no_server_of_its_own(layers, base, own_sandbox):
    assert own_sandbox.run(Job("", base)).succeeded
    layered = layers.over(base, wanting("shapes"))
    assert (layered.packages, layered.base_id, layered.cache) == ((("shapes", "2.0"),), base.id, base.cache)
    assert layered.id != base.id
    servers = set(own_sandbox.servers.folder.glob("servers/*.alive"))
    script = (
        "import shapes, numpy, subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import shapes'], check=True)"
    )
    for mode in Mode:
        run = own_sandbox.run(Job(f"{script}\nprint(shapes.__version__, numpy.__file__)", layered, mode))
        assert run.stdout.startswith("2.0 /env/"), run.stderr
    assert own_sandbox.run(Job("import shapes", base)).errors[0].type == "ModuleNotFoundError"
    assert "Read-only" in own_sandbox.run(Job("import shapes\nopen(shapes.__file__, 'w')", layered)).stderr
    assert set(own_sandbox.servers.folder.glob("servers/*.alive")) == servers
    assert describe(Interpreter(base.name, Path(base.python), base.source)).id == base.id


def test_a_package_that_the_release_has_needs_no_layer(layers, base):
    assert layers.over(base, wanting("numpy")) == base


def test_a_package_that_does_not_import_is_remembered_and_costs_only_itself(layers, base, index, said):
    index.publish("cracked", "1.0", code="raise RuntimeError('operator does not exist')")
    assert layers.over(base, wanting("cracked", "shapes")) == layers.over(base, wanting("shapes"))
    assert any("does not import: RuntimeError: operator does not exist" in line for line in said)
    asked = len(index.asked)
    assert layers.over(base, wanting("cracked")) == base
    assert len(index.asked) == asked


def test_a_layer_never_replaces_torch(layers, base, index, said):
    index.publish("pinning", "1.0", requires=["torch==2.3.0"])
    assert layers.over(base, wanting("pinning")) == base
    assert "needs torch==2.3.0" in said[-1]
    assert not any("torch" in path for path in index.asked)


def test_nothing_is_built_from_source(layers, base, index, tmp_path):
    index.publish_source("unbuilt", "1.0", f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert layers.over(base, wanting("unbuilt")) == base
    assert not (tmp_path / "ran").exists()
    with pytest.raises(UserError, match="Could not find wheels for unbuilt"):
        layers.try_out(base, ["unbuilt"])


def test_a_later_package_that_needs_another_version_of_one_in_the_base_gets_it_before_torch_loads(
    layers, base, index, own_sandbox
):
    index.publish("sympy", "0.1", "2025-02-01")
    index.publish("choosy", "1.0", "2025-02-01", requires=["sympy<1"])
    layered = layers.over(base, wanting("choosy"))
    script = "import sympy\nprint(sympy.__version__)"
    assert own_sandbox.run(Job(script, layered)).stdout == "0.1\n"
    assert own_sandbox.run(Job(script, base)).stdout.startswith("1.")


def test_packages_whose_layers_disagree_are_resolved_together(layers, base, index, own_sandbox):
    index.publish("blunt", "1.0", requires=["corners<2"])
    layered = layers.over(base, wanting("blunt", "shapes"))
    assert layered.packages == (("blunt", "1.0"), ("shapes", "2.0"))
    assert own_sandbox.run(Job("import shapes, corners\nprint(corners.__version__)", layered)).stdout == "1.0\n"


def test_torchvision_is_the_one_for_this_torch_from_its_index(base, index, monkeypatch):
    for torch, torchvision in (("2.4.0+cpu", "0.19.0+cpu"), ("2.4.1+cpu", "0.19.1+cpu")):
        index.publish("torch", torch)
        index.publish("torchvision", torchvision, requires=[f"torch=={torch}"])
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/empty")
    wheels = replace(read_base(Path(base.python)), versions={"torch": "2.4.0+cpu"}, index=index.url)
    assert paired_wheel("torchvision", wheels) == "torchvision==0.19.0+cpu"


def test_a_found_environment_gets_expecttest_and_is_not_changed(layers, base, index, own_sandbox, tmp_path):
    index.publish("expecttest", "9.0", "2030-01-01")
    subprocess.run([base.python, "-m", "venv", "--without-pip", tmp_path / "found"], check=True)
    site = read_base(Path(base.python)).site_packages
    for path in Path(base.folders[0], site).iterdir():
        if not path.name.startswith("expecttest"):
            (tmp_path / "found" / site / path.name).symlink_to(path)
    interpreter = Interpreter("found", tmp_path / "found/bin/python", "found")
    found = replace(describe(interpreter), release=base.release, source="found")
    script = "import expecttest\nprint(expecttest.__version__)"
    assert own_sandbox.run(Job(script, layers.with_expecttest(found), Mode.COLD)).stdout == "9.0\n"
    assert describe(interpreter).id == found.id


def on(config, base):
    """An executor whose ladder is ``base``."""
    with open_executor(config) as executor:
        executor.ladder = [base]
        return executor


def test_only_allowed_packages_are_fetched_and_any_thread_may_ask(settings, base, index):
    with open_executor(settings(allowed=["shapes"])) as executor, ThreadPoolExecutor(4) as pool:
        executor.ladder = [base]
        assert executor.ladder_with(["stranger", "os"]) == executor.ladder
        ladders = list(pool.map(executor.ladder_with, [["shapes", "stranger"], ["shapes"]] * 4))
    assert {ladder[0].packages for ladder in ladders} == {(("shapes", "2.0"),)}
    assert not any("stranger" in path for path in index.asked)


def test_the_digest_follows_the_allowance_for_the_modules_alone(settings, base):
    def digest_with(*allowed):
        return on(settings(allowed=allowed), base).allowed_digest(["sklearn"])

    assert digest_with() == digest_with("einops")
    assert len({digest_with(), digest_with("scikit-learn"), digest_with("scikit-learn<1")}) == 3


def test_an_index_that_is_down_calls_for_another_try(settings, layers, base, index, monkeypatch):
    config = settings(allowed=["remote"])
    before = on(config, base).allowed_digest(["remote"])
    monkeypatch.setattr(index, "is_down", True)
    assert layers.over(base, wanting("remote")) == base
    [layer] = (layer for layer in LayerRecords(config.environments).all() if layer.is_for(["remote"]))
    assert not layer.lasting
    assert on(config, base).allowed_digest(["remote"]) != before


@in_namespaces
def test_each_node_of_a_cluster_runs_with_layers(settings, config, base, index, store, request):
    own = settings(allowed=["shapes"], interpreters=[base.python], build_missing=False)
    (own.environments.folder / "probes").symlink_to(config.environments.folder / "probes")
    with open_executor(own, store, address=request.getfixturevalue("cluster").address) as executor:
        executor.choose([base.release])
        [layered] = executor.ladder_with(["shapes"])
        runner = CachedRunner(executor.cache, partial(executor.ray_runner.make, stopping=threading.Event()))
        script = "import shapes, time\ntime.sleep(1)\nprint(shapes.__version__)"
        runs = runner([job_for(script, layered, 0, attempt=attempt) for attempt in range(12)])
        executor.save_runs()
    assert {(run.stdout, run.key.environment) for run in runs} == {("2.0\n", layered.id)}
    assert len({run.node for run in runs}) == 2
    assert [environment.packages for environment in store.runs.environments()] == [(("shapes", "2.0"),)]
