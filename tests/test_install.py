"""torchscrub as its users install it: outside the checkout, from a wheel or from a git URL."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from uv import find_uv_bin

from pipeline.sandbox import bubblewrap

ROOT = Path(__file__).parents[1]
SHIPPED = ("store", "minimize", "pipeline", "dashboard", "configs", "examples", "pyproject.toml", "README.md")


def run(*line, cwd):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, line)), cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def oldest_python():
    """Debian 12's is 3.11.2, which lacks what later patch releases added."""
    return "/usr/bin/python3.11" if Path("/usr/bin/python3.11").exists() else sys.executable


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in SHIPPED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments, cwd=folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(("source", "resolution"), [("wheel", "highest"), ("git", "lowest-direct")])
def test_the_demo_runs_after_installing(source, resolution, repository, tmp_path, tmp_path_factory, config, ladder):
    """The second opens the store of the first, with the oldest Python here and the oldest packages that we allow."""
    uv, requirement = find_uv_bin(), f"git+{repository.as_uri()}"
    if source == "wheel":
        run(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, cwd=repository)
        [requirement] = tmp_path.glob("*.whl")
    run(uv, "venv", "--python", sys.executable if resolution == "highest" else oldest_python(), "venv", cwd=tmp_path)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    direct = [requirement, *project["dependencies"]]
    run(uv, "pip", "install", "--python", "venv/bin/python", "--resolution", resolution, *direct, cwd=tmp_path)
    # With no time for any issue, the demo makes only its first runs. Another test sweeps it whole.
    (tmp_path / "brief.toml").write_text("verdict.issue_seconds = 0.001")
    program, store = tmp_path / "venv/bin/torchscrub", tmp_path_factory.getbasetemp() / "installed-store"
    assert "What to try next" in run(program, "demo", "--store", store, "--config", "brief.toml", cwd=tmp_path)
    (tmp_path / "new.py").write_text("import torch\ntorch.ones(6).view(4)\n")
    bisect = [program, "bisect", "new.py", "--releases", "2.13.0"]
    if resolution != "highest":  # a new home has no probe, so this Python must make one
        settings = {
            "environments.home": str(tmp_path_factory.mktemp("home")),
            "environments.discover": False,
            "environments.interpreters": [ladder[-1].python],
            "sandbox.bubblewrap": str(bubblewrap.ensure(config)),
        }
        (tmp_path / "new.toml").write_text("\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items()))
        bisect += ["--config", "new.toml"]
        assert "inductor" in run(program, "envs", "list", "--config", "new.toml", cwd=tmp_path)
    assert "reproduces" in run(*bisect, cwd=tmp_path)
    assert resolution == "highest" or list(Path(settings["environments.home"]).glob("probes/*/environment.json"))
