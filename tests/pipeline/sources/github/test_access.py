import logging

import pytest

from pipeline.errors import UserError
from pipeline.sources.github.access import find_access


@pytest.fixture
def gh(tmp_path, monkeypatch):
    """A `gh` that is signed in to one host."""
    program = tmp_path / "gh"
    program.write_text('#!/bin/sh\n[ "$*" = "auth token --hostname 127.0.0.1:9" ] && echo from-gh\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


def test_the_token_comes_from_the_environment_and_else_from_gh(gh, monkeypatch):
    assert find_access().token == "from-gh"
    monkeypatch.setenv("GH_TOKEN", "second")
    monkeypatch.setenv("GITHUB_TOKEN", "")
    assert find_access().token == "second"
    monkeypatch.setenv("GITHUB_TOKEN", "first\n")
    assert find_access().token == "first"


def test_a_token_of_gh_for_another_host_is_not_used(gh, monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", "http://127.0.0.1:10")
    assert find_access().token is None


@pytest.mark.parametrize(
    "url", ["127.0.0.1:9", "ftp://127.0.0.1", "http://127.0.0.1:port", "http://me:secret@127.0.0.1"]
)
def test_a_bad_address_is_a_clear_error(monkeypatch, url):
    monkeypatch.setenv("GITHUB_API_URL", url)
    with pytest.raises(UserError, match="GITHUB_API_URL must be") as caught:
        find_access()
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(("token", "message"), [("sec\nret", "no token has"), ("secret", "does not accept the token")])
def test_a_bad_token_is_refused_without_being_shown(sync, monkeypatch, token, message):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    with pytest.raises(UserError, match=message) as caught:
        sync()
    assert "sec" not in str(caught.value)


def test_the_token_reaches_neither_the_store_nor_a_log(github, store, sync, said, caplog):
    caplog.set_level(logging.DEBUG)
    github.open(1)
    sync()
    assert all(each.signed_in for each in github.requests)
    assert github.token not in f"{said}{caplog.text}{find_access()}"
    assert not any(github.token.encode() in file.read_bytes() for file in store.folder.iterdir())
