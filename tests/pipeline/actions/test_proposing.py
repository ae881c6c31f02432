from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from pipeline.actions.comments import Templates
from pipeline.actions.proposing import Situation, propose
from pipeline.text.marker import marker
from store.findings import Flag, Kind, Verdict
from store.issues import Comment
from store.proposals import State
from store.repros import Repro
from store.symptoms import Symptom, SymptomKind
from tests.pipeline.actions.specimens import BUG, NOW, PASS, SCRIPT, coded, finding, issue

ASKED = {"labels": ("Needs Reproduction",)}
TRIAGED = {"labels": ("triaged",)}
OWNED = {"labels": ("module: nn",)}
GUESS = {"kind": Kind.FEATURE, **coded("request_without_script", "kind_is_a_guess")}
UPDATED = {
    "kind": Kind.FEATURE,
    "releases": (("2.13.0", PASS),),
    "repro": Repro.of("old()", "block 1 of the report").repaired(SCRIPT, "update_apis", ""),
}


@pytest.fixture
def proposal(config):
    templates = Templates(config.actions)
    return lambda found, on, history=(), now=NOW: propose(found, on, Situation(now, history), templates, config)


@pytest.mark.parametrize(
    ("verdict", "found", "on", "actions", "preselected"),
    [
        ("fixed", {"kind": Kind.FEATURE}, {"closed": True}, "", False),
        ("fixed", {}, {"locked": True}, "", False),
        ("reproduces", {}, {"title": "DISABLED test_add (__main__.TestOps)"}, "", False),
        ("no_baseline", {"codes": [{"code": "needs_newer_release", "values": {}}], "needs": ["2.15"]}, {}, "", False),
        ("reproduces", {}, {}, "comment", True),
        ("flaky", {}, {}, "comment", True),
        ("flaky", {"symptom": Symptom(SymptomKind.WRONG_RESULT, "")}, {}, "comment", False),
        ("reproduces", {}, ASKED, "comment; remove label: needs reproduction", True),
        ("fixed", {}, {}, "comment; close: completed", True),
        ("fixed", {"strong": False}, {}, "comment; close: completed", False),
        ("fixed", {"dissent": True}, {}, "comment; close: completed", False),
        ("fixed", {"repo": ""}, {"repo": ""}, "comment; close: completed", False),
        ("no_baseline", {}, ASKED, "comment", False),
        ("not_actionable", {"kind": Kind.FEATURE}, {}, "add label: feature", True),
        ("not_actionable", {"kind": Kind.REFACTOR}, {}, "add label: better-engineering", True),
        ("not_actionable", {"kind": Kind.TRACKER}, TRIAGED, "add label: tracker", True),
        ("not_actionable", {"kind": Kind.FEATURE}, {"labels": ("enhancement",)}, "", False),
        ("not_actionable", GUESS, {}, "add label: feature", False),
        ("reproduces", GUESS, {}, "comment", True),
        ("reproduces", {"repro": Repro.of("old()").repaired(SCRIPT, "move_to_cpu", "")}, {}, "comment", False),
        ("reproduces", coded("reproduces", "only_rounding"), {}, "comment", False),
        ("reproduces", {"repro": Repro.of("torch.empty(2).sqrt()")}, {}, "comment", False),
        ("reproduces", {"kind": Kind.DOCS}, {}, "comment", False),
        ("reproduces", coded("reproduces", "guessed_script"), {}, "comment", False),
        ("reproduces", {"symptom": Symptom(SymptomKind.EXCEPTION, "", reported=False)}, {}, "comment", False),
        ("not_actionable", UPDATED, {}, "comment; add label: feature", False),
        ("reproduces", {"kind": Kind.FEATURE}, {}, "comment; add label: feature", True),
        ("inconclusive", {"kind": Kind.FEATURE}, {}, "add label: feature", True),
        ("needs_reproduction", {}, {}, "add label: needs reproduction", False),
        ("needs_reproduction", coded("no_script", "words_may_do"), {}, "add label: needs reproduction", False),
        ("needs_reproduction", coded("no_script", "has_substance"), {}, "", False),
        ("needs_reproduction", coded("incomplete"), {}, "", False),
        ("needs_reproduction", {}, ASKED, "", False),
        ("not_actionable", {"stale": True}, {}, "comment; close: not_planned", False),
        ("not_actionable", {}, TRIAGED, "refresh label: triaged", False),
        ("not_actionable", coded("resolved"), TRIAGED, "refresh label: triaged", False),
        ("needs_hardware", {}, OWNED, "add label: triaged", False),
        ("needs_hardware", {}, {}, "", False),
        ("needs_hardware", {}, {"labels": ("module: nn", "oncall: pt2")}, "", False),
        ("needs_hardware", {}, {"labels": ("triaged", "oncall: pt2")}, "refresh label: triaged", False),
        ("needs_review", {"flags": (Flag(0, "skipped", ""),)}, TRIAGED, "refresh label: triaged", False),
        ("needs_review", {"flags": (Flag(3, "network", ""),)}, TRIAGED, "", False),
        *(
            (verdict, {}, ASKED, "", False)
            for verdict in ("different_error", "inconclusive", "screenshot_only", "needs_packages", "needs_files")
        ),
        *((verdict, {}, {}, "", False) for verdict in ("recently_confirmed", "not_run", "error")),
    ],
)
def test_each_finding_gets_its_actions(proposal, verdict, found, on, actions, preselected):
    proposed = proposal(finding(verdict, **found), issue(**on))
    assert ("; ".join(proposed.actions.describe()), proposed.preselected) == (actions, preselected)
    assert bool(proposed.why) != preselected
    assert proposed.state == (State.PROPOSED if actions else State.NOTHING)


BEGAN = {"releases": (("2.6.0", PASS), ("2.13.0", BUG)), "introduced_in": "2.13.0"}
ON_CURRENT = "It breaks.\n### Versions\nPyTorch version: 2.13.0"
LATELY = datetime(2026, 8, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("found", "on", "adds_to_thread"),
    [
        ({}, {"body": "It breaks.\n### Versions\nPyTorch version: 2.12.1"}, True),
        ({}, {"body": ON_CURRENT}, False),
        ({}, {"body": "It breaks.\n### Versions\nPyTorch version: 2.14.0.dev20260801"}, False),
        ({}, {"created_at": LATELY}, False),
        ({}, {"comments": (Comment("Still fails on 2.13."),)}, False),
        ({}, {"comments": (Comment("Same here", created_at=LATELY),)}, False),
        ({}, {"comments": (Comment("Still fails on 2.9."),)}, True),
        (BEGAN, {"body": ON_CURRENT}, True),
        (BEGAN, {"body": f"It works on torch 2.9.1.\n{ON_CURRENT}"}, False),
        ({"repro": Repro.of(SCRIPT * 3), "minimized": SCRIPT}, {"body": ON_CURRENT}, True),
    ],
)
def test_a_confirmation_is_preselected_only_if_it_tells_the_thread_something(proposal, found, on, adds_to_thread):
    proposed = proposal(finding("reproduces", **found), issue(**on))
    assert (bool(proposed.actions.comment), proposed.preselected) == (True, adds_to_thread)


def test_a_finding_on_fewer_releases_than_an_earlier_one_is_not_preselected(config):
    older = finding("reproduces", current="2.6.0", releases=(("2.6.0", BUG),))
    proposed = propose(older, issue(), Situation(NOW, newest="2.13.0"), Templates(config.actions), config)
    assert (proposed.preselected, "as far as 2.13.0" in proposed.why) == (False, True)


def test_closing_is_offered_without_a_baseline_and_never_for_a_bug_that_is_there(proposal):
    assert proposal(finding("no_baseline"), issue()).offered_close == "not_planned"
    assert proposal(finding("reproduces"), issue()).offered_close is None


@pytest.mark.parametrize("state", [State.POSTED, State.REJECTED, State.UNDONE])
@pytest.mark.parametrize("verdict", ["reproduces", "fixed", "no_baseline", "needs_reproduction"])
def test_what_was_settled_comes_again_only_with_another_verdict(proposal, state, verdict):
    history = [replace(proposal(finding(verdict), issue()), state=state)]
    assert not proposal(finding(verdict, current="2.14.0"), issue(), history).actions
    assert proposal(finding("flaky"), issue(), history).actions.comment


def test_a_bug_that_comes_back_is_confirmed_again(proposal):
    history = [replace(proposal(finding(each), issue()), state=State.POSTED) for each in ("reproduces", "fixed")]
    assert proposal(finding("reproduces"), issue(), history).actions.comment


def test_an_issue_that_goes_stale_after_its_label_gets_the_rest(proposal):
    history = [replace(proposal(finding("needs_reproduction"), issue()), state=State.POSTED)]
    stale = proposal(finding("needs_reproduction", stale=True), issue(), history)
    assert stale.actions.describe() == ["comment", "close: not_planned"]


def test_a_comment_posted_from_another_store_is_not_proposed_again(proposal):
    commented = issue(comments=(Comment(f"Still there.\n{marker(Verdict.REPRODUCES, 'abc')}"),))
    assert not proposal(finding("reproduces"), commented).actions
    assert proposal(finding("fixed"), commented).actions.comment


@pytest.mark.parametrize(
    ("state", "days", "again"), [("posted", 182, False), ("posted", 183, True), ("rejected", 999, False)]
)
def test_triaged_is_refreshed_at_most_once_in_six_months(proposal, state, days, again):
    found, on = finding("needs_hardware"), issue(**TRIAGED)
    history = [replace(proposal(found, on), state=State(state), posted_at=NOW if state == "posted" else None)]
    assert bool(proposal(found, on, history, NOW + timedelta(days=days)).actions) == again
