"""Taking back the rest of a batch, when GitHub has left a write unanswered."""

from datetime import UTC, datetime

import pytest

from pipeline.actions import batches
from tests.fake_github import faults
from tests.pipeline.actions.test_stopping import ISSUES, during, status


def take_back(workflow):
    decided = batches.take_back_the_rest(workflow.store, workflow.config, 1, "bob", datetime.now(UTC))
    return [proposal.number for proposal in decided.done], " ".join(refusal.reason for refusal in decided.refused)


@pytest.fixture
def queued(workflow, github):
    workflow.configure(github={"tries": 1})
    github.open(1)
    workflow.queue({1: "fixed"})
    return workflow


@pytest.mark.parametrize(
    ("request_", "fault", "taken", "why"),
    [
        (f"POST {ISSUES}/1/comments", faults.bad_gateway, [1], ""),
        (f"POST {ISSUES}/1/comments", faults.bad_gateway_after_success, [], "already posted (comment)"),
        (f"PATCH {ISSUES}/1", faults.bad_gateway, [], "already posted (comment)"),
    ],
)
def test_it_takes_what_github_does_not_have_and_says_why_not_the_rest(queued, github, request_, fault, taken, why):
    github.interfere(request_, fault)
    queued.post()
    done, reasons = take_back(queued)
    assert done == taken and why in reasons and bool(reasons) == bool(why)
    assert len(github.issues[1].comments) == (not taken)


def test_nothing_is_taken_back_while_github_cannot_say(queued, github):
    github.interfere(f"POST {ISSUES}/1/comments", faults.bad_gateway)
    queued.post()
    github.interfere(f"GET {ISSUES}/1", faults.bad_gateway)
    assert "did not say whether it has the comment" in take_back(queued)[1]
    assert take_back(queued) == ([1], "")


def test_a_write_that_is_on_its_way_is_not_taken_for_one_that_was_lost(queued, github):
    answers = []
    during(github, f"POST {ISSUES}/1/comments", lambda: answers.append(take_back(queued)))
    queued.post()
    assert "being sent at this moment" in answers[0][1] and queued.states(1) == ["posted"]


def test_the_trouble_of_a_round_ends_with_its_proposals(queued, github):
    github.interfere(f"GET {ISSUES}/1", faults.bad_credentials)
    queued.post()
    assert status(queued).trouble
    take_back(queued)
    queued.approve(1)
    assert not status(queued).trouble
