import zipfile
from dataclasses import replace

import pytest

from pipeline.config import load_config
from pipeline.environments import leases
from pipeline.environments.installer import Installer
from pipeline.environments.wheels import Wheel, Wheels, host_for, read_wheel
from pipeline.errors import UserError


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("torch.whl", "not named as a wheel"),
        ("numpy-2.0-py3-none-any.whl", "wheel of numpy"),
        ("torch-2.8.0-py3-none-any.whl", "no zip archive"),
        ("absent/torch-2.8.0-py3-none-any.whl", "No such file"),
    ],
)
def test_what_is_no_wheel_of_torch_is_refused(tmp_path, name, cause):
    if "/" not in name:
        (tmp_path / name).write_text("<html>")
    with pytest.raises(UserError, match=cause):
        read_wheel(tmp_path / name)


@pytest.mark.parametrize(
    ("tags", "cause"), [("cp39-cp39-linux_x86_64", "Python 3.9"), ("cp311-cp311-win_amd64", "win")]
)
def test_a_wheel_for_another_python_or_system_is_refused(ladder, tmp_path, tags, cause):
    zipfile.ZipFile(file := tmp_path / f"torch-2.8.0-{tags}.whl", "w").close()
    with pytest.raises(UserError, match=f"{cause}.* have Python 3.11"):
        host_for(read_wheel(file), ladder)


def test_the_cpu_and_the_cuda_nightly_of_a_day_are_apart_and_prune_spares_the_one_in_use(current, tmp_path):
    wheels = Wheels(load_config(environments={"home": str(tmp_path)}))
    cpu = Wheel("torch-2.6.0.dev20241101+cpu-py3-none-any.whl", "")
    folders = [wheels.prefix(wheel, current) for wheel in (cpu, replace(cpu, name=cpu.name.replace("cpu", "cu124")))]
    for folder in folders:
        folder.mkdir(parents=True)
    with leases.using(folders[0]):
        assert wheels.prune() == folders[1:]
    assert wheels.prune() == folders[:1]


def test_prune_spares_installed_nightlies_that_are_in_use_or_in_the_settings(tmp_path):
    names = [f"2.6.0.dev2024110{day}" for day in range(1, 5)]
    for name in names:
        (tmp_path / "envs" / name).mkdir(parents=True)
        (tmp_path / "envs" / name / "torchscrub-source").write_text("pypi")
    installer = Installer(load_config(environments={"home": str(tmp_path), "releases": [names[1]]}))
    with leases.using(tmp_path / "envs" / names[0]):
        assert installer.prune() == [names[2]]
