import json
import re
import signal
import subprocess
import sys
import zipfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from packaging.version import Version

from pipeline.config import load_config
from pipeline.doctor import CheckState, examine
from pipeline.environments import history, recipes
from pipeline.environments.discover import discover
from pipeline.environments.interpreters import Interpreter
from pipeline.environments.requests import ReleaseRequest
from pipeline.environments.versions import plain
from pipeline.errors import UserError
from pipeline.execution.environments import Environments
from pipeline.execution.probe import probe_folder, remembered
from pipeline.sandbox.gpus import Gpu
from pipeline.sandbox.jobs import Job
from store.runs import Capability, Fault, Mode
from tests.pipeline.sweep.sweeper import wait_for


def test_versions_are_plain():
    assert [plain(each) for each in ("2.1.2.post104", "2.6+cpu", "2.9.0.dev20250801+cu128")] == [
        "2.1.2",
        "2.6.0",
        "2.9.0.dev20250801",
    ]


def test_each_release_was_probed_and_can_compile(ladder):
    assert all({Capability.INDUCTOR, Capability.VECTORS, Capability.GLOO} <= set(each.capabilities) for each in ladder)
    assert all(Capability.CUDA in dict(each.problems) for each in ladder)


def test_an_old_release_takes_the_header_that_was_precompiled_for_it(ladder, sandbox):
    script = (
        "import subprocess, sys, torch\ncommands = []\n"
        "sys.addaudithook(lambda event, given: event == 'subprocess.Popen' and commands.append(given[1]))\n"
        "torch.compile(lambda x: x.cos() * 3)(torch.ones(40))\nsubprocess.run([*commands[-1], '-H'])"
    )
    assert re.search(r"(?m)^! .*\.gch$", sandbox.run(Job(script, ladder[0])).stderr)  # how g++ says that it used one


@pytest.mark.parametrize("mode", Mode)
def test_inductor_writes_vector_code_that_runs(ladder, sandbox, mode):
    script = (
        "import torch\nfrom torch._inductor.utils import run_and_get_code\nx = torch.rand(64)\n"
        "result, [code] = run_and_get_code(torch.compile(lambda x: x.exp()), x)\n"
        "print('at::vec::' in code, torch.allclose(result, x.exp()))"
    )
    assert sandbox.run(Job(script, ladder[0], mode)).stdout.split() == ["True", "True"]


def test_a_probe_that_did_not_try_every_capability_no_longer_holds(config, current, tmp_path):
    interpreter = Interpreter(current.name, Path(current.python), current.source)
    record = json.loads((probe_folder(config.environments.folder, interpreter.python) / "environment.json").read_text())
    (copy := probe_folder(tmp_path, interpreter.python)).mkdir(parents=True)
    (copy / "environment.json").write_text(json.dumps(record))
    assert remembered(interpreter, tmp_path) == current
    record["capabilities"].remove("vectors")
    (copy / "environment.json").write_text(json.dumps(record))
    assert remembered(interpreter, tmp_path) is None


def test_a_series_means_its_newest_installed_release(config, ladder):
    assert Environments(config).ladder(["2.8", "2.4.1"]) == [ladder[0], ladder[2]]


def test_a_release_that_may_not_be_built_is_named_with_its_command(tmp_path):
    config = load_config(environments={"home": str(tmp_path), "discover": False, "build_missing": False})
    with pytest.raises(UserError, match=r"torchscrub envs add 2\.6"):
        Environments(config).ladder(["2.6"])


def test_conda_environments_are_found_by_their_name(tmp_path, monkeypatch):
    for name in ("pytorch-2.6", "pytorch-lightning", "other"):
        (tmp_path / "envs" / name / "bin").mkdir(parents=True)
        (tmp_path / "envs" / name / "bin/python").touch()
    monkeypatch.setenv("MAMBA_ROOT_PREFIX", str(tmp_path))
    found = [each.name for each in discover(load_config().environments) if tmp_path in each.python.parents]
    assert found == ["pytorch-2.6"]


def test_an_interpreter_in_the_settings_that_is_not_there_is_an_error(tmp_path):
    settings = {"home": str(tmp_path), "discover": False, "interpreters": [str(tmp_path / "python")]}
    with pytest.raises(UserError, match="Cannot run"):
        Environments(load_config(environments=settings)).all()


def test_a_nightly_is_the_newest_on_the_index_that_is_named(tmp_path):
    (tmp_path / "torch").mkdir()
    names = {version: f"torch-{version}-py3-none-any.whl" for version in ("3.0.0.dev20300101", "3.0.0.dev20300102")}
    for version, name in names.items():
        with zipfile.ZipFile(tmp_path / "torch" / name, "w") as wheel:
            wheel.writestr(
                f"torch-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}"
            )
    (tmp_path / "torch/index.html").write_text("".join(f'<a href="{name}">{name}</a>' for name in names.values()))
    assert (
        recipes.choose_recipe(ReleaseRequest("nightly", index=str(tmp_path)), "", tmp_path).version
        == "3.0.0.dev20300102"
    )
    with pytest.raises(UserError, match="needs --index"):
        recipes.choose_recipe(ReleaseRequest("nightly"), "", tmp_path)


def test_a_newer_release_is_known_from_the_calendar_or_from_an_index(tmp_path):
    assert history.newer_than("2.6.0", tmp_path, date(2025, 9, 1)) == "2.8"
    assert history.newer_than("2.8.0", tmp_path, date(2025, 9, 1)) is None
    history.remember_latest(tmp_path, "9.1.0")
    assert history.newer_than("2.8.0", tmp_path, date(2025, 9, 1)) == "9.1"


@pytest.mark.parametrize(
    ("release", "day"),
    [
        ("2.4.0", date(2024, 7, 31)),
        ("2.4.1", date(2024, 9, 11)),
        ("2.6.1", date(2025, 3, 19)),
        ("2.6.0.dev20241101", date(2024, 11, 1)),
        ("9.0.0", None),
    ],
)
def test_the_day_of_a_build_follows_its_patch_release(release, day):
    assert history.day_of(release) == day


def test_the_calendar_knows_each_patch_release_by_its_own_day():
    assert [history.came_out_on(release) for release in ("2.9.0", "2.9.1+cpu", "2.9.7", "2.9.0.dev20250801")] == [
        date(2025, 10, 15),
        date(2025, 11, 12),
        None,
        None,
    ]
    days = (date(2025, 11, 11), date(2025, 11, 12), date(2001, 1, 1))
    assert [history.newest_release_on(day) for day in days] == ["2.9.0", "2.9.1", None]


def test_main_becomes_the_next_release_on_the_day_of_the_branch():
    assert history.branch_cut_on("2.14.1") == date(2026, 8, 10)
    assert [history.main_on(date(2026, 8, day))[:4] for day in (9, 10)] == ["2.14", "2.15"]


def test_following_releases_goes_on_with_what_is_there_when_the_index_is_down(ladder):
    settings = {"discover": False, "follow_releases": True, "releases": ["2.4"], "channel": "http://127.0.0.1:9/down"}
    said = []
    followed = Environments(load_config(environments=settings), said.append).for_sweep()
    assert followed[0] == ladder[0] and Version(followed[-1].release) >= Version(ladder[-1].release)
    assert "Could not look for a new release" in said[0]


def test_the_doctor_says_how_to_get_what_is_missing(tmp_path, sandbox):
    settings = {"home": str(tmp_path), "discover": False}
    config = load_config(environments=settings, sandbox={"bubblewrap": str(sandbox.servers.program)})
    [missing] = [each for each in examine(config, tmp_path, date.today(), print) if each.state == CheckState.MISSING]
    assert (missing.subject, "torchscrub envs add" in missing.remedy) == ("Releases", True)


@pytest.fixture
def own_home(tmp_path, config, sandbox):
    """Settings for a home with no release. It shares the downloads of the usual one."""
    (tmp_path / "downloads").symlink_to(config.environments.folder / "downloads")
    file = tmp_path / "own.toml"
    home = f"environments = {{ home = '{tmp_path}', discover = false }}"
    file.write_text(f"{home}\nsandbox.bubblewrap = '{sandbox.servers.program}'\n")
    return file


@pytest.mark.slow
def test_a_killed_build_leaves_nothing_and_the_next_one_takes_packages(own_home, tmp_path, ladder, sandbox):
    line = [sys.executable, "-m", "pipeline.cli", "envs", "add", "2.4.1", "--config", own_home]
    with subprocess.Popen(line) as building:
        wait_for(lambda: any(tmp_path.glob("envs/2.4.1/*")))
        building.send_signal(signal.SIGKILL)
    environments = Environments(load_config(own_home))
    assert environments.all() == []
    [built] = environments.add([ReleaseRequest("2.4.1", packages=("einops",))])
    assert sandbox.run(Job("import einops, torch", built)).succeeded
    assert environments.remove(["2.4"]) == ["2.4.1"]
    assert not (tmp_path / "envs/2.4.1").exists()


NMS = "import torch, torchvision\ntorchvision.ops.nms(torch.tensor([[0.0, 0, 1, 1]]), torch.ones(1), 0.5)"


@pytest.mark.slow
@pytest.mark.parametrize(("release", "source"), [("1.11", "conda"), ("1.6", "pypi")])
def test_torchvision_comes_with_torch_from_the_source_that_has_both(own_home, sandbox, release, source):
    environments = Environments(load_config(own_home))
    [built] = environments.add([ReleaseRequest(release, packages=("torchvision",))])
    assert built.source == source
    assert sandbox.run(Job(NMS, built)).succeeded
    environments.remove([release])


@pytest.mark.slow
def test_an_early_release_comes_from_pypi_and_is_observed_on_python_3_7(own_home, sandbox):
    environments = Environments(load_config(own_home))
    [built] = environments.add([ReleaseRequest("1.3")])
    run = sandbox.run(Job("import torch\ntorch.tensor([True]).flip(\n0)", built, observing=True))
    assert (built.release, built.source, built.python_version[:3]) == ("1.3.1", "pypi", "3.7")
    assert [(each.line, each.last_line, each.ended) for each in run.observed.statements] == [(1, 1, 1), (2, 3, 0)]
    assert "flip_cpu" in run.errors[0].message

    # It is a CUDA build, which imports without a device. Were its GPU to vanish, that would be the machine's fault.
    assert ("CUDA" in built.build, dict(built.problems)[Capability.CUDA]) == (True, "no GPU was found")
    on_gpu, gone = Job("import torch\ntorch.ones(1).cuda()", built, gpus=1), [Gpu("0", 0, 0)]
    assert sandbox.run(on_gpu, gone).fault == Fault.NO_CUDA
    once_probed = replace(built, capabilities=(*built.capabilities, Capability.CUDA))
    assert sandbox.run(replace(on_gpu, environment=once_probed), gone).fault == Fault.BROKEN_DEVICE
    environments.remove(["1.3"])


@pytest.mark.slow
def test_the_first_release_with_inductor_compiles_in_a_fork(own_home, sandbox):
    environments = Environments(load_config(own_home))
    [built] = environments.add([ReleaseRequest("2.0")])
    assert Capability.INDUCTOR in built.capabilities
    script = "import torch\ntorch.compile(lambda x: x.cos() * 3)(torch.ones(40))"
    assert sandbox.run(Job(script, built, seconds=60)).succeeded
    environments.remove(["2.0"])
