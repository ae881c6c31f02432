import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pipeline.ci import stage
from pipeline.config import load_config
from pipeline.triage.triage import Context, triage
from store.issues import Issue

collect_ignore = ["checkout"]  # a small PyTorch checkout, whose tests run only in the sandbox

NOW = datetime(2026, 6, 1, tzinfo=UTC)


@pytest.fixture(scope="session")
def shared_checkout(tmp_path_factory):
    """For tests that do not change it, which then share one warm server for each release."""
    return Path(shutil.copytree(Path(__file__).parent / "checkout", tmp_path_factory.mktemp("ci") / "pytorch"))


@pytest.fixture
def own_checkout(shared_checkout, tmp_path):
    return Path(shutil.copytree(shared_checkout, tmp_path / "pytorch"))


@pytest.fixture(scope="session")
def settings_for():
    def make(*checkouts, **ci):
        verdict = {"repeats": 2, "flaky_runs": 6}
        return load_config(
            environments={"discover": False}, verdict=verdict, ci={"checkouts": list(map(str, checkouts)), **ci}
        )

    return make


@pytest.fixture(scope="session")
def case_of():
    def read(config, title, body="", number=1, **fields):
        issue = Issue("pytorch/pytorch", number, title, body, **fields)
        return stage.read_ci(issue, triage(issue, Context(NOW), config), config)

    return read


@pytest.fixture(scope="session")
def runner(sandbox):
    """The sandbox with a memory, as in a sweep."""
    made = {}

    def run(jobs):
        for job in jobs:
            made[job.key] = made.get(job.key) or sandbox.run(job)
        return [made[job.key] for job in jobs]

    return run
