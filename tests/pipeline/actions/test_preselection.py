"""A closure is preselected only when every condition holds."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from pipeline.actions.preselection import CONDITIONS, Draft, first_unmet
from store.issues import Author, Comment
from store.proposals import Actions, ProposalKind
from store.repros import Repro, Source
from store.symptoms import Symptom, SymptomKind
from tests.pipeline.actions.specimens import NOW, SCRIPT, coded, finding, issue

# The specimen's bug shows on 2.6.0, and 2.7.0 came out on 23 April 2025.
BEFORE, AFTER = datetime(2025, 4, 22, tzinfo=UTC), datetime(2025, 4, 23, tzinfo=UTC)


def said(body, at=AFTER, author=Author("someone")):  # noqa: B008
    return {"comments": (Comment(body, author, at),)}


@pytest.mark.parametrize(
    ("found", "on", "code"),
    [
        ({}, {}, None),
        ({"symptom": Symptom(SymptomKind.CRASH, "a crash")}, {}, "report_has_it"),
        (coded("fixed", "unrun_script"), {}, "all_scripts_pass"),
        (coded("fixed", "error_remains"), {}, "all_scripts_pass"),
        ({"strong": False}, {}, "no_veto"),
        ({"repro": Repro.of(SCRIPT, "", Source.SUBMITTED)}, {}, "threads_script"),
        ({"repro": Repro.of(SCRIPT, "", Source.MAINTAINER)}, {}, "threads_script"),
        ({}, said("Any news?", BEFORE), None),
        ({}, said("Any news?"), "silent_since"),
        ({}, said("Ya no funciona"), "silent_since"),
        ({}, said("Any news?", None), "silent_since"),
        ({}, said("This is fixed in 2.8."), None),
        ({}, said("This is fixed for float32, but look at half."), "silent_since"),
        ({}, said("This is fixed. The sibling operators need the same change and keep it open."), "silent_since"),
        ({}, said("It has gone quiet here.", author=Author("stale[bot]")), None),
        ({}, {"comment_count": 1}, "silent_since"),
    ],
)
def test_a_closure_needs_each_condition(config, found, on, code):
    draft = Draft(ProposalKind.FIXED, Actions("text"), finding("fixed", **found), issue(**on), NOW.date(), None, config)
    unmet = first_unmet(draft)
    assert (unmet and unmet.code) == code


def test_a_closure_needs_the_newest_release_of_the_sweeps_day(config):
    draft = Draft(ProposalKind.FIXED, Actions("text"), finding("fixed"), issue(), date(2026, 9, 1), None, config)
    assert first_unmet(draft) is None
    assert first_unmet(replace(draft, day=date(2026, 9, 2))).code == "newest_release"


def test_the_docs_list_every_condition():
    section = (Path(__file__).parents[3] / "docs/github.md").read_text().split("### Preselection")[1].split("\n#")[0]
    assert re.findall(r"(?m)^\| `(\w+)` \|", section) == [condition.code for condition in CONDITIONS]
