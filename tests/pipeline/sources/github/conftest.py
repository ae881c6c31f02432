import pytest

from pipeline.config import load_config
from pipeline.sources.github.sync import fetch_issues
from tests.fake_github.fixtures import NO_WAITING, github  # noqa: F401


@pytest.fixture
def said():
    return []


@pytest.fixture
def sync(store, github, said):  # noqa: F811
    """Syncs, and returns the numbers to sweep. Keywords change the [github] settings."""

    def run(*numbers, repo=github.repo, **settings):
        config = load_config(github={**NO_WAITING["github"], **settings})
        return [key.number for key in fetch_issues(store, config, repo, numbers, said.append)]

    return run


@pytest.fixture(params=["graphql", "rest"])
def api(request, github):  # noqa: F811
    github.has_graphql = request.param == "graphql"
    return request.param
