import pytest

from tests.pipeline.sweep.sweeper import Sweeper


@pytest.fixture
def sweeper(tmp_path, ladder):
    yield (made := Sweeper(tmp_path))
    made.close()


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory, ladder):
    made = Sweeper(tmp_path_factory.mktemp("undisturbed"))
    made.sweep()
    assert [each[0] for each in made.findings().values()] == ["fixed", "reproduces"] * 3
    yield made
    made.close()
