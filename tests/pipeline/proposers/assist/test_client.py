"""The real client library against a scripted server, in both wire protocols."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from pipeline.config import load_config
from pipeline.proposers.assist.client import send
from pipeline.proposers.assist.endpoint import take_endpoint
from pipeline.proposers.assist.requests import Request, estimate_tokens
from store.exchanges import Reply, ReplyEnding
from tests.fake_model.server import APIS, KEY, KEY_VARIABLE, FakeModel, Says, Sends, fails

REQUEST = Request("Be brief.", (("First?", "One."),), "Second?", 77, 60)


@pytest.fixture
def model():
    with FakeModel() as server:
        yield server


@pytest.fixture(params=APIS)
def endpoint(request, model, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    return take_endpoint(load_config(assist=model.settings(request.param)).assist)


def test_a_request_has_the_turns_the_limit_and_the_key_and_no_tool(model, endpoint):
    assert send(endpoint, REQUEST) == (Reply(ReplyEnding.ANSWERED, "Hello.", 100, 50), 0)
    [asked] = model.requests
    assert (asked.api, asked.key, asked.body["model"]) == (endpoint.api, KEY, "scripted-1")
    texts = [asked.texts(role) for role in ("system", "user", "assistant")]
    assert texts == [["Be brief."], ["First?", "Second?"], ["One."]]
    assert asked.body["max_tokens"] == 77
    assert not asked.body.keys() & {"tools", "tool_choice", "functions", "mcp_servers"}


@pytest.mark.parametrize(
    ("answer", "ending", "words", "tokens", "pause"),
    [
        (Says("import to", "length"), ReplyEnding.CUT_OFF, "import to", 150, 0),
        (Says("", "refusal"), ReplyEnding.REFUSED, "", 150, 0),
        (Says("Hi.", usage=None), ReplyEnding.ANSWERED, "Hi.", REQUEST.input_tokens + estimate_tokens("Hi."), 0),
        (Says("a\0b"), ReplyEnding.ANSWERED, "a\ufffdb", 150, 0),
        (Sends(200, '{"choices": ['), ReplyEnding.FAILED, "", REQUEST.input_tokens, 0),
        (
            Sends(200, "<html>Sign in</html>", {"content-type": "text/html"}),
            ReplyEnding.FAILED,
            "",
            REQUEST.input_tokens,
            0,
        ),
        (fails(429, "slow down", retry_after="7"), ReplyEnding.RATE_LIMITED, "HTTP 429", 0, 7),
        (fails(500, "\x1b[2Joops" * 900), ReplyEnding.FAILED, "HTTP 500", 0, 0),
        (fails(400, "Unsupported parameter: max_tokens"), ReplyEnding.UNUSABLE, "Unsupported", 0, 0),
        (Says("", "length"), ReplyEnding.UNUSABLE, "Raise assist.answer_tokens", 150, 0),
        (fails(401, "wrong key"), ReplyEnding.UNUSABLE, "wrong key", 0, 0),
        (fails(404, "no such model"), ReplyEnding.UNUSABLE, "no such model", 0, 0),
    ],
    ids=[
        "cut off",
        "refusal",
        "no usage",
        "null",
        "bad JSON",
        "HTML",
        "429",
        "500",
        "400",
        "all thinking",
        "401",
        "404",
    ],
)
def test_whatever_comes_back_is_a_reply_and_nothing_is_sent_twice(
    model, endpoint, answer, ending, words, tokens, pause
):
    model.answer = lambda _: answer
    reply, seconds = send(endpoint, REQUEST)
    assert (reply.ending, reply.tokens, seconds, len(model.requests)) == (ending, tokens, pause, 1)
    assert words in reply.text and len(reply.text) <= 400 and "\x1b" not in reply.text


def test_a_report_that_is_too_long_says_nothing_of_other_issues(model, endpoint):
    errors = {
        "anthropic": {"type": "invalid_request_error", "message": "prompt is too long: 208310 tokens > 200000 maximum"},
        "openai": {"code": "context_length_exceeded", "message": "This model's maximum context length is 8192 tokens."},
    }
    model.answer = lambda asked: Sends(400, json.dumps({"type": "error", "error": errors[asked.api]}))
    assert send(endpoint, REQUEST)[0].ending == ReplyEnding.FAILED


@pytest.mark.parametrize(("thinking", "sent"), [("off", "disabled"), ("low", "adaptive")])
def test_a_model_that_thinks_by_default_is_told_how_much(model, monkeypatch, thinking, sent):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    settings = model.settings("anthropic", model="claude-opus-5", thinking=thinking)
    send(take_endpoint(load_config(assist=settings).assist), REQUEST)
    assert model.requests[0].body["thinking"]["type"] == sent


def test_a_timeout_counts_as_the_most_that_it_can_cost(model, endpoint):
    model.answer = lambda _: None
    reply, _ = send(endpoint, replace(REQUEST, seconds=0.3))
    assert (reply.ending, reply.tokens) == (ReplyEnding.TIMED_OUT, REQUEST.most_tokens)


def test_a_server_that_is_not_there_is_unusable(endpoint):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        reply, _ = send(replace(endpoint, url=f"http://127.0.0.1:{deaf.getsockname()[1]}"), REQUEST)
    assert (reply.ending, reply.tokens) == (ReplyEnding.UNUSABLE, 0)


@pytest.mark.parametrize(
    "echo",
    [
        lambda key: fails(401, f"Incorrect key: {key}"),
        lambda key: fails(500, "x" * 350 + key),
        lambda key: fails(400, f"The key {key[:30]}... is odd"),
        lambda key: Sends(200, json.dumps({"choices": key, "content": key, "usage": key})),
        lambda key: f"print({key!r})",
    ],
    ids=["error", "at the cut", "in part", "wrong form", "answer"],
)
def test_a_key_that_is_echoed_is_blotted_out(model, endpoint, echo, capfd, caplog, recwarn):
    model.answer = lambda asked: echo(asked.key)
    reply, _ = send(endpoint, REQUEST)
    said = [reply.text, *capfd.readouterr(), caplog.text, *(str(warning.message) for warning in recwarn)]
    assert reply.text and not any(KEY[8:20] in text for text in said)


def test_a_redirect_is_not_followed(model, endpoint):
    with FakeModel() as other:
        model.answer = lambda asked: Sends(307, "", {"location": f"http://127.0.0.1:{other.port}{asked.path}"})
        reply, _ = send(endpoint, REQUEST)
    assert (reply.ending, other.requests) == (ReplyEnding.FAILED, [])


# Any use of the network is noted, and stopped unless it is with the scripted server.
WATCHED = """
import json, sys, threading
port, touched = int(sys.argv[1]), set()
def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        where = arguments[1] if event in ("socket.connect", "socket.sendto") else arguments[:2]
        if tuple(where) != ("127.0.0.1", port):
            touched.add(f"{event} {where}")
            raise PermissionError(event)
sys.addaudithook(watch)
from pipeline.config import load_config
from pipeline.proposers.assist.client import send
from pipeline.proposers.assist.endpoint import take_endpoint
from pipeline.proposers.assist.requests import Request
endings = []
for api, name in (("anthropic", "claude-sonnet-5-5"), ("openai", "gpt-5")):  # names that the price table knows
    config = load_config(assist={"model": name, "api": api, "url": f"http://127.0.0.1:{port}/v1"})
    endings.append(send(take_endpoint(config.assist), Request("Be brief.", (), "Hello?", 10, 60))[0].ending)
for thread in threading.enumerate()[1:]:
    thread.join(5)
print(json.dumps([endings, sorted(touched)]))
"""


def test_the_library_contacts_only_the_configured_address_and_takes_nothing_from_the_environment(model, tmp_path):
    with FakeModel() as other:
        ambient = {"HOME": str(tmp_path), "HTTP_PROXY": other.url, "OTEL_EXPORTER_OTLP_ENDPOINT": other.url}
        for company in ("ANTHROPIC", "OPENAI"):
            ambient |= {f"{company}_{name}": "ambient" for name in ("API_KEY", "AUTH_TOKEN", "ORG_ID")}
            ambient |= {f"{company}_BASE_URL": other.url, f"{company}_CUSTOM_HEADERS": "X-Own: ambient"}
            ambient |= {f"{company}_LOG": "debug"}
        variables = {"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parents[4]), **ambient}
        command = [sys.executable, "-c", WATCHED, str(model.port)]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert "Hello?" not in done.stderr
    assert json.loads(done.stdout) == [["answered", "answered"], []]
    assert len(model.requests) == 2 and not other.requests
    assert "ambient" not in str([asked.headers for asked in model.requests])
