import pytest

from pipeline.config import load_config
from pipeline.environments import backlog
from pipeline.environments.requests import PackageSource, ReleaseRequest
from pipeline.execution.environments import Environments
from tests.wheel_index import serving

WHEELS = ReleaseRequest("", PackageSource.PYPI)


@pytest.fixture
def no_channel(tmp_path, monkeypatch):
    """Settings under which three releases are on offer, and none can be built for want of a Python."""
    with serving(monkeypatch, tmp_path / "uv") as index:
        for release in ("1.7.1", "1.9.1", "2.2.2"):
            index.publish("torch", release)
        yield load_config(environments={"home": str(tmp_path), "discover": False, "channel": f"{index.url}/none"})


def test_releases_rank_by_issues_per_gigabyte(no_channel):
    said = []
    ranked = backlog.rank({"2.2": 10, "1.7": 6, "1.9": 1, "1.8": 50}, WHEELS, no_channel.environments, said.append)
    assert [candidate.request.release for candidate in ranked] == ["1.7", "2.2", "1.9"]
    assert said == ["Skipping 1.8: There is no build of torch 1.8 for this machine on PyPI."]


def test_a_release_that_does_not_fit_or_build_is_skipped_and_its_room_goes_to_the_next(no_channel):
    said = []
    assert Environments(no_channel, said.append).add_for_backlog({"2.2": 10, "1.7": 6, "1.9": 1}, 3, WHEELS) == []
    choices = [line.partition(":")[0] for line in said if line.startswith(("Choosing", "Skipping"))]
    assert choices == ["Choosing 1.7", "Skipping 1.7", "Skipping 2.2", "Choosing 1.9", "Skipping 1.9"]
    assert said[0] == "Choosing 1.7: 6 issues for about 2 GB, or 3.0 per GB."


def test_the_budget_never_takes_all_of_the_disk(tmp_path):
    config = load_config(environments={"home": str(tmp_path / "absent"), "keep_free_gb": 1e9})
    assert backlog.room(config.environments, 10) == 0


@pytest.mark.slow
def test_the_most_wanted_release_is_built_within_the_budget(tmp_path, config, sandbox):
    (tmp_path / "downloads").symlink_to(config.environments.folder / "downloads")
    own = load_config(
        environments={"home": str(tmp_path), "discover": False}, sandbox={"bubblewrap": str(sandbox.servers.program)}
    )
    environments = Environments(own)
    [built] = environments.add_for_backlog({"1.9": 2, "1.7": 5}, 2, ReleaseRequest(""))
    assert (built.release, built.source) == ("1.7.1", "conda")
    assert environments.add_for_backlog({"1.7": 5}, 2, ReleaseRequest("")) == []
    environments.remove(["1.7"])
