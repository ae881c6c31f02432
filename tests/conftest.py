"""Real parts for all tests. The four releases of the demo are built on first use and kept between test runs."""

import os
import signal
import subprocess
import sys
from functools import partial

import pytest
from hypothesis import settings

from pipeline.config import load_config
from pipeline.execution.environments import Environments
from pipeline.sandbox.check import working_sandbox
from store.store import Store

RELEASES = ("2.4.1", "2.6.0", "2.8.0", "2.13.0")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test may reach the real GitHub, or use the token of whoever runs it.
for name in ("GITHUB_TOKEN", "GH_TOKEN"):
    os.environ.pop(name, None)
os.environ["GITHUB_API_URL"] = "http://127.0.0.1:9"
# Nor a real model, or its key.
for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_"))]:
    del os.environ[name]


@pytest.fixture(scope="session")
def config():
    return load_config(environments={"discover": False})


@pytest.fixture(scope="session")
def ladder(config):
    """The environments of RELEASES, oldest first."""
    return Environments(config).ladder(RELEASES)


@pytest.fixture(scope="session")
def current(ladder):
    return ladder[-1]


@pytest.fixture(scope="session")
def sandbox(config):
    with working_sandbox(config) as opened:
        yield opened


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def command(folder, *arguments, env=None, **options):
    """Runs the real command in ``folder``."""
    line = [sys.executable, "-m", "pipeline.cli", *map(str, arguments)]
    variables = {**os.environ, "COLUMNS": "200", **(env or {})}
    return subprocess.run(line, cwd=folder, env=variables, capture_output=True, text=True, **options)


@pytest.fixture
def torchscrub(tmp_path):
    return partial(command, tmp_path)
