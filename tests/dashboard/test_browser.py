"""A maintainer's whole round in Chromium, against the fake GitHub."""

import http.client
import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from pipeline.actions.drafting import draft
from pipeline.sources.github.sync import fetch_issues
from tests.dashboard import backlog
from tests.dashboard.browser import SlowLine, chromium, serving
from tests.fake_github.fixtures import NO_WAITING, as_toml
from tests.fake_github.server import FakeGitHub
from tests.pipeline.sweep.sweeper import wait_for

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)


@pytest.fixture
def github(swept, config, monkeypatch):
    with FakeGitHub(backlog.REPO) as fake:
        for name, value in fake.variables.items():
            monkeypatch.setenv(name, value)
        fake.mirror([backlog.issue(each.number) for each in backlog.findings()])
        draft(swept, config, fetch_issues(swept, config, backlog.REPO, [], print), backlog.NOW)
        yield fake
    assert not fake.violations


def test_filter_edit_approve_in_bulk_and_post(swept, github, tmp_path):
    (tmp_path / "quick.toml").write_text(as_toml(NO_WAITING))
    with serving(swept.folder, "--config", tmp_path / "quick.toml") as address, chromium() as page:
        page.goto(f"{address}/review")
        search = page.get_by_placeholder("Search titles")
        search.fill("autograd fixed")
        search.press("Enter")
        expect(page.get_by_role("button", name="Select all 2 with strong evidence")).to_be_visible()

        row = page.get_by_role("link", name="case 3")
        expect(row).to_have_attribute("href", re.compile("autograd"))  # rows are redrawn after the toolbar
        row.click()
        page.get_by_role("tab", name="Comment").click()
        comment = page.get_by_role("textbox", name="Comment")
        comment.fill("Gone since 2.8.0, in my own words.")
        comment.blur()
        page.get_by_role("button", name="Save for later").click()
        expect(page.get_by_text("It still waits for a decision")).to_be_visible()

        page.get_by_test_id("stMain").get_by_role("link", name="Review").click()
        page.get_by_role("button", name="Select all 2 with strong evidence").click()
        expect(page.get_by_text("2 selected")).to_be_visible()
        page.get_by_role("button", name="Approve…").click()
        expect(page.get_by_role("dialog")).to_contain_text("Closures 2")
        assert not github.writes
        page.get_by_role("button", name="Approve and post").click()
        expect(page.get_by_text("Approved 2 proposals.")).to_be_visible()
        page.close()  # posting goes on without the tab
        wait_for(lambda: swept.proposals.counts()["posted"] == 2)

    touched = {number: each for number, each in github.issues.items() if each.closed}
    assert {number: (len(each.comments), each.state_reason) for number, each in touched.items()} == {
        1: (1, "completed"),
        3: (1, "completed"),
    }
    assert "no longer reproduces" in touched[1].comments[0].body
    assert "in my own words" in touched[3].comments[0].body
    assert len(github.writes) == 4


def test_a_click_before_the_rows_are_redrawn_does_not_undo_a_change_of_the_selection(swept):
    with serving(swept.folder) as address, chromium() as page:
        line = SlowLine(page)
        page.goto(f"{address}/review?search=autograd+fixed")
        select_all = page.get_by_role("button", name="Select all 2 with strong evidence")
        expect(page.get_by_role("checkbox")).to_have_count(3)

        line.click_and_stall(select_all, b"Select #")
        page.get_by_role("button", name="Approve…").click()
        expect(page.get_by_role("dialog")).to_contain_text("Closures 2")
        page.get_by_role("dialog").get_by_role("button", name="Close").click()
        expect(page.get_by_role("checkbox", checked=True)).to_have_count(2)
        expect(page.get_by_role("button", name="Read one by one")).to_contain_text("J")  # the keys are back
        expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")

        line.click_and_stall(page.get_by_role("button", name="Clear", exact=True), b"Select #")
        expect(select_all).to_be_enabled()
        search = page.get_by_placeholder("Search titles")
        search.fill("#3")
        search.press("Enter")
        expect(page.get_by_role("checkbox")).to_have_count(1)
        expect(page.get_by_role("button", name="Approve…")).to_be_disabled()


def test_no_page_loads_anything_from_elsewhere_and_other_sites_are_turned_away(swept):
    with serving(swept.folder) as address, chromium() as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{address}/issue?number={backlog.MARKUP}")
        page.get_by_role("tab", name="Report").click()
        expect(page.get_by_text("image, not loaded").first).to_be_visible()
        page.goto(f"{address}/issues")
        expect(page.get_by_role("link", name="<img src=")).to_be_visible()
        assert all(each.startswith((address, "data:", "blob:")) for each in asked)

        connection = http.client.HTTPConnection(urlsplit(address).netloc)
        connection.request("GET", "/", headers={"Host": "elsewhere.example"})
        assert connection.getresponse().status == 403


def test_back_takes_one_press_after_a_click_on_a_chart(swept):
    with serving(swept.folder) as address, chromium() as page:
        page.goto(f"{address}/")
        page.locator('path[aria-label*="2.4.1"][aria-label*="reproduces"]').first.click()
        expect(page.get_by_role("link", name="case 1", exact=False).first).to_be_visible()
        assert "/issues?" in page.url and "release=2.4.1" in page.url
        page.go_back()
        expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        assert page.url == f"{address}/"
