"""Every fault at every request of a post. Each comment must arrive once, and each issue end as approved."""

import os
import signal
import subprocess
import sys
import threading
from itertools import count

import pytest

from store.proposals import State
from tests.fake_github import faults
from tests.fake_github.fixtures import NO_WAITING, as_toml

# The verdict, the labels before and after, and the comments that it adds. Together they make every kind of request.
STORIES = [
    ("fixed", ["needs reproduction", "other"], ["other"], 1),
    ("reproduces", ["other"], ["other"], 1),
    ("needs_hardware", ["triaged", "other"], ["other", "triaged"], 0),
]
MOST_REQUESTS = 8
TIMEOUT = {"github": {"timeout_seconds": 1}, "posting": {"settle_seconds": 1}}


def prepare(workflow, github, story, issues):
    """Drafts ``issues`` alike, and one more that nobody approves."""
    for number in range(1, issues + 2):
        github.open(number, labels=list(story[1]))
    workflow.sweep(dict.fromkeys(github.issues, story[0]))


def check(workflow, github, story, number):
    verdict, _, labels, comments = story
    thread, proposal = github.issues[number], workflow.proposal(number)
    assert proposal.state == State.POSTED
    assert [each.body for each in thread.comments] == [proposal.text] * comments
    assert (thread.labels, thread.closed) == (labels, verdict == "fixed")
    assert thread.closed or thread.final_subscription == "UNSUBSCRIBED"
    assert not any(f"/issues/{max(github.issues)}" in each for each in github.writes)


def at_every_request(workflow, github, story, attempt):
    """Calls ``attempt`` with each place in turn, on a new issue, until the place lies past the post's last request."""
    prepare(workflow, github, story, MOST_REQUESTS + 1)
    for place in count():
        workflow.approve(place + 1)
        github.requests.clear()
        attempt(place)
        check(workflow, github, story, place + 1)
        if len(github.requests) <= place:
            assert place >= 6
            return


@pytest.fixture
def start_post(workflow, tmp_path):
    (tmp_path / "quick.toml").write_text(as_toml(NO_WAITING))
    command = [sys.executable, "-m", "pipeline.cli", "post", "--store", workflow.store.folder, "--config", "quick.toml"]
    return lambda: subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("fault", [faults.bad_gateway_after_success, faults.hang_up_after_success, faults.bare_429])
def test_a_fault_at_each_write_of_one_post(workflow, github, fault):
    prepare(workflow, github, STORIES[0], 1)
    workflow.approve(1)
    for request in (
        "POST /repos/pytorch/pytorch/issues/1/comments",
        "%20reproduction",
        "PATCH /repos/pytorch/pytorch/issues/1",
    ):
        github.interfere(request, fault)
    workflow.post()
    check(workflow, github, STORIES[0], 1)
    assert len(github.writes) == (6 if fault is faults.bare_429 else 3)


@pytest.mark.slow
@pytest.mark.parametrize("story", STORIES, ids=lambda story: story[0])
@pytest.mark.parametrize(
    ("fault", "settings"),
    [(faults.bad_gateway_after_success, {}), (faults.secondary_limit, {}), (faults.late_effect(1.3), TIMEOUT)],
    ids=["502 after success", "secondary limit", "timeout"],
)
def test_a_fault_at_every_request_in_turn(workflow, github, story, fault, settings):
    def attempt(place):
        workflow.configure(**settings)
        github.interfere(place, fault)
        workflow.post()

    at_every_request(workflow, github, story, attempt)


@pytest.mark.slow
@pytest.mark.parametrize("story", STORIES, ids=lambda story: story[0])
@pytest.mark.parametrize("served", [False, True], ids=["before", "after"])
def test_a_kill_at_every_request_in_turn(workflow, github, start_post, story, served):
    def attempt(place):
        def kill(serve):
            if served:
                serve()
            os.kill(process.pid, signal.SIGKILL)

        github.interfere(place, kill)
        process = start_post()
        process.communicate()
        assert process.returncode == (-signal.SIGKILL if len(github.requests) > place else 0)
        workflow.post()

    at_every_request(workflow, github, story, attempt)


def test_two_post_commands_at_once(workflow, github, start_post):
    prepare(workflow, github, STORIES[0], 2)
    workflow.approve(1, 2)
    writing, both_running = threading.Event(), threading.Event()
    github.interfere(
        lambda request: request.changes_issue, lambda serve: writing.set() or (both_running.wait() and serve())
    )
    first, second = start_post(), None
    try:
        assert writing.wait(600)
        second = start_post()
        assert any("Another process is posting" in line for line in second.stderr)
    finally:
        both_running.set()
        ended = [each.communicate() and each.returncode for each in (first, second) if each]
    assert ended == [0, 0]
    for number in (1, 2):
        check(workflow, github, STORIES[0], number)
    assert len(github.writes) == 6
