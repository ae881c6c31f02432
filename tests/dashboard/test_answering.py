"""In Chromium, against the fake GitHub: every action answers where it was made, and pages read well.

The tests share a store, a server and a browser. Each that decides something has issues of its own.
"""

import os
import re
import signal
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count

import pytest
from playwright.sync_api import expect

from pipeline.actions import background, deciding
from pipeline.actions.drafting import draft
from pipeline.actions.posting import post
from pipeline.config import load_config
from store.checks import Check, Checked
from store.findings import Outcome
from store.store import Store
from tests.dashboard import backlog
from tests.dashboard.browser import chromium, drawn, in_view, serving
from tests.dashboard.test_deciding import proposal
from tests.dashboard.test_posting import ISSUES, hold
from tests.fake_github import faults
from tests.fake_github.fixtures import NO_WAITING, as_toml
from tests.fake_github.server import FakeGitHub
from tests.pipeline.sweep.sweeper import wait_for

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)

SETTINGS = {
    "github": {**NO_WAITING["github"], "tries": 1, "timeout_seconds": 300},
    "actions": {**NO_WAITING["actions"], "maintainer": "first", "require_note": True},
}
WIDE = 100
WIDE_REPORT = (
    f"<table><tr>{'<th>a_long_column_name</th>' * 20}</tr><tr><td><img src='https://x.example/a.png'></td></tr></table>"
    "\n\n<pre>\n  __a__\n\n  b\n</pre>\n\n- [x] done\n- [ ] to do"
)
NUMBERS = count(WIDE + 1)


@pytest.fixture(scope="module")
def shared(tmp_path_factory, config):
    store = backlog.fill(Store(tmp_path_factory.mktemp("answered")), config)
    store.issues.save([replace(backlog.issue(WIDE), body=WIDE_REPORT)])
    return store


@pytest.fixture(scope="module")
def github():
    with FakeGitHub(backlog.REPO) as fake, pytest.MonkeyPatch.context() as patch:
        for name, value in fake.variables.items():
            patch.setenv(name, value)
        yield fake
    assert not fake.violations


@pytest.fixture(scope="module")
def window(shared, github, tmp_path_factory):
    (settings := tmp_path_factory.mktemp("settings") / "quick.toml").write_text(as_toml(SETTINGS))
    empty = Store(tmp_path_factory.mktemp("empty store"))
    with serving(shared.folder, "--config", settings) as address, serving(empty.folder) as other, chromium() as page:
        yield page, address, empty, other


@pytest.fixture
def visit(window):
    page, address, *_ = window
    page.set_viewport_size({"width": 1280, "height": 800})
    return lambda path: drawn(page, f"{address}/{path}")


@pytest.fixture
def fixed(shared, github, config):
    """Adds fixed issues, and returns their numbers. Nothing of them is left in the queue afterwards."""

    def add(many=1, *, approved=True, at=backlog.NOW):
        numbers = [next(NUMBERS) for _ in range(many)]
        github.mirror([backlog.issue(number) for number in numbers])
        shared.issues.save([backlog.issue(number) for number in numbers])
        shared.findings.save([backlog.fixed(number) for number in numbers], 1)
        draft(shared, config, map(backlog.key, numbers), at)
        if approved:
            approve(shared, *numbers)
        return numbers

    yield add
    wait_for(lambda: not background.is_posting(shared))
    deciding.take_back(shared, [one.ticket for one in shared.proposals.queue()], "first", datetime.now(UTC))


def approve(store, *numbers):
    tickets = [proposal(store, number).ticket for number in numbers]
    assert not deciding.approve(store, load_config(), tickets, "ann", datetime.now(UTC)).refused


def post_now(store):
    post(store, load_config(**SETTINGS), print)


def test_a_401_after_send_is_shown_on_the_issues_page_and_not_for_the_next_batch(visit, fixed, github, shared):
    [number] = fixed()
    github.interfere(f"GET {ISSUES}/{number}", faults.bad_credentials)
    page = visit(f"issue?number={number}")
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_text("does not accept the token (401)")).to_be_in_viewport()
    page.get_by_role("button", name="Take back").click()
    expect(page.get_by_text(f"Back in Review: #{number}")).to_be_in_viewport()
    fixed()
    expect(visit("posting").get_by_role("button", name="Post 1 proposal")).to_be_visible()
    expect(page.get_by_text("401")).to_have_count(0)


def test_review_stops_saying_that_posting_runs_once_it_has_died(visit, fixed, github, shared):
    [number] = fixed()
    arrived, released = hold(github, f"GET {ISSUES}/{number}")
    poster = background.start_posting(shared, load_config(**SETTINGS))
    assert arrived.wait(120)
    page = visit("review")
    expect(page.get_by_text("in the queue while posting runs")).to_be_visible()
    os.kill(poster, signal.SIGKILL)
    released.set()
    expect(page.get_by_text("has ended unexpectedly")).to_be_in_viewport()
    expect(page.get_by_text("while posting runs")).to_have_count(0)


def test_a_refused_undo_is_an_error_and_never_a_success(visit, fixed, github, shared):
    [number] = fixed()
    post_now(shared)
    github.interfere(f"PATCH {ISSUES}/{number}", faults.forbidden)
    page = visit(f"issue?number={number}")
    page.get_by_role("button", name="Undo…").click()
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect(page.get_by_test_id("stAlertContentError")).to_contain_text(f"#{number} is not undone")
    expect(page.get_by_test_id("stAlertContentSuccess")).to_have_count(0)
    expect(visit("posting").get_by_text(f"#{number} is not undone")).to_be_in_viewport()


def test_a_lapse_is_said_on_three_pages_with_what_to_do(visit, fixed, github, shared, config):
    [number] = fixed()
    github.comment(number, "It still fails for me.")
    post_now(shared)
    for path in ("review", "posting", f"issue?number={number}"):
        page = visit(path)
        expect(page.get_by_text(f"The approval of #{number} lapsed")).to_be_in_viewport()
        expect(page.get_by_role("button", name="Sweep again")).to_be_in_viewport()
    draft(shared, config, [backlog.key(number)], backlog.NOW)
    expect(visit("review").get_by_role("link", name="Review again")).to_be_in_viewport()
    deciding.reject(shared, [proposal(shared, number).ticket], "ann", datetime.now(UTC))
    expect(visit("review").get_by_text("lapsed")).to_have_count(0)


def test_after_a_502_the_rest_is_taken_back_or_the_page_says_why_not(visit, fixed, github, shared):
    lost, arrived = fixed(2)
    github.interfere(f"POST {ISSUES}/{lost}/comments", faults.bad_gateway)
    github.interfere(f"POST {ISSUES}/{arrived}/comments", faults.bad_gateway_after_success)
    post_now(shared)
    page = visit("posting")
    page.get_by_role("button", name="Take back the rest").click()
    expect(page.get_by_text(f"Back in Review: #{lost}.")).to_be_in_viewport()
    expect(page.get_by_text(re.compile(f"#{arrived}.*already posted .comment."))).to_be_in_viewport()
    post_now(shared)


def test_stop_is_acknowledged_while_github_still_has_the_request(visit, fixed, github):
    first, _ = fixed(2)
    arrived, released = hold(github, f"POST {ISSUES}/{first}/comments")
    page = visit("posting")
    page.get_by_role("button", name="Post 2 proposals").click()
    assert arrived.wait(120)
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopping.")).to_be_in_viewport()
    released.set()


def test_an_empty_required_note_keeps_the_dialog_and_the_ticks(visit, fixed, shared):
    numbers = fixed(2, approved=False)
    page = visit(f"review?search={'+'.join(map(str, numbers))}")
    page.get_by_role("button", name="Select all 2").click()
    page.get_by_role("button", name="Approve…").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="Approve", exact=True).click()
    expect(dialog.get_by_text("Nothing is approved yet")).to_be_in_viewport()
    expect(page.get_by_text("2 selected")).to_be_visible()
    dialog.get_by_role("textbox").fill("I read both.")
    dialog.get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_text("Approved 2 proposals")).to_be_in_viewport()
    assert all("I read both." in proposal(shared, number).text for number in numbers)


def test_a_row_shows_its_edit_and_a_long_reason_can_be_read_whole(visit, fixed, shared):
    [number] = fixed(approved=False)
    edited = deciding.edit(shared, proposal(shared, number).ticket, "ann", datetime.now(UTC), comment="Mine.")
    expect(visit(f"review?search=%23{number}").get_by_text("comment edited")).to_be_visible()
    deciding.reject(shared, [edited.ticket], "ann", datetime.now(UTC), "Because. " * 200 + "The last words.")
    expect(visit("posting?show=rejected").get_by_text("The last words.")).to_be_visible()
    page = visit(f"issue?number={number}&tab=History")
    page.locator(".more summary").click()
    expect(page.locator(".more pre")).to_contain_text("The last words.")


def test_review_shows_what_is_new_since_yesterday(visit, fixed):
    [number] = fixed(approved=False, at=datetime.now(UTC))
    page = visit("review")
    page.get_by_role("combobox", name="New since").click()
    page.get_by_role("option", name="New since yesterday").click()
    expect(page.get_by_role("link", name="narrow_copy fails")).to_have_text([re.compile(f"case {number}")])


def test_the_empty_page_names_its_store_and_fills_by_itself(window, config):
    page, _, empty, address = window
    expect(drawn(page, address).get_by_test_id("stCode").first).to_contain_text(f"--store '{empty.folder}'")
    backlog.fill(empty, config)
    expect(page.get_by_text("15 issues in the store")).to_be_visible()


def test_search_takes_a_pasted_error_line(visit):
    page = visit("issues?label=module%3A+sparse&verdict=reproduces")
    search = page.get_by_placeholder("Search titles")
    search.fill('"torch._C.RuntimeError: stride mismatch in narrow_copy."')
    search.press("Enter")
    expect(page).to_have_url(re.compile("search="))
    expect(drawn(page, page.url).get_by_role("link", name=f"case {backlog.BROKEN}")).to_be_visible()


def figures(row):
    return [int(cell) if cell.isdigit() else None for cell in row.locator("td").all_inner_texts()]


def test_it_fixed_is_as_many_as_are_fixed_in_that_release(visit):
    table = visit("releases").locator(".wide").first
    column = table.locator("th").all_inner_texts().index("It fixed")
    it_fixed, for_a_while = figures(table.locator("tr").filter(has_text="2.8.0"))[column : column + 2]
    expect(visit("issues?fixed_in=2.8.0").get_by_text(f"{it_fixed} issues", exact=True)).to_be_visible()
    assert for_a_while == 1


def test_a_comparison_keeps_to_the_chosen_group_and_releases_says_when_it_cannot(visit, shared):
    breaks = [Checked(*backlog.key(number), "", "", False, Outcome.PASS, Outcome.BUG) for number in (1, 2)]
    shared.checks.save(Check("2.13.0", "2.8.0", breaks=tuple(breaks)), datetime.now(UTC))
    expect(visit("releases?group=module%3A+sparse").get_by_text("breaks 1 of 1 proven script")).to_be_visible()
    expect(visit("releases?group=module%3A+none").get_by_text("so this page is about all issues")).to_be_visible()


def test_groups_can_be_searched_and_their_columns_add_up(visit):
    page = visit("groups")
    rows = page.locator(".groups tr:has(td)")
    for row in rows.all():
        *parts, everything = figures(row)[2:7]
        assert sum(parts) == everything
    page.get_by_placeholder("Search the groups").fill("SPARSE")
    page.keyboard.press("Enter")
    expect(rows).to_have_text([re.compile("module: sparse")])


def test_a_reports_html_is_legible_loads_nothing_and_scrolls_inside_its_post(visit, window):
    asked = []
    window[0].on("request", lambda request: asked.append(request.url))
    report = visit(f"issue?number={WIDE}").locator(".post")
    expect(report.locator("th")).to_have_count(20)
    expect(report.locator("li")).to_have_text(["☑ done", "☐ to do"])
    assert report.locator("pre").inner_text().rstrip() == "  __a__\n\n  b"
    assert in_view(report) and report.locator("table").evaluate("table => table.scrollWidth > table.clientWidth")
    assert all(address.startswith((window[1], "data:", "blob:")) for address in asked)


@pytest.mark.parametrize("path", ["posting", "posting?show=audit+log", "releases", "groups", "review?open=1"])
def test_nothing_sticks_out_of_a_phones_window(visit, fixed, path):
    fixed()
    page = visit(path)
    page.set_viewport_size({"width": 390, "height": 800})
    widest = """() => Math.max(...[...document.querySelectorAll('.ts, [class*="st-key-row_"] button:not([role])')]
                                   .map(each => each.getBoundingClientRect().right))"""
    wait_for(lambda: page.evaluate(widest) <= 390, 20)
    assert all(text.bounding_box()["width"] > 250 for text in page.locator(".row").all())


@pytest.mark.parametrize("path", ["", "releases", "groups", "ci", "issues", "issue?number=8"])
def test_one_state_has_one_word(visit, path):
    page = visit(path)
    titles = page.locator(".ts [title]").evaluate_all("all => all.map(each => each.title)")
    assert not re.search(r"(?im)broken|^\W*bug$|: bug$", "\n".join([page.locator("body").inner_text(), *titles]))


def test_the_overview_says_what_the_product_does_and_what_its_words_mean(visit):
    page = visit("")
    for sentence in ("torchscrub runs the scripts", "An issue is decided when", "Inferred means"):
        expect(page.get_by_text(sentence)).to_be_in_viewport()
