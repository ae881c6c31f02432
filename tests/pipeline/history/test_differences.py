import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from pipeline.history.differences import BuildOutcome, difference
from pipeline.reports import checks
from store.checks import Check, Checked
from store.findings import Outcome
from store.observations import Raised
from store.runs import Limit, Mode, Run, RunKey


def seen(outcome, error=None, limit=None):
    errors = (Raised(*error.split(": ")),) if error else ()
    run = Run(RunKey("s", "e", Mode.WARM, 0, 0), "2.8.0", "2.8.0", int(bool(error)), limit=limit, errors=errors)
    return BuildOutcome(Outcome(outcome), run)


BUG, PASS = seen("bug", "KeyError: 4"), seen("pass")
OTHER, ANOTHER = seen("other_failure", "ValueError: bad stride"), seen("other_failure", "TypeError: no tensor")
NO_API = seen("cannot_run", "AttributeError: module 'torch' has no attribute 'ones'")


@pytest.mark.parametrize(
    ("before", "after", "is_older", "expected"),
    [
        (BUG, PASS, False, "fixes"),
        (PASS, BUG, True, "breaks"),
        (PASS, OTHER, False, "breaks"),
        (PASS, NO_API, False, "breaks"),
        (PASS, NO_API, True, "unjudged"),
        (PASS, seen("cannot_run", limit=Limit.TIME), False, "unjudged"),
        (BUG, NO_API, False, "unjudged"),
        (NO_API, PASS, False, "unjudged"),
        (BUG, OTHER, False, "changes"),
        (OTHER, PASS, False, "changes"),
        (OTHER, ANOTHER, False, "changes"),
        (OTHER, OTHER, False, "unchanged"),
        (BUG, BUG, False, "unchanged"),
        (PASS, PASS, False, "unchanged"),
    ],
)
def test_what_two_outcomes_mean(before, after, is_older, expected):
    assert difference(before, after, is_older=is_older) == expected


def checked(number, repo="pytorch/pytorch", closed=False, title="A title"):
    return Checked(repo, number, title, "", closed, Outcome.BUG, Outcome.PASS, "KeyError: 4", "passes")


def test_only_open_issues_get_a_closing_line_and_another_repository_is_named():
    check = Check("new", "old", fixes=(checked(1), checked(2, closed=True), checked(3, "pytorch/ao")))
    assert json.loads(checks.as_json(check, "pytorch/pytorch"))["closing_lines"] == ["Fixes #1", "Fixes pytorch/ao#3"]


def test_a_title_stays_text_in_markdown_and_in_xml():
    title = "a | <b> @someone \x1b[2J \ufffe Fixes #9"
    check = Check("new", "", breaks=(checked(1, title=title),), unjudged=(checked(2),), unchanged=(checked(3),))
    markdown = checks.as_markdown(check, "pytorch/pytorch")
    assert not any(part in markdown for part in ("a | ", "<b>", "@someone", "\x1b", "#9"))
    suite = ElementTree.fromstring(checks.as_junit(check, "pytorch/pytorch"))
    assert [case[0].tag for case in suite] == ["failure", "skipped", "system-out"]
    assert (suite.get("tests"), suite.get("failures"), "<b>" in suite[0].get("name")) == ("3", "1", True)


def test_a_check_that_judged_nothing_or_lost_a_script_is_no_all_clear():
    never_ran, lost = checked(1), replace(checked(2), lost=True)
    assert Check("new", "old", unchanged=(checked(3),), unjudged=(never_ran,)).is_conclusive
    blind, lossy = (
        Check("new", "old", unjudged=(never_ran,)),
        Check("new", "old", unchanged=(checked(3),), unjudged=(lost,)),
    )
    assert not blind.is_conclusive and "nothing is known" in checks.summary(blind)
    assert not lossy.is_conclusive and "cannot judge 1 that the base could" in checks.summary(lossy)
    assert ElementTree.fromstring(checks.as_junit(lossy, "pytorch/pytorch")).get("errors") == "1"
