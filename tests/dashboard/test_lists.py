"""Filters, downloads, and what the pages say beside an issue's current finding."""

import csv
from dataclasses import replace

import pytest

from pipeline.actions.deciding import approve
from store.findings import Verdict
from store.issues import Issue
from tests.dashboard import backlog
from tests.dashboard.browser import chromium, serving
from tests.dashboard.conftest import listed, text_of


def test_a_list_is_filtered_by_the_fixing_release_and_searched_by_the_observed_error(browse, swept_once):
    app = browse(swept_once, "issues", search="aten::narrow_copy")
    assert listed(app) == [15, 8, 6, 5, 4, 3, 2, 1]
    assert listed(app.selectbox(key="filter_fixed_in").select("2.8.0").run()) == [5, 4, 3, 2, 1]


def test_groups_say_what_is_blocked(browse, swept_once):
    shown = text_of(browse(swept_once, "groups", by="module"))
    assert "module: autograd 2 needs review · 1 needs reproduction · 1 recently confirmed 4" in shown


def test_an_issues_page_shows_an_own_build_and_the_finding_that_counts(browse, swept):
    build = replace(swept.runs.environments()[0], release="2.14.0a0", build="2.14.0a0+git1a2b3c")
    sweep = swept.sweeps.start("fewer", backlog.LADDER[2:], backlog.NOW)
    swept.findings.save([backlog.tried(1, Verdict.NO_BASELINE, "..pp")], sweep)
    swept.builds.save([backlog.tried(1, Verdict.REPRODUCES, "b..b")], build, sweep, [build.release])
    shown = text_of(browse(swept, "issue", number=1))
    assert "2.14.0a0+git1a2b3c, which is not a release and proposes nothing: reproduces" in shown
    assert "which this finding does not overturn: fixed" in shown
    assert "Its latest sweep says: no baseline." in text_of(browse(swept, "issues", verdict="fixed"))


def downloaded(page, address):
    page.goto(address)
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    with download.value.path().open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_a_list_downloads_whole_and_in_its_order_with_no_formula(swept, config, tmp_path):
    swept.issues.save([Issue(backlog.REPO, 99, "=HYPERLINK(1)")])
    [first] = swept.proposals.get([backlog.key(1)])
    approve(swept, config, [first.ticket], "@first", backlog.NOW)
    (tmp_path / "short.toml").write_text("dashboard.page_size = 5")
    with serving(swept.folder, "--config", tmp_path / "short.toml") as address, chromium() as page:
        paths = ("issues", "review?fixed_in=2.8", "posting", "posting?show=audit+log", "groups")
        issues, review, [queued], [logged], groups = (downloaded(page, f"{address}/{path}") for path in paths)
    assert [int(row["number"]) for row in issues] == [99, *range(15, 0, -1)]
    assert (issues[0]["title"], issues[0]["reason_code"]) == ("'=HYPERLINK(1)", "not_swept")
    assert [row["number"] for row in review] == ["5", "4", "3", "2"]
    assert (queued["actions"], logged["event"], logged["by"]) == ("comment; close: completed", "approved", "'@first")
    assert (groups[0]["module"], groups[0]["blocked"], groups[0]["needs_review"]) == ("module: autograd", "4", "2")
