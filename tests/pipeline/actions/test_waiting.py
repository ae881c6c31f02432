"""A person writes on the issue while posting waits. Whatever the wait, no further write may follow."""

import time
from datetime import timedelta

import pytest

from pipeline.actions import deciding, delivery
from pipeline.actions.pacing import Pace
from store.proposals import State
from tests.fake_github import faults

ISSUE = "/repos/pytorch/pytorch/issues/1"
OBJECTION = "Please do not close."


def objecting(github, fault):
    return lambda serve: github.comment(1, OBJECTION) and fault(serve)


@pytest.fixture
def thread(workflow, github):
    """Its closure is approved. Posting it takes a query for a label, a comment, a label and the closure itself."""
    opened = github.open(1)
    workflow.sweep({1: "fixed"}, kind="feature")
    workflow.approve(1)
    assert workflow.proposal(1).actions.describe() == ["comment", "add label: feature", "close: completed"]
    return opened


def assert_stopped(workflow, thread, comments):
    assert (workflow.proposal(1).state, thread.closed) == (State.LAPSED, False)
    assert "passerby commented" in workflow.proposal(1).problem
    assert [comment.author for comment in thread.comments].count("maintainer") == comments


@pytest.mark.parametrize(
    "fault", [faults.secondary_limit, pytest.param(faults.bad_gateway, marks=pytest.mark.slow)], ids=["limit", "outage"]
)
@pytest.mark.parametrize(
    ("request_name", "comments"),
    [
        (f"GET {ISSUE}/comments", 0),
        ("/labels/feature", 0),
        ("query Subscription", 0),
        (f"POST {ISSUE}/comments", 0),
        (f"POST {ISSUE}/labels", 1),
        (f"PATCH {ISSUE}", 1),
    ],
)
def test_an_objection_while_a_request_waits_to_be_repeated(workflow, github, thread, request_name, comments, fault):
    github.interfere(request_name, objecting(github, fault))
    workflow.post()
    assert_stopped(workflow, thread, comments)


def test_a_lock_while_the_comments_wait_to_be_read(workflow, github, thread):
    """The issue itself was read before that wait."""
    github.interfere(f"GET {ISSUE}/comments", lambda serve: github.change(1, locked=True) and faults.bare_429(serve))
    workflow.post()
    assert (workflow.proposal(1).state, github.writes) == (State.LAPSED, [])


@pytest.mark.parametrize("writes_before", [0, 1, 2])
def test_an_objection_while_posting_keeps_its_pace(workflow, github, thread, monkeypatch, writes_before):
    def wait(pace, now, writes=1):
        if len(github.writes) != writes_before or OBJECTION in [comment.body for comment in thread.comments]:
            return 0
        github.comment(1, OBJECTION)
        return 0.01

    monkeypatch.setattr(Pace, "wait", wait)
    workflow.post()
    assert_stopped(workflow, thread, min(1, writes_before))
    assert len(github.writes) == writes_before


def test_an_objection_during_a_delay_that_is_no_wait_of_ours(workflow, github, thread, monkeypatch):
    def slow(serve):
        monkeypatch.setattr(delivery.time, "time", lambda now=time.time: now() + 60)
        return serve()

    github.interfere("query Subscription", objecting(github, slow))
    workflow.post()
    assert_stopped(workflow, thread, 0)


def test_at_a_real_pace_each_write_follows_a_reading_and_happens_once(workflow, github, thread, monkeypatch):
    paced = []
    monkeypatch.setattr(Pace, "note", lambda pace, at: paced.append(0.01))
    monkeypatch.setattr(Pace, "wait", lambda pace, now, writes=1: paced.pop() if paced else 0)
    github.requests.clear()
    workflow.post()
    sent = [str(request) for request in github.requests]
    assert sent[-5:] == [
        f"GET {ISSUE}/comments",
        f"POST {ISSUE}/labels",
        f"GET {ISSUE}",
        f"GET {ISSUE}/comments",
        f"PATCH {ISSUE}",
    ]
    assert (workflow.proposal(1).state, len(github.writes)) == (State.POSTED, 3)


def test_an_issue_that_can_never_be_read_without_a_wait_stays_queued(workflow, github, thread):
    def follows_the_issue(request):
        return str(github.requests[-2:][0]) == f"GET {ISSUE}" and str(request) == f"GET {ISSUE}/comments"

    github.interfere(follows_the_issue, faults.secondary_limit, times=100)
    assert workflow.post().failed[0].state == State.APPROVED
    assert not github.writes


@pytest.mark.parametrize(
    ("later", "reason", "fault"),
    [(0, "duplicate", None), (5, "completed", None), (600, "completed", faults.bad_gateway_after_success)],
    ids=["as a duplicate", "for the same reason", "after a closure whose answer was lost"],
)
def test_undo_leaves_alone_a_closure_that_is_somebody_elses(workflow, github, thread, later, reason, fault):
    if fault:
        github.interfere(f"PATCH {ISSUE}", fault)
    workflow.post()
    github.change(1, closed_at=thread.closed_at + timedelta(seconds=later), state_reason=reason)
    workflow.decide(deciding.undo, 1)
    [undone] = workflow.post().finished
    assert (undone.state, thread.closed, thread.state_reason, thread.comments) == (State.UNDONE, True, reason, [])
    assert "stays closed" in undone.problem
