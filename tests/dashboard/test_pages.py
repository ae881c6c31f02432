"""Every page, as it is read."""

import re

import pytest

from dashboard.app import PAGES
from tests.dashboard import backlog
from tests.dashboard.conftest import keys_of, listed, text_of

PATHS = [each.path for each in PAGES]


@pytest.mark.parametrize("path", PATHS)
def test_an_empty_store_is_explained(browse, store, path):
    app = browse(store, path)
    assert not app.error
    assert re.search("no issues|No proposal|Nothing|No swept|no issue at", text_of(app))


@pytest.mark.parametrize("path", PATHS)
def test_an_issues_text_never_becomes_markup(browse, swept_once, path):
    app = browse(swept_once, path, number=backlog.MARKUP, open=backlog.MARKUP)
    assert app.title or path == "issue"
    assert not re.search(r"<img|<b>c|<i>x|href=\"javascript", "".join(each.proto.body for each in app.get("html")))


@pytest.mark.parametrize("path", PATHS)
def test_a_reader_gets_no_control_that_writes(browse, swept_once, path):
    app = browse(swept_once, path, number=1, open=1, settings={"dashboard": {"read_only": True}})
    assert all(key.startswith(("next", "previous", "show_", "fold_")) for key in keys_of(app.button))
    assert not app.checkbox and not app.text_area


def test_the_overview_gives_each_figure_with_its_denominator(browse, swept_once):
    assert re.search(r"Decided 7 47% of 15 issues Fixed 5 71% of 7 decided", text_of(browse(swept_once, "overview")))


def test_a_figure_leads_to_the_issues_behind_it(browse, swept_once):
    assert listed(browse(swept_once, "issues", release="2.8.0", change="fixed")) == [5, 4, 3, 2, 1]
    assert listed(browse(swept_once, "issues", release="2.8.0", change="fixed_for_a_while")) == [backlog.BROKEN]
    assert listed(browse(swept_once, "issues", regressed="True")) == [backlog.BROKEN]


def test_search_filter_and_order_work_together(browse, swept_once):
    app = browse(swept_once, "issues", verdict="fixed", order="oldest")
    app.text_input(key="filter_search").input("autograd").run()
    assert listed(app) == [1, 3, 5]


def test_nonsense_in_the_address_is_left_out(browse, swept_once):
    assert len(listed(browse(swept_once, "issues", verdict="' OR 1", page="9" * 40))) == 15


def test_the_issue_page_shows_the_evidence_and_keeps_the_filter(browse, swept_once):
    app = browse(swept_once, "issue", number=3, verdict="fixed", label="module: autograd", tab="Script")
    assert all(part in text_of(app) for part in ("fixed in 2.8.0", "+import torch", "2 of 3"))
    app.button(key="next").click().run()
    assert "case 1" in text_of(app) and "Minimized" in text_of(app) and "3 of 3" in text_of(app)


@pytest.mark.parametrize(
    ("number", "tab", "shown"),
    [
        (1, "Runs", "torchscrub run issue_1_"),
        (1, "Test", "instantiate_device_type_tests(TestIssue1"),
        (backlog.BROKEN, "Test", "-k test_out_abs_cpu_int8 -x"),
        (backlog.MARKUP, "Report", "image, not loaded"),
        (1, "History", "The reason for fixed."),
    ],
)
def test_each_tab_of_an_issue(browse, swept_once, number, tab, shown):
    assert shown in text_of(browse(swept_once, "issue", number=number, tab=tab))


@pytest.mark.parametrize(
    ("by", "name"), [("template", "TestCommon.test_out"), ("operator", "abs"), ("device", "cpu"), ("dtype", "int8")]
)
def test_ci_failures_are_grouped_and_a_group_opens_its_issues(browse, swept_once, by, name):
    assert f"{name} 0 1 0 1" in text_of(browse(swept_once, "ci", by=by))
    assert listed(browse(swept_once, "ci", by=by, name=name)) == [backlog.BROKEN]


def test_sweeps_are_listed_with_their_environments_and_errors(browse, swept_once):
    app = browse(swept_once, "sweeps")
    assert ("2.13.0+cpu" in text_of(app), listed(app)) == (True, [backlog.FAULT])


def test_the_warning_of_a_newer_release_comes_before_the_figures(browse, swept_once, tmp_path):
    (tmp_path / "latest").write_text("9.1.0")
    app = browse(swept_once, "overview", settings={"environments": {"home": str(tmp_path)}})
    drawn = [element.type for element in app.main if element.type in ("title", "warning", "html")]
    assert drawn[:2] == ["title", "warning"] and "9.1 is out" in app.warning[0].value
