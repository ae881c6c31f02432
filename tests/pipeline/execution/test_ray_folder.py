import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.execution.cluster import ray, ray_session


@pytest.mark.slow
def test_no_other_user_can_enter_rays_home_or_reach_its_files():
    with ray_session(cpus=1):
        home = Path(ray.get(ray.remote(lambda: os.environ["HOME"]).remote()))
        assert stat.S_IMODE(home.stat().st_mode) == 0o700
        assert list(home.glob("**/sockets/raylet"))
    assert not home.exists()


# Ray's public client would start a driver. This asks the control service one question.
ASK = "import sys, ray; print(ray._raylet.GcsClient(address=sys.argv[1]).internal_kv_get(b'none', None, timeout=10))"


@pytest.mark.slow
def test_the_embedded_ray_answers_only_with_its_token(tmp_path):
    def ask(**variables):
        line = [sys.executable, "-c", ASK, ray.get_runtime_context().gcs_address]
        others = {name: value for name, value in os.environ.items() if not name.startswith("RAY_AUTH")}
        return subprocess.run(line, env={**others, "HOME": str(tmp_path), **variables}, capture_output=True, text=True)

    with ray_session(cpus=1):
        token = ray.get(ray.remote(lambda: os.environ["RAY_AUTH_TOKEN"]).remote())
        allowed, refused = ask(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=token), ask()
    assert (allowed.returncode, allowed.stdout.strip()) == (0, "None"), allowed.stderr
    assert refused.returncode and "authentication" in (refused.stdout + refused.stderr).lower(), refused.stderr
