"""What a maintainer can do while a post runs, and what holds one up. They act in the middle of a request."""

import threading
from datetime import UTC, datetime

import pytest

from pipeline.actions import background, batches, deciding
from pipeline.actions.dispatch import Dispatch
from pipeline.actions.posting import post
from pipeline.actions.trouble import Cause
from store.proposals import State, Ticket
from tests.fake_github import faults
from tests.fake_github.rest import Reply, error
from tests.pipeline.sweep.sweeper import wait_for

ISSUES = "/repos/pytorch/pytorch/issues"


def during(github, request, action):
    def act(serve):
        action()
        return serve()

    github.interfere(request, act)


def status(workflow):
    return background.posting_status(workflow.store, workflow.config, datetime.now(UTC))


def test_a_stop_finishes_the_issue_in_hand_and_the_rest_can_be_taken_back(workflow, github):
    threads = [github.open(number) for number in (1, 2, 3)]
    workflow.sweep(dict.fromkeys((1, 2, 3), "fixed"))
    deciding.edit(workflow.store, *workflow.tickets(3), "ann", datetime.now(UTC), note="My own.")
    workflow.approve(1, 2, 3, note="A mistake.")
    during(github, f"POST {ISSUES}/1/comments", lambda: background.stop_posting(workflow.store, "bob"))
    assert workflow.post().stopped_by == "bob"
    assert [(len(thread.comments), thread.closed) for thread in threads] == [(1, True), (0, False), (0, False)]
    assert (status(workflow).stopped_by, len(status(workflow).held)) == ("bob", 2)
    assert not background.stop_posting(workflow.store, "bob")
    assert [entry.actor for entry in workflow.store.proposals.audit() if entry.event == "stopped"] == ["bob"]

    taken_back = batches.take_back(workflow.store, 1, "bob", datetime.now(UTC)).done
    assert [(one.state, one.note, one.text) for one in taken_back] == [
        ("proposed", "", None),
        ("proposed", "My own.", None),
    ]
    assert batches.standing(batches.find(workflow.store, "last")) == "2 back in review, 1 posted"


def test_a_stop_before_the_first_write_leaves_the_issue_untouched(workflow, github):
    github.open(1)
    workflow.queue({1: "fixed"})
    during(github, "query Subscription", lambda: background.stop_posting(workflow.store, "bob"))
    workflow.post()
    assert (workflow.states(1), github.writes) == (["approved"], [])


@pytest.mark.parametrize("way", ["stop", "take back"])
def test_a_rate_limit_is_shown_while_it_lasts_and_its_wait_can_be_cut_short(workflow, github, way):
    github.open(1)
    workflow.queue({1: "fixed"})
    github.interfere(f"POST {ISSUES}/1/comments", lambda serve: error(429, "Slow down", **{"Retry-After": "600"}))
    poster = threading.Thread(target=workflow.post, daemon=True)
    poster.start()
    trouble = wait_for(lambda: Dispatch(workflow.store).read().trouble)
    assert (trouble.cause, trouble.next_step[:28]) == (Cause.RATE_LIMIT, "Posting goes on by itself at")
    if way == "stop":
        background.stop_posting(workflow.store, "bob")
    else:
        workflow.decide(deciding.take_back, 1)
    wait_for(lambda: not poster.is_alive())
    assert (github.issues[1].comments, status(workflow).trouble) == ([], None)


@pytest.mark.parametrize(
    ("fault", "cause", "what", "next_step"),
    [
        (lambda github: faults.bad_credentials, Cause.TOKEN, "(401)", "gh auth login"),
        (lambda github: faults.bad_gateway, Cause.OUTAGE, "answered 502", "Post again in a few minutes"),
        (lambda github: faults.quota_spent(github, 3000), Cause.RATE_LIMIT, "rate limit", "Post again after"),
        (lambda github: faults.forbidden, Cause.REFUSALS, "answered 403", "may triage"),
    ],
)
def test_what_ends_a_post_is_named_with_the_next_step(workflow, github, fault, cause, what, next_step):
    github.open(1)
    github.open(2)
    workflow.configure(github={"tries": 1, "longest_wait_seconds": 5}, posting={"failures_in_a_row": 1})
    workflow.queue({1: "fixed", 2: "fixed"})
    github.interfere(f"POST {ISSUES}/1/comments", fault(github))
    trouble = workflow.post().trouble
    assert (trouble.cause, what in trouble.what, next_step in trouble.next_step) == (cause, True, True)
    assert (status(workflow).trouble, workflow.states(2)) == (trouble, ["approved"])
    assert workflow.proposal(1).is_unsent == (cause != Cause.OUTAGE)  # only after a 502 may the comment have arrived


def test_undoing_a_batch_in_mid_post_stops_it_and_never_reaches_the_batch_before(workflow, github):
    threads = [github.open(number) for number in (1, 2, 3, 4)]
    workflow.sweep(dict.fromkeys((1, 2, 3, 4), "fixed"))
    workflow.approve(1)
    workflow.approve(2, 3, 4)

    def undo_the_last_batch():
        number = batches.find(workflow.store, "last").number
        batches.undo(workflow.store, number, "bob", datetime.now(UTC))
        if own := batches.undoing(workflow.store, number):
            assert background.start_posting(workflow.store, workflow.config, own) is None  # the running post has them

    during(github, f"POST {ISSUES}/3/comments", undo_the_last_batch)
    workflow.post()
    undo_the_last_batch()
    assert workflow.states(1, 2, 3, 4) == ["posted", "undone", "undone", "proposed"]
    assert [(len(thread.comments), thread.closed) for thread in threads] == [(1, True)] + [(0, False)] * 3
    assert threads[2].final_subscription == "UNSUBSCRIBED"


def test_an_undo_does_not_log_as_arrived_a_write_that_was_lost(workflow, github):
    thread = github.open(1, labels=["triaged"])
    workflow.configure(github={"tries": 1})
    workflow.queue({1: "needs_hardware"})
    github.interfere(f"POST {ISSUES}/1/labels", faults.bad_gateway)
    workflow.post()
    workflow.decide(deciding.undo, 1)
    workflow.post()
    assert (workflow.states(1), thread.labels) == (["undone"], ["triaged"])
    assert not any("arrived" in entry.detail for entry in workflow.store.proposals.audit())


def test_a_running_post_does_not_send_what_is_only_approved_meanwhile(workflow, github):
    github.open(1)
    github.open(2)
    workflow.sweep({1: "fixed", 2: "fixed"})
    workflow.approve(1)
    during(github, f"POST {ISSUES}/1/comments", lambda: workflow.approve(2))
    workflow.post()
    assert workflow.states(1, 2) == ["posted", "approved"]


def test_an_undo_that_is_listed_just_as_its_post_ends_is_not_ticked_off_with_it(store):
    dispatch = Dispatch(store)
    turn = dispatch.join([Ticket(1, 1)])
    assert dispatch.join([Ticket(1, 9)]) is None
    dispatch.tick_off([Ticket(1, 1)], handled=True)
    assert not dispatch.leave(turn, None)
    dispatch.tick_off([Ticket(1, 9)], handled=True)
    assert dispatch.leave(turn, None)
    assert not dispatch.is_running()


def test_what_a_killed_post_left_on_the_list_is_not_sent_with_other_work(workflow, github):
    github.open(1)
    github.open(2)
    workflow.queue({1: "fixed", 2: "fixed"})
    with open(Dispatch(workflow.store).join(workflow.tickets(1, 2))):  # closing the turn is all that a kill does
        pass
    post(workflow.store, workflow.config, print, only={workflow.proposal(2).id})
    assert workflow.states(1, 2) == ["approved", "posted"]


@pytest.mark.parametrize("fault", [faults.forbidden, lambda serve: Reply(200, [])], ids=["refused", "ignored"])
def test_a_refused_re_add_of_triaged_is_a_failure_that_a_retry_mends(workflow, github, fault):
    thread = github.open(1, labels=["triaged"])
    workflow.queue({1: "needs_hardware"})
    github.interfere(f"POST {ISSUES}/1/labels", fault)
    (failed,) = workflow.post().failed
    assert (failed.state, thread.labels) == (State.FAILED, [])
    assert failed.problem.startswith("'triaged' was taken off for a refresh and is not back. Retry puts it back.")
    (refusal,) = deciding.reject(workflow.store, [failed.ticket], "ann", datetime.now(UTC)).refused
    assert "without 'triaged'" in refusal.reason
    workflow.sweep({1: "needs_hardware"})
    workflow.decide(deciding.retry, 1)
    workflow.post()
    assert (workflow.states(1), thread.labels) == (["posted"], ["triaged"])


def test_triaged_stays_on_if_github_does_not_find_the_label(workflow, github):
    thread = github.open(1, labels=["triaged"])
    workflow.queue({1: "needs_hardware"})
    github.interfere("GET /repos/pytorch/pytorch/labels/triaged", lambda serve: error(404, "Not Found"))
    assert (workflow.post().failed[0].state, thread.labels, github.writes) == (State.FAILED, ["triaged"], [])
