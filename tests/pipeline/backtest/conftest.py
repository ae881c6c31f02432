from tests.fake_github.fixtures import github  # noqa: F401
