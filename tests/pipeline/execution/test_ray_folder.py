import os
import stat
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
