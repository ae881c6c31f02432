"""Sweep, approve, post and undo against `emulate`, a GitHub server that others wrote. It has REST only."""

import json
import socket
import subprocess
from contextlib import suppress
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.fake_github import npm
from tests.fake_github.fixtures import NO_WAITING, as_toml
from tests.pipeline.sweep.sweeper import BROKEN, FIXED, record, wait_for

SEED = """\
tokens: {maint_token: {login: maint, scopes: [repo, user]}}
github:
  users: [{login: maint}]
  repos: [{owner: maint, name: sandbox, auto_init: true}]
"""


@pytest.fixture
def api(tmp_path, monkeypatch):
    """Calls the server's API for the repository, as its owner."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("GITHUB_API_URL", url)
    monkeypatch.setenv("GITHUB_TOKEN", "maint_token")
    (tmp_path / "seed.yaml").write_text(SEED)

    def call(path, body=None):
        headers = {"Authorization": "Bearer maint_token", "Content-Type": "application/json"}
        request = Request(f"{url}/repos/maint/sandbox{path}", body and json.dumps(body).encode(), headers)
        with build_opener(ProxyHandler({})).open(request, timeout=10) as reply:
            return json.load(reply)

    def is_up():
        with suppress(OSError):
            return call("")

    program = [npm.node_folder() / "node", npm.installed("emulate@0.12.2") / "dist/index.js"]
    options = f"start --service github --host 127.0.0.1 --port {port} --base-url {url} --seed seed.yaml"
    with subprocess.Popen([*program, *options.split()], cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(is_up, 30)
            yield call
        finally:
            server.kill()


@pytest.mark.slow
def test_sweep_approve_post_and_undo(api, torchscrub, tmp_path, ladder):
    (tmp_path / "quick.toml").write_text(as_toml(NO_WAITING))

    def run(*arguments):
        done = torchscrub(*arguments, "--config", "quick.toml")
        assert done.returncode == 0, done.stderr
        return done

    def state(number):
        issue, comments = api(f"/issues/{number}"), api(f"/issues/{number}/comments")
        return issue["state"], sorted(each["name"] for each in issue["labels"]), len(comments)

    api("/issues", record(1, FIXED, labels=["module: nn"]))
    api("/issues", record(2, BROKEN, labels=["needs reproduction", "triaged"]))
    api("/issues", {"title": "Training fails", "body": "It raises `RuntimeError: something went wrong here`."})
    sweep = ("sweep", "--repo", "maint/sandbox", "--releases", "2.4.1,2.13.0", "--no-minimize")
    run(*sweep)
    run("approve", 1, 2, 3, "--by", "maint")
    run("post")
    posted = [("closed", ["module: nn"], 1), ("open", ["triaged"], 1), ("open", ["needs reproduction"], 0)]
    assert [state(number) for number in (1, 2, 3)] == posted
    assert api("/issues/1")["state_reason"] == "completed"

    run(*sweep)
    assert "comment" not in run("proposals").stdout
    run("post")
    assert [state(number) for number in (1, 2, 3)] == posted

    run("undo", 1, 2)
    assert [state(1), state(2)] == [("open", ["module: nn"], 0), ("open", ["needs reproduction", "triaged"], 0)]
