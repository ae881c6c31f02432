"""Which CUDA build is chosen, and what a user is told when none works."""

import json

import pytest
import rattler

from pipeline.config import load_config
from pipeline.environments import recipes
from pipeline.environments.cuda import remedies, usable_cuda
from pipeline.environments.installer import Installer
from pipeline.environments.requests import PackageSource, ReleaseRequest
from pipeline.errors import UserError
from tests.wheel_index import serving


@pytest.fixture
def channel(tmp_path):
    builds = [("2.4.1", "cuda120", []), ("2.5.1", "cuda120", []), ("2.5.1", "cuda126", ["triton 3.1.0.*"])]
    packages = {
        f"pytorch-{version}-{cuda}_py311_0.conda": {
            "name": "pytorch", "version": version, "build": f"{cuda}_py311_0", "build_number": 0, "depends": depends
        }
        for version, cuda, depends in builds
    }  # fmt: skip
    for subdir, listed in ((str(rattler.Subdir.current()), packages), ("noarch", {})):
        (tmp_path / subdir).mkdir()
        (tmp_path / subdir / "repodata.json").write_text(json.dumps({"packages": {}, "packages.conda": listed}))
    return tmp_path.as_uri()


@pytest.mark.parametrize(
    ("release", "source", "requirement"),
    [
        ("2.4", PackageSource.AUTO, "torch==2.4.1"),
        ("2.5", PackageSource.AUTO, "pytorch ==2.5.1 cuda126*"),
        ("2.4", PackageSource.CONDA, "pytorch ==2.4.1 cuda*"),
    ],
)
def test_a_cuda_build_without_triton_is_taken_only_on_request(
    channel, tmp_path, monkeypatch, release, source, requirement
):
    with serving(monkeypatch, tmp_path / "uv") as index:
        index.publish("torch", "2.4.1")
        recipe = recipes.choose_recipe(ReleaseRequest(release, source, cuda=True), channel, tmp_path / "cache")
    assert recipe.requirement == requirement


@pytest.mark.parametrize(("driver", "card", "usable"), [(13, (7, 5), 13), (13, (7, 0), 12), (12, (9, 0), 12)])
def test_cuda_13_needs_a_new_driver_and_a_new_card(driver, card, usable):
    assert usable_cuda(driver, card) == usable


@pytest.mark.parametrize(
    ("release", "is_built", "usable", "ending"),
    [
        ("2.16.0", False, 13, "torchscrub envs add --cuda 2.16.0"),
        ("2.16.0", False, None, "torchscrub envs add --cuda 2.16.0"),
        ("2.10.0", False, 12, "torchscrub envs add --cuda 2.10.0"),
        ("2.16.0", True, 13, "torchscrub envs probe 2.16.0-cuda"),
        ("2.14.1", True, 12, "envs remove 2.14.1-cuda && torchscrub envs add --cuda 2.14.1 --index URL"),
        ("2.16.0", True, 12, "torchscrub envs add --cuda 2.10"),
        ("2.6.0", False, 11, "Update the driver."),
    ],
)
def test_the_advice_never_names_a_build_that_is_there_or_cannot_work(release, is_built, usable, ending):
    [advice] = remedies([release], [f"{release}-cuda"] * is_built, usable)
    assert advice.endswith(ending)


def test_pypis_build_does_not_pass_for_that_of_an_index(tmp_path):
    (prefix := tmp_path / "envs/2.14.1-cuda").mkdir(parents=True)
    (prefix / "torchscrub-source").write_text("pypi")
    installer = Installer(load_config(environments={"home": str(tmp_path)}))
    with pytest.raises(UserError, match=r"envs remove 2\.14\.1-cuda"):
        installer.build(ReleaseRequest("2.14.1", cuda=True, index=str(tmp_path)))
