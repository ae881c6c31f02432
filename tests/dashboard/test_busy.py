"""The pages in Chromium while a real sweep and a real post run, and every core has other work."""

import os
import random
import signal
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from pipeline.actions import deciding
from pipeline.actions.background import is_posting, start_posting
from pipeline.actions.drafting import draft
from pipeline.config import load_config
from pipeline.sources.github.sync import fetch_issues
from tests.dashboard import backlog
from tests.dashboard.browser import chromium, serving
from tests.fake_github.server import FakeGitHub
from tests.pipeline.sweep.sweeper import FIXED, Sweeper, record, wait_for

pytestmark = pytest.mark.slow
expect.set_options(timeout=120_000)

# Enough for both to outlast the test, on however slow a machine.
POSTED, SWEPT = range(101, 161), range(1001, 1301)
ROUNDS = 2


@pytest.fixture
def posting(swept, config, monkeypatch):
    keys = [backlog.key(number) for number in POSTED]
    with FakeGitHub(backlog.REPO) as github:
        for name, value in github.variables.items():
            monkeypatch.setenv(name, value)
        github.mirror([backlog.issue(number) for number in (*range(1, 16), *POSTED)])
        fetch_issues(swept, config, backlog.REPO, [], print)
        swept.findings.save([backlog.fixed(number, signature=None) for number in POSTED], 1)
        draft(swept, config, keys, backlog.NOW)
        tickets = [proposal.ticket for proposal in swept.proposals.get(keys)]
        assert deciding.approve(swept, config, tickets, "first", datetime.now(UTC)).done
        poster = start_posting(swept, load_config(actions={"posting": {"write_seconds": 10}}))
        yield
        os.kill(poster, signal.SIGKILL)
        wait_for(lambda: not is_posting(swept))


@pytest.fixture
def sweeper(swept, ladder, tmp_path):
    sweeper = Sweeper(tmp_path)
    sweeper.store_folder = swept.folder
    issues = [record(number, FIXED, before="time.sleep(2)") for number in SWEPT]
    sweeper.start(issues=issues, settings="sweep.cpus = 1")
    yield sweeper
    sweeper.close()


@pytest.fixture
def busy_cores():
    with ExitStack() as stack:
        for _ in range(min(4, len(os.sched_getaffinity(0)))):
            burner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(burner.kill)
        yield


def test_no_page_goes_blank_and_no_click_is_lost(swept, sweeper, posting, request, tmp_path):
    (tmp_path / "quick.toml").write_text("dashboard.refresh_seconds = 0.3")
    narrow = swept.sweeps.start("one release, to keep its re-run short", ["2.13.0"], backlog.NOW)
    swept.findings.save(swept.findings.get([backlog.key(backlog.CONFIRMED)]), narrow)
    swept.sweeps.update(narrow, 1, 1, backlog.NOW)
    chance, errors = random.Random(0), []
    with serving(swept.folder, "--config", tmp_path / "quick.toml") as address, chromium() as page:
        main = page.get_by_test_id("stMain")

        def click(target, shown):
            page.wait_for_timeout(chance.uniform(0, 1500))  # so that clicks meet every phase of a timed drawing
            target.first.click()
            wait_for(lambda: errors or shown.first.is_visible() or page.wait_for_timeout(50))
            assert not errors

        def visit(link, shown):
            click(page.get_by_test_id("stTopNavLink").filter(has_text=link), main.get_by_text(shown))

        page.on("pageerror", lambda error: errors.append(error.message))
        page.goto(f"{address}/sweeps")
        expect(main.get_by_text(f" of {len(SWEPT)} issues, after")).to_be_visible()
        request.getfixturevalue("busy_cores")
        for _ in range(ROUNDS):
            visit("Posting", "to go")
            click(main.get_by_role("radio", name="Undone"), main.get_by_text("Nothing is undone"))
            visit("Sweeps", f" of {len(SWEPT)} issues, after")
            click(main.get_by_role("link", name=f"#{backlog.FAULT}"), main.get_by_role("tab", name="Runs"))
            visit("Waiting", "The safety review held these back")

        # A second sweep, which Waiting and the issue's page follow.
        click(main.get_by_role("radio", name="Recently confirmed"), main.get_by_text("A recent comment says"))
        click(main.get_by_role("button", name="Verify again"), main.get_by_text(f"Sweeping #{backlog.CONFIRMED}"))
        click(main.get_by_role("radio", name="Unknown authors"), main.get_by_text("No line of these is flagged"))
        click(main.get_by_role("link", name=f"#{backlog.STRANGERS[0]}"), main.get_by_role("tab", name="Runs"))
        click(main.get_by_role("tab", name="Runs"), main.get_by_text("Nothing was run for this finding"))
        expect(main.get_by_text(f"The sweep of #{backlog.CONFIRMED} has ended")).to_be_visible(timeout=600_000)

        visit("Sweeps", f" of {len(SWEPT)} issues, after")
        expect(main.get_by_text("stopped", exact=True)).to_have_count(0)
        expect(page.get_by_test_id("stException")).to_have_count(0)
        assert (sweeper.process.poll(), is_posting(swept), errors) == (None, True, [])
        assert swept.proposals.counts()["posted"]
