"""The fixture `github`, and settings under which nothing waits for it."""

import json

import pytest

from tests.fake_github.server import FakeGitHub

# As arguments of `load_config`.
NO_WAITING = {
    "github": {"retry_seconds": 0, "limit_seconds": 0},
    "actions": {"posting": {"write_seconds": 0, "writes_per_minute": 10**6, "settle_seconds": 0, "poll_seconds": 0}},
}


def as_toml(settings, prefix=""):
    """The text of a file for `--config`."""
    return "".join(
        as_toml(value, f"{prefix}{name}.") if isinstance(value, dict) else f"{prefix}{name} = {json.dumps(value)}\n"
        for name, value in settings.items()
    )


@pytest.fixture
def github(monkeypatch):
    """A fake pytorch/pytorch with no issues. This process, and those that it starts, have its address and token."""
    with FakeGitHub() as fake:
        for name, value in fake.variables.items():
            monkeypatch.setenv(name, value)
        yield fake
    assert not fake.violations
