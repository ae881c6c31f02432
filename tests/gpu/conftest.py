"""These tests need only torch and pytest. `make test-gpu` runs them with CUDA, and `make test` with the CPU."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SANDBOX = Path(__file__).parents[2] / "pipeline/sandbox"
# As the fork server starts a cold run, with files in place of its pipes.
START = """
import os, sys
sys.path[0] = {sandbox!r}
from inside import script
os.dup2(os.open("report", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), script.REPORT)
os.dup2(os.open("recording", os.O_RDWR | os.O_CREAT), script.EXPORT)
script.leave(script.run(0, {reference!r}))
"""


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu")


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("--device", "cpu")


@pytest.fixture(scope="session")
def python(request, device):
    """The one that runs the tests, or for the CPU the newest release of the other tests."""
    if device == "cpu":
        return request.getfixturevalue("current").python
    check = subprocess.run([sys.executable, "-c", "import torch; torch.cuda.init()"], capture_output=True, text=True)
    if check.returncode:
        pytest.skip(f"there is no GPU for {sys.executable}: {check.stderr.strip().splitlines()[-1]}")
    return sys.executable


@pytest.fixture
def run(python, tmp_path):
    """Runs one of our own scripts in a new process, and returns its report."""

    def run(script, reference=""):
        (tmp_path / "repro.py").write_text(script)
        start = START.format(sandbox=str(SANDBOX), reference=reference)
        done = subprocess.run([python, "-c", start], cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert (tmp_path / "report").read_text(), done.stderr
        return json.loads((tmp_path / "report").read_text()) | {"stdout": done.stdout, "stderr": done.stderr}

    return run


@pytest.fixture
def observe(run):
    """What a run on a GPU observes: the first run's report, with the comparisons of the second."""

    def observe(script):
        first = run(script, "record")
        assert not first["errors"], first["stderr"]
        return first["observed"] | {"twins": run(script, "replay")["observed"]["twins"]}

    return observe


@pytest.fixture(scope="session")
def bubblewrap(request, device):
    if device == "cpu":
        return str(request.getfixturevalue("sandbox").servers.program)
    program = shutil.which("bwrap")
    if not program or subprocess.run([program, "--unshare-all", "--bind", "/", "/", "true"]).returncode:
        pytest.skip("bubblewrap is missing, or cannot make namespaces here")
    return program


@pytest.fixture(scope="session")
def product():
    """Imports a module of torchscrub that needs only the standard library."""
    sys.path.insert(0, os.fspath(SANDBOX.parents[1]))
    yield importlib.import_module
    sys.path.remove(os.fspath(SANDBOX.parents[1]))
