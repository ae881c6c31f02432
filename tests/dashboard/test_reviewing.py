"""Checking and overruling verdicts in Chromium, on a real sweep of a part of the demo.

The tests share a store, a server and a browser. Each that changes something has issues of its own.
"""

import re
import zipfile
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from pipeline import demo
from store.issues import IssueKey
from store.store import Store
from tests.conftest import command
from tests.dashboard.browser import chromium, drawn, in_view, serving

pytestmark = pytest.mark.slow
expect.set_options(timeout=120_000)

PRINTS, COMPILED, CRASH, NO_ERROR, LONG = 1, 3, 5, 6, 8
SEGFAULT, OTHER_ERROR, UNJUDGED, HELD, ORIGINAL = 9, 12, 13, 14, 26
SWEPT = (PRINTS, COMPILED, CRASH, NO_ERROR, LONG, SEGFAULT, OTHER_ERROR, UNJUDGED, HELD, ORIGINAL)
DUPLICATE = 100
SECOND_HELD = "\nOr:\n```python\nimport os\nimport torch\nos.system('lscpu')\ntorch.ones(2).view(3)\n```\n"


@pytest.fixture(scope="module")
def real(tmp_path_factory, ladder):
    store = Store(tmp_path_factory.mktemp("reviewed"))
    issues = {issue.number: issue for issue in demo.backlog() if issue.number in SWEPT}
    issues[HELD] = replace(issues[HELD], body=SECOND_HELD + issues[HELD].body)
    issues[DUPLICATE] = replace(issues[ORIGINAL], number=DUPLICATE, body=issues[ORIGINAL].body.replace("900", "7"))
    store.issues.save(list(issues.values()))
    options = ("--releases", "2.4.1,2.6.0,2.13.0", "--as-of", "2026-06-01", "--no-minimize")
    swept = command(store.folder, "sweep", "--store", store.folder, *options)
    assert swept.returncode == 0, swept.stderr
    return store


@pytest.fixture(scope="module")
def visit(real):
    with serving(real.folder) as address, chromium(width=1280, height=800) as page:
        yield lambda path: drawn(page, f"{address}/{path}")


def proposal(store, number):
    return store.proposals.get([IssueKey(demo.REPO, number)])[0]


@pytest.mark.parametrize(
    ("number", "line", "marked", "quoted"),
    [
        (PRINTS, "5print(F.rms_norm(x, (4,)))", ["0.", "1."], "Expected: tensor([1., 1., 1., 1.]"),
        (COMPILED, "19result = compiled(torch.ones(3))", ["3.", "agrees with eager mode"], "silently gives"),
        (NO_ERROR, "4torch.linalg.cross(a, b, out=a)", ["with no error", "RuntimeError"], "Other operators refuse"),
        (LONG, "31 calibrated = frames + self.offset", ["RuntimeError", "NotImplementedError"], '"add_stub" not'),
    ],
)
@pytest.mark.parametrize("path", ["issue?number={}", "review?open={}"])
def test_the_first_screen_has_all_of_the_evidence(visit, path, number, line, marked, quoted):
    page = visit(path.format(number))
    deciding, report, checklist = map(page.locator, (".deciding", ".part blockquote", ".checklist"))
    expect(deciding).to_contain_text(line)
    expect(report).to_contain_text(quoted)
    expect(page.locator(".output")).to_have_count(2)
    for output, difference in zip(page.locator(".output").all(), marked, strict=True):
        expect(output.locator("mark").first).to_contain_text(difference)
    expect(checklist).to_be_in_viewport(ratio=1)
    assert all(map(in_view, (deciding, report, *page.locator(".output").all())))
    assert not re.search("assert_same|captured_output", page.get_by_test_id("stMain").inner_text())


def test_a_reason_against_closing_stands_once(visit):
    text = visit(f"issue?number={CRASH}").get_by_test_id("stMain").inner_text()
    assert text.count("for a maintainer to say") == 1 and "The evidence for the fix is weak" not in text


def test_runs_says_what_was_run_and_what_it_showed(visit):
    rows = visit(f"issue?number={COMPILED}&tab=Runs").locator(".wide tr")
    expect(rows.filter(has_text="2.6.0").first).to_contain_text(re.compile(r"the script.*3\., 3\..*eager.*reproduces"))
    expect(rows.filter(has_text="dynamic=True")).to_contain_text("for comparison")
    assert not re.search(r"variant \d|exit code 0", " ".join(rows.all_inner_texts()))
    expect(rows.page.get_by_text("A cold run has a new Python process")).to_be_visible()


def test_keys_step_skip_approve_and_reject_in_the_list_and_the_tab_stays(visit, real):
    page = visit("review?proposal=fixed")
    opened = page.locator('[class*="st-key-row_open_"]')

    def wait_for_button(within, name):
        """A key works once its button is drawn."""
        expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
        expect(within.get_by_role("button", name=name).first).to_be_enabled()
        page.evaluate("new Promise(requestIdleCallback)")

    def press(key, number):
        page.keyboard.press(key)
        expect(opened).to_have_text([re.compile(f"#{number} ")])
        wait_for_button(opened, "Skip")
        expect(opened.get_by_role("tablist")).to_be_in_viewport()

    wait_for_button(page, "Read one by one")
    press("j", NO_ERROR)
    opened.get_by_role("tab", name="Runs").click()
    expect(opened.get_by_text("What was run")).to_be_visible()
    press("j", CRASH)
    press("s", COMPILED)
    press("k", NO_ERROR)
    expect(opened.get_by_role("tab", name="Runs")).to_have_attribute("aria-selected", "true")
    press("a", COMPILED)
    assert in_view(page.get_by_text(f"Approved #{NO_ERROR}."))
    page.keyboard.press("x")
    expect(page.get_by_role("dialog")).to_contain_text(f"On #{COMPILED}")
    wait_for_button(page.get_by_role("dialog"), "Reject")
    page.keyboard.press("a")  # which must not reach the row behind the dialog
    press("Enter", PRINTS)
    states = [proposal(real, number).state for number in (NO_ERROR, CRASH, COMPILED, PRINTS)]
    assert states == ["approved", "proposed", "rejected", "proposed"] and "/review?" in page.url
    expect(page.get_by_text("skipped", exact=True)).to_be_visible()


def test_one_click_says_which_output_is_right_and_history_tells_who_did(visit, real):
    page = visit(f"issue?number={UNJUDGED}")
    page.locator(".st-key-side_1").get_by_role("button", name="Mark as right").click()
    expect(page.get_by_text(f"The sweep of #{UNJUDGED} has ended. Fixed.")).to_be_in_viewport()
    expect(page.locator(".checklist")).to_contain_text("ruled that the output on 2.13.0 is the right one")
    expect(page.get_by_text("Somebody else")).to_have_count(0)
    assert proposal(real, UNJUDGED).actions.close
    page.get_by_role("tab", name="History").click()
    ruling = page.locator(".wide tr").filter(has_text="Ruled that")
    expect(ruling).to_contain_text(re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC\s*\w+"))


def test_the_diagnosis_has_its_card_its_groups_and_its_download(visit):
    page = visit("groups?by=layer")
    page.locator(".wide tr").filter(has_text="eager").get_by_role("link").click()
    page.get_by_role("link", name="Segfault in lu_unpack").click()
    expect(page.locator(".st-key-diagnosis")).to_contain_text("The bug is in eager mode")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download what a fixer starts from").click()
    assert f"issue_{SEGFAULT}/test_issue_{SEGFAULT}.py" in zipfile.ZipFile(download.value.path()).namelist()


def test_a_row_can_be_ruled_no_duplicate(visit, real):
    expect(visit("groups?by=duplicates").locator(".post")).to_contain_text(re.compile(f"#{ORIGINAL}.*#{DUPLICATE}"))
    page = visit(f"review?open={DUPLICATE}")
    expect(page.locator(".checklist .for")).to_contain_text("It has the same bug as")
    page.get_by_role("button", name="Mark as no duplicate").click()
    expect(page.get_by_text(f"The sweep of #{DUPLICATE} has ended")).to_be_in_viewport()
    assert (proposal(real, DUPLICATE).kind, proposal(real, DUPLICATE).actions.close) == ("reproduces", None)


def test_save_and_run_answers_beside_the_button_and_runs_once(visit, real):
    page = visit(f"issue?number={OTHER_ERROR}&tab=Script")
    editor, beside = page.get_by_role("textbox", name="Script"), page.locator('[class*="st-key-run_"]')
    button = beside.get_by_role("button", name="Save and run")
    editor.fill("import torch\ndef f(:\n")
    button.click()
    expect(beside.get_by_text("Line 2 is not valid Python")).to_be_in_viewport()
    expect(page.get_by_text("safety review")).to_have_count(0)

    editor.fill("import torch\ntorch.fft.irfft(torch.ones(2, dtype=torch.cfloat))\n")
    editor.blur()
    expect(beside.get_by_text("not valid Python")).to_have_count(0)
    logs = set(real.folder.glob("logs/*.log"))
    button.dblclick()
    expect(button).to_be_disabled()
    expect(beside.get_by_text("It shows the bug on none of the releases")).to_be_in_viewport()
    assert len(set(real.folder.glob("logs/*.log")) - logs) == 1


def test_a_skip_offers_the_next_script_and_the_skipped_one_can_be_found(visit):
    page = visit("waiting")
    expect(page.locator(".listing")).to_contain_text("lscpu")
    page.get_by_role("button", name=re.compile("Skip$")).click()
    expect(page.locator(".listing")).to_contain_text("urlretrieve")
    page.get_by_role("radio", name="Skipped").click()
    expect(page.locator(".listing")).to_contain_text("lscpu")
    expect(page.get_by_role("button", name="Ask again")).to_be_visible()
