import time
from datetime import UTC, datetime

import pytest

from pipeline.actions import background, deciding, posting
from pipeline.actions.pacing import Pace
from pipeline.errors import UserError
from store.proposals import State
from tests.fake_github import faults
from tests.fake_github.rest import Reply
from tests.pipeline.actions.specimens import finding

ISSUE = "/repos/pytorch/pytorch/issues/1"


def sent(github):
    return [str(each).replace(ISSUE, "ISSUE") for each in github.requests]


def test_a_fix_is_commented_relabelled_and_closed_and_nothing_unapproved_is_sent(workflow, github):
    thread = github.open(1, labels=["module: nn", "needs reproduction"])
    github.open(2)
    github.open(3)
    workflow.sweep({1: "fixed", 2: "fixed", 3: "fixed"})
    workflow.approve(1, 3)
    workflow.decide(deciding.reject, 3)
    github.requests.clear()
    workflow.post()
    assert sent(github) == [
        "GET ISSUE",
        "GET ISSUE/comments",
        "query Subscription",
        "POST ISSUE/comments",
        "DELETE ISSUE/labels/needs%20reproduction",
        "PATCH ISSUE",
    ]
    assert [each.body for each in thread.comments] == [workflow.proposal(1).text]
    assert (thread.labels, thread.state_reason, thread.final_subscription) == (
        ["module: nn"],
        "completed",
        "SUBSCRIBED",
    )
    log = [(each.event, each.detail) for each in workflow.store.proposals.audit(workflow.proposal(1).key)]
    assert log[-2:] == [("sent", f"PATCH {ISSUE}"), ("posted", "")]
    assert workflow.post() == posting.Summary()


def test_a_refresh_is_two_calls_and_a_dry_run_shows_the_calls_that_follow(workflow, github):
    thread = github.open(1, labels=["Triaged", "module: nn"])
    workflow.queue({1: "needs_hardware"})
    github.requests.clear()
    planned = posting.dry_run(workflow.store, workflow.store.proposals.queue())
    assert not github.requests
    workflow.post()
    assert github.writes == [f"DELETE {ISSUE}/labels/Triaged", f"POST {ISSUE}/labels"]
    assert [line.split()[:2] for line in planned] == [[each.verb, each.path] for each in github.requests]
    assert sorted(thread.labels) == ["module: nn", "triaged"]
    workflow.sweep({1: "needs_hardware"})
    assert workflow.proposal(1).state == State.POSTED


def test_each_subscription_is_as_it_was_and_restoring_it_comes_last(workflow, github):
    states = ["SUBSCRIBED", "IGNORED", "UNSUBSCRIBED"]
    threads = [github.open(number, subscription=state) for number, state in enumerate(states, 1)]
    workflow.queue(dict.fromkeys((1, 2, 3), "reproduces"))
    workflow.post()
    assert [each.final_subscription for each in threads] == states
    assert sent(github)[-1] == "mutation Subscribe"


@pytest.mark.parametrize(("lack", "verb"), [({"scopes": {"repo"}}, "restored"), ({"has_graphql": False}, "saved")])
def test_a_subscription_that_cannot_be_kept_is_one_warning(workflow, github, lack, verb):
    threads = [github.open(1), github.open(2)]
    workflow.queue({1: "reproduces", 2: "reproduces"})
    vars(github).update(lack)
    assert not workflow.post().failed
    assert [len(each.comments) for each in threads] == [1, 1]
    assert sum(f"could not be {verb}" in line for line in workflow.said) == 1


def test_an_approval_lapses_for_a_change_which_it_names_with_its_author_but_not_for_a_bots_cc_line(workflow, github):
    changes = [
        ({"body": "It breaks.\n\ncc @someone @else"}, ""),
        ({"body": "It breaks differently."}, "bob edited the report."),
        ({"title": "Another bug"}, "bob changed the title."),
        ({"labels": ["high priority"]}, "bob added the label 'high priority'; bob removed the label 'module: nn'."),
        ({"assignees": ["eve"]}, "bob assigned eve."),
        ({"locked": True}, "bob locked it."),
        ({"closed_at": github.now}, "bob closed it."),
        ({"deleted": True}, "was deleted."),
        ({"moved_to": "pytorch/vision"}, "is now pytorch/vision#9."),
        ({}, "swept: passerby commented."),
        ({}, "it was fixed in 2.8.0 as of torch 2.13.0, and is reproduces as of torch 2.13.0."),
    ]
    numbers = range(1, len(changes) + 1)
    for number in numbers:
        github.open(number, labels=["module: nn"])
    workflow.queue(dict.fromkeys(numbers, "fixed"))
    for number, (change, _) in enumerate(changes, 1):
        github.change_as("bob", number, **change)
    github.comment(numbers[-2], "It still happens to me.")
    workflow.store.findings.save([finding("reproduces", numbers[-1])])  # by a sweep that was killed before it drafted
    finished = workflow.post().finished
    assert [each.state for each in finished] == ["posted"] + ["lapsed"] * (len(numbers) - 1)
    for proposal, (_, ending) in zip(finished, changes, strict=True):
        assert proposal.problem.endswith(ending)
    assert github.writes == [f"POST {ISSUE}/comments", f"PATCH {ISSUE}"]


def test_a_lapse_that_a_sweep_finds_says_what_changed_too(workflow, github):
    github.open(1)
    github.comment(1, "First.", "ann")
    workflow.queue({1: "fixed"})
    github.change(1, labels=["high priority"]).comments[0].body = "Second thoughts."
    github.comment(1, "Not for me.", "bob")
    workflow.sweep({1: "fixed"})
    assert workflow.store.proposals.audit()[-1].detail.endswith(
        "a comment by ann was edited or replaced; bob commented; somebody added the label 'high priority'."
    )


def test_a_verdict_posted_meanwhile_from_another_store_is_not_repeated(workflow, github):
    github.open(1)
    workflow.queue({1: "reproduces"})
    github.comment(1, "Still there.\n<!-- torchscrub verdict=reproduces id=0123 -->", "bob")
    assert "Somebody else, bob," in workflow.post().finished[0].problem
    assert not github.writes


def test_a_rejection_at_the_last_moment_wins(workflow, github):
    github.open(1)
    workflow.queue({1: "fixed"})
    github.interfere("query Subscription", lambda serve: workflow.decide(deciding.reject, 1) or serve())
    workflow.post()
    assert (workflow.proposal(1).state, github.writes) == (State.REJECTED, [])


def test_an_objection_during_an_interruption_stops_the_closing(workflow, github):
    thread = github.open(1)
    workflow.queue({1: "fixed"})
    github.interfere(f"PATCH {ISSUE}", lambda serve: github.comment(1, "No!") and faults.secondary_limit(serve))
    workflow.post()
    assert (workflow.proposal(1).state, thread.closed, thread.final_subscription) == (
        State.LAPSED,
        False,
        "UNSUBSCRIBED",
    )


def test_a_label_taken_off_for_a_refresh_comes_back_even_after_a_lapse(workflow, github):
    thread = github.open(1, labels=["triaged"])
    workflow.queue({1: "needs_hardware"})
    github.interfere(f"POST {ISSUE}/labels", lambda serve: github.comment(1, "Hi") and faults.bad_gateway(serve))
    workflow.post()
    assert (workflow.proposal(1).state, thread.labels) == (State.LAPSED, ["triaged"])


def test_a_label_that_the_repository_lacks_is_never_created(workflow, github):
    thread = github.open(1)
    github.labels.remove("needs reproduction")
    workflow.queue({1: "needs_reproduction"})
    assert "has no label 'needs reproduction'" in workflow.post().failed[0].problem
    assert not github.writes
    github.labels.append("needs reproduction")
    workflow.decide(deciding.retry, 1)
    workflow.post()
    assert thread.labels == ["needs reproduction"]


@pytest.mark.parametrize("labels", [[], ["needs reproduction"]])
def test_a_refusal_fails_and_a_retry_sends_only_the_rest(workflow, github, labels):
    thread = github.open(1, labels=list(labels))
    workflow.queue({1: "fixed"})
    github.permissions[github.user] = "read"
    assert f"Could not {'remove' if labels else 'close'}" in workflow.post().failed[0].problem
    workflow.sweep({1: "fixed"})
    github.permissions[github.user] = "write"
    workflow.decide(deciding.retry, 1)
    workflow.post()
    assert (len(thread.comments), thread.labels, thread.closed) == (1, [], True)


def test_a_closure_that_github_ignores_is_not_taken_for_done(workflow, github):
    github.open(1)
    workflow.queue({1: "fixed"})
    github.interfere(f"PATCH {ISSUE}", lambda serve: Reply(200, {"state": "open"}))
    assert workflow.post().failed[0].state == State.FAILED


def test_an_outage_stops_the_run_and_loses_nothing(workflow, github):
    threads = [github.open(number) for number in (1, 2, 3)]
    workflow.configure(github={"tries": 1}, posting={"failures_in_a_row": 2})
    workflow.queue(dict.fromkeys((1, 2, 3), "needs_reproduction"))
    github.interfere(lambda request: request.changes_issue, faults.bad_gateway, times=2)
    assert len(workflow.post().failed) == 2
    assert workflow.said[-1].startswith("Stopped after 2 failures in a row")
    workflow.post()
    assert [each.labels for each in threads] == [["needs reproduction"]] * 3


def test_undo_takes_back_ours_and_leaves_the_rest(workflow, github):
    fixed, vague = github.open(1, labels=["needs reproduction"]), github.open(2)
    workflow.queue({1: "fixed", 2: "needs_reproduction"})
    workflow.post()
    github.comment(1, "".join(f"> {line}\n" for line in fixed.comments[0].body.splitlines()) + "\nWrong.")
    vague.labels.append("module: nn")
    workflow.decide(deciding.undo, 1, 2)
    github.interfere(lambda request: "/issues/comments/" in request.path, faults.bad_gateway_after_success)
    assert [each.state for each in workflow.post().finished] == [State.UNDONE] * 2
    assert (fixed.closed, fixed.labels, fixed.final_subscription) == (False, ["needs reproduction"], "UNSUBSCRIBED")
    assert [each.author for each in fixed.comments] == ["passerby"]
    assert vague.labels == ["module: nn"]
    workflow.sweep({1: "fixed", 2: "needs_reproduction"})
    assert not workflow.store.proposals.current([State.PROPOSED])


def test_without_a_token_nothing_is_sent_or_lost(workflow, github, monkeypatch):
    github.open(1)
    workflow.queue({1: "fixed"})
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setenv("PATH", "")
    assert not posting.has_token()
    with pytest.raises(UserError, match="needs a token"):
        workflow.post()
    assert workflow.proposal(1).state == State.APPROVED


def test_posting_in_the_background_shows_its_progress(workflow, github):
    thread = github.open(1)
    workflow.queue({1: "fixed"})
    assert background.start_posting(workflow.store, workflow.config)
    assert background.is_posting(workflow.store)
    assert background.start_posting(workflow.store, workflow.config) is None
    while background.is_posting(workflow.store):
        time.sleep(0.1)
    status = background.posting_status(workflow.store, workflow.config, datetime.now(UTC))
    assert (status.queued, status.counts[State.POSTED], thread.closed) == (0, 1, True)
    assert status.message == "pytorch/pytorch#1: posted (comment; close: completed)."


def test_the_pace_stays_within_githubs_limits_and_the_estimate_matches_it(config):
    pace, clock, times = Pace(config.actions.posting), 0.0, []
    estimate = pace.time_for(1200, clock)
    for _ in range(1200):
        clock += pace.wait(clock)
        pace.note(clock)
        times.append(clock)
    for most, window in ((80, 60), (500, 3600)):
        assert all(later - earlier >= window for earlier, later in zip(times, times[most:], strict=False))
    assert estimate == clock < 3 * 3600


def test_the_limits_remember_earlier_runs(workflow, github):
    github.open(1)
    workflow.configure(posting={"writes_per_hour": 3})
    workflow.queue({1: "fixed"})
    workflow.post()
    now = datetime.now(UTC)
    pace = posting.pace_of(workflow.store, workflow.config, now)
    assert pace.wait(now.timestamp(), 1) == 0
    assert pace.wait(now.timestamp(), 2) > 1800
