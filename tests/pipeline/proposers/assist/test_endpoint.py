"""Reading the settings. Nothing here makes a request."""

import os
import sys

import pytest

from pipeline.config import load_config
from pipeline.errors import UserError
from pipeline.proposers.assist.endpoint import Endpoint, take_endpoint
from tests.fake_model.server import KEY

LOCAL = "http://127.0.0.1:8080/v1"


def endpoint_for(**settings):
    return take_endpoint(load_config(assist={"model": "some-model", "api": "openai", **settings}).assist)


@pytest.mark.parametrize(
    ("settings", "url", "key"),
    [
        ({"api": "anthropic"}, "https://api.anthropic.com", "for-anthropic"),
        ({}, "https://api.openai.com/v1", "for-openai"),
        ({"url": LOCAL + "/"}, LOCAL, ""),
        ({"url": LOCAL, "api": "anthropic"}, "http://127.0.0.1:8080", ""),
        ({"url": "https://models.example/v1"}, "https://models.example/v1", ""),
        ({"url": "https://models.example/v1", "key_variable": "OWN"}, "https://models.example/v1", KEY),
    ],
)
def test_a_key_goes_only_to_the_server_that_it_is_for(monkeypatch, settings, url, key):
    for name, value in {"ANTHROPIC_API_KEY": "for-anthropic", "OPENAI_API_KEY": "for-openai", "OWN": KEY}.items():
        monkeypatch.setenv(name, value)
    endpoint = endpoint_for(**settings)
    assert (endpoint.url, endpoint.key) == (url, key)
    assert not key or (key not in os.environ.values() and key not in repr(endpoint))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": ""}, "needs a model"),
        ({"api": ""}, "assist.api"),
        ({"api": "gemini"}, "assist.api: input should be"),
        ({}, "variable OPENAI_API_KEY"),
        ({"url": LOCAL, "key_variable": "UNSET"}, "variable UNSET"),
        ({"url": LOCAL, "key_variable": "SPACED"}, "has a space"),
        ({"key_variable": KEY}, "assist.key_variable"),
        ({"url": "http://models.example/v1", "key_variable": "OWN"}, "unencrypted"),
        ({"url": f"https://me:{KEY}@models.example"}, "plain address"),
        ({"url": f"https://models.example?key={KEY}"}, "plain address"),
        ({"url": "localhost:8080"}, "plain address"),
        ({"url": "http://localhost:port"}, "plain address"),
    ],
)
def test_a_mistake_is_named_without_the_key(monkeypatch, settings, cause):
    monkeypatch.setenv("OWN", KEY)
    monkeypatch.setenv("SPACED", f"{KEY} \n2")
    with pytest.raises(UserError, match=cause) as caught:
        endpoint_for(**settings)
    assert KEY not in str(caught.value)


def test_a_missing_library_is_named_with_its_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)  # Python's way to say that a module is not to be had
    with pytest.raises(UserError, match=r"pip install 'torchscrub\[assist\]'"):
        endpoint_for(url=LOCAL)


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        (KEY, f"a {KEY} b {KEY}", "a [key] b [key]"),
        (KEY, f"{KEY[:20]}... and ...{KEY[-16:]}", "[key]... and ...[key]"),
        ("a.b+c(d)e", "use a.b+c(d)e!", "use [key]!"),
        ("x", "x = torch.ones(1)", "x = torch.ones(1)"),
    ],
)
def test_a_key_is_blotted_out_whole_or_in_pieces_but_a_placeholder_is_not(key, text, expected):
    assert Endpoint("openai", LOCAL, "some-model", key).without_key(text) == expected
