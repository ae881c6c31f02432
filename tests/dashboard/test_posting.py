"""The Posting page, with a real posting process and the fake GitHub."""

import threading
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from pipeline.actions import background, deciding
from pipeline.actions.posting import post
from pipeline.config import load_config
from store.proposals import Event
from tests.dashboard import backlog
from tests.dashboard.browser import chromium, serving
from tests.dashboard.conftest import listed, text_of
from tests.dashboard.test_deciding import confirm, proposal, widget
from tests.fake_github import faults
from tests.fake_github.fixtures import NO_WAITING, as_toml
from tests.fake_github.server import FakeGitHub
from tests.pipeline.sweep.sweeper import wait_for

ISSUES = f"/repos/{backlog.REPO}/issues"
QUICK = {**NO_WAITING, "actions": {**NO_WAITING["actions"], "maintainer": "first"}}


@pytest.fixture
def github(swept, monkeypatch):
    with FakeGitHub(backlog.REPO) as fake:
        for name, value in fake.variables.items():
            monkeypatch.setenv(name, value)
        fake.mirror([backlog.issue(number) for number in (*backlog.STRONG, backlog.WEAK)])
        yield fake
        background.stop_posting(swept, "the test")
    assert not fake.violations


def approve(store, *numbers):
    tickets = [proposal(store, number).ticket for number in numbers]
    assert not deciding.approve(store, load_config(), tickets, "ann", datetime.now(UTC)).refused


def states(store, *numbers):
    wait_for(lambda: not background.is_posting(store))
    return [found.state for found in store.proposals.get([backlog.key(number) for number in numbers])]


def hold(github, request):
    """Keeps a request unanswered. One event says that it has arrived, and the other lets it go."""
    arrived, released = threading.Event(), threading.Event()
    github.interfere(request, lambda serve: arrived.set() or (released.wait(300) and serve()))
    return arrived, released


def test_the_page_follows_a_post_which_can_be_stopped_and_taken_back(browse, swept, github):
    approve(swept, 1, 2, 3)
    arrived, released = hold(github, f"POST {ISSUES}/2/comments")
    app = browse(swept, "posting", settings={**QUICK, "github": {"timeout_seconds": 300}})
    app.button(key="post").click().run()
    assert arrived.wait(120)
    assert "1 done, 2 to go" in text_of(app.run())
    assert (listed(app), "followed" in app.session_state) == ([2, 3], True)
    assert "first stopped it" in text_of(app.button(key="stop").click().run())
    released.set()
    assert states(swept, 1, 2, 3) == ["posted", "posted", "approved"]
    assert "Back in Review: #3" in text_of(app.run().button(key="take_back_last_batch_1").click().run())
    assert 3 in listed(browse(swept, "review"))


def test_retry_and_undo_send_only_their_own_work(browse, swept, github):
    approve(swept, 1)
    github.interfere(f"PATCH {ISSUES}/1", faults.forbidden)
    post(swept, load_config(**QUICK), print)
    approve(swept, 2)
    app = browse(swept, "posting", settings=QUICK, show="failed")
    widget(app.button, "retry_").click().run()
    assert states(swept, 1, 2) == ["posted", "approved"]
    app = browse(swept, "issue", settings=QUICK, number=1)
    confirm(app, widget(app.button, "undo_").key, "confirm_undo")
    assert states(swept, 1, 2) == ["undone", "approved"]
    widget(app.run().button, "reopen_").click().run()
    assert (states(swept, 1), any(f"{ISSUES}/2" in write for write in github.writes)) == (["proposed"], False)


def test_a_second_undo_of_the_last_batch_does_not_reach_the_one_before(browse, swept, github):
    approve(swept, 1)
    approve(swept, 2, 3)
    post(swept, load_config(**QUICK), print, only={proposal(swept, number).id for number in (1, 2)})
    app = browse(swept, "posting", settings=QUICK)
    confirm(app, "undo_last_batch_2", "confirm_undo")
    assert states(swept, 1, 2, 3) == ["posted", "undone", "proposed"]
    assert app.run().button(key="undo_last_batch_2").disabled
    assert "The last batch, 2: 1 back in review, 1 undone" in text_of(app)
    assert github.issues[1].closed


def test_a_refused_token_is_shown_with_the_next_step(browse, swept, github):
    approve(swept, 1)
    github.token = "another"
    post(swept, load_config(**QUICK), print)
    (error,) = browse(swept, "posting").error
    assert "(401)" in error.value and "gh auth login" in error.value


def test_the_audit_log_pages_and_filters(browse, swept):
    waiting = swept.proposals.get([backlog.key(number) for number in range(1, 13)])
    for round_ in range(5):
        changes = [(one, f"change {round_} of {one.number}.") for one in waiting]
        waiting = swept.proposals.change(changes, Event.EDITED, "ann", backlog.NOW)
    deciding.reject(swept, [waiting[0].ticket], "bob", backlog.NOW, "A duplicate.")

    def log(**query):
        return text_of(browse(swept, "posting", show="audit log", **query))

    first, last = log(), log(page="99")
    assert ("61 entries" in first, "change 4 of 2." in first, "change 0 of 1." in first) == (True, True, False)
    assert ("change 4 of 2." in last, "change 0 of 1." in last) == (False, True)
    assert "5 entries" in log(issue="#1", event="edited")
    assert "1 entry" in log(by="bob", text="DUPLICATE")
    assert "is not an issue" in log(issue="one")


@pytest.mark.slow
def test_in_a_browser_an_edit_survives_and_a_running_batch_is_followed_and_undone(swept, github, tmp_path):
    expect.set_options(timeout=120_000)
    (tmp_path / "quick.toml").write_text(as_toml({**QUICK, "github": {"timeout_seconds": 300}}))
    _, first_released = hold(github, f"POST {ISSUES}/1/comments")
    _, second_released = hold(github, f"PATCH {ISSUES}/2")
    with serving(swept.folder, "--config", tmp_path / "quick.toml") as address, chromium() as page:
        page.goto(f"{address}/issue?number=2&status=proposed&proposal=fixed")
        page.get_by_role("tab", name="Comment").click()
        page.get_by_role("textbox", name="Comment").fill("In my own words.")
        page.get_by_role("button", name="Next").click()
        expect(page.get_by_text("narrow_copy fails, case 1")).to_be_visible()
        page.get_by_role("button", name="Previous").click()
        expect(page.get_by_text("Your edit is not saved")).to_be_visible()

        page.get_by_test_id("stMain").get_by_role("link", name="Review").click()
        page.get_by_role("button", name="Select all 3").click()
        page.get_by_role("button", name="Approve…").click()
        expect(page.get_by_role("dialog")).to_contain_text("unsaved edits of #2")
        page.get_by_role("button", name="Approve and post").click()
        page.get_by_role("link", name="3 proposals in the queue").click()
        expect(page.get_by_text("0 done, 3 to go")).to_be_visible()
        first_released.set()
        expect(page.get_by_text("1 done, 2 to go")).to_be_visible()
        expect(page.get_by_text("Already sent: comment.")).to_be_visible()
        expect(page.get_by_role("link", name="case 1")).to_have_count(0)
        assert "In my own words." in github.issues[2].comments[0].body

        page.get_by_role("button", name="Undo the last batch").click()
        page.get_by_role("dialog").get_by_role("button", name="Undo").click()
        expect(page.get_by_text("Back in Review: #3.")).to_be_visible()
        second_released.set()
        expect(page.get_by_text("1 back in review, 2 undone")).to_be_visible()
        expect(page.get_by_role("button", name="Undo the last batch")).to_be_disabled()
    assert [(thread.closed, thread.comments) for thread in github.issues.values()] == [(False, [])] * 4
