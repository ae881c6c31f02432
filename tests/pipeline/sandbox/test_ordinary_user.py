"""The other tests of this folder run as whoever runs pytest. If that is root, they run again as an ordinary user."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.skipif(os.getuid() != 0, reason="the other tests ran as an ordinary user, and running as root takes root")
@pytest.mark.parametrize(
    "files",
    [
        pytest.param(["test_isolation.py", "test_limits.py"], id="isolation and limits"),
        pytest.param(["test_records.py", "test_servers.py", "test_opt_out.py"], id="the rest", marks=pytest.mark.slow),
    ],
)
def test_as_an_ordinary_user(files, config, ladder, sandbox, temporary, pytestconfig):
    temporary.chmod(0o1777)
    home, root = config.environments.folder, pytestconfig.rootpath
    command = [sys.executable, HERE / "as_nobody.py", home, root, "--", "-q", "-p", "no:cacheprovider"]
    variables = {"HOME": str(temporary), "TORCHSCRUB_HOME": str(home), "USER": "nobody", "LOGNAME": "nobody"}
    variables |= {"PYTHONPATH": str(root), "HYPOTHESIS_STORAGE_DIRECTORY": str(temporary), "PYTEST_ADDOPTS": ""}
    command += ["-m", "not slow", *(HERE / name for name in files)]
    done = subprocess.run(command, cwd=root, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 40
