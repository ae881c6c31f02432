"""The labels, the comment and the closure that follow from a diagnosis."""

from dataclasses import replace

import pytest

from pipeline.actions.comments import Templates
from pipeline.actions.proposing import Situation, propose
from pipeline.diagnosis.labels import labels_to_add
from pipeline.reports import card
from store.diagnoses import Duplicate, Experiment, Numerics, TorchLayer, Variation
from store.proposals import State
from store.symptoms import SymptomKind
from tests.pipeline.actions.specimens import BUG, NOW, PASS, issue
from tests.pipeline.diagnosis.specimens import diagnosed

INDUCTOR = ["oncall: pt2", "module: inductor"]
EAGER = {"layer": TorchLayer.EAGER}
CRASH = {"kind": SymptomKind.CRASH}
WRONG = {"kind": SymptomKind.WRONG_RESULT}
REGRESSION = {"found": {"releases": (("2.6.0", PASS), ("2.13.0", BUG)), "introduced_in": "2.13.0"}}
OLDER = {"duplicates": (Duplicate(4, "@all **first**", True, True, "both crash in `sin`", "killed by SIGSEGV"),)}


def cured_by(variation):
    return {"experiments": (Experiment(variation, False, "run"),)}


@pytest.fixture
def proposal(config):
    templates = Templates(config.actions)
    return lambda found, on, history=(): propose(found, on, Situation(NOW, history), templates, config)


@pytest.mark.parametrize(
    ("diagnosis", "present", "labels"),
    [
        ({}, (), INDUCTOR),
        (EAGER, (), []),
        ({"layer": TorchLayer.AOT_AUTOGRAD}, (), ["oncall: pt2", "module: pt2-dispatcher"]),
        (cured_by(Variation.STATIC_SHAPES), (), [*INDUCTOR, "module: dynamic shapes"]),
        (cured_by(Variation.ON_GPU), (), [*INDUCTOR, "oncall: cpu inductor"]),
        (EAGER | CRASH, (), ["module: crash", "triage review"]),
        (EAGER | CRASH, ("triaged",), []),
        (EAGER | REGRESSION, (), ["module: regression", "triage review"]),
        (EAGER | WRONG, (), ["module: correctness (silent)", "triage review"]),
        (EAGER | {"error": ("RuntimeError", "INTERNAL ASSERT FAILED")}, (), ["triage review"]),
        (WRONG | {"numerics": Numerics(True)}, (), INDUCTOR),
        ({}, ("Oncall: PT2",), ["module: inductor"]),
        (CRASH, ("module: dynamo",), []),
        (CRASH, ("oncall: jit",), []),
    ],
)
def test_labels_follow_from_the_runs_unless_somebody_has_routed_the_issue(config, diagnosis, present, labels):
    assert labels_to_add(diagnosed(**diagnosis), issue(labels=present), config.actions.labels) == labels


@pytest.mark.parametrize(("present", "is_preselected"), [((), False), (("module: inductor",), True)])
def test_only_a_trusted_label_is_preselected(proposal, present, is_preselected):
    proposed = proposal(diagnosed(), issue(labels=present))
    assert ("oncall: pt2" in proposed.actions.add_labels, proposed.preselected) == (True, is_preselected)


def test_a_duplicate_shows_both_and_is_never_preselected(proposal):
    proposed = proposal(diagnosed(**OLDER), issue())
    assert (proposed.actions.describe(), proposed.preselected) == (["comment", "close: duplicate"], False)
    assert all(part in proposed.actions.comment for part in ("#4", "both crash in `sin`", "SIGSEGV", "it fails"))
    assert "@all" not in proposed.actions.comment


def test_an_urgent_issue_and_a_refused_duplicate_are_not_closed(proposal):
    found = diagnosed(**OLDER)
    rejected = replace(proposal(found, issue()), state=State.REJECTED)
    assert not proposal(found, issue(labels=("high priority",))).actions.close
    assert not proposal(found, issue(), [rejected]).actions.close


def test_expected_numerics_are_advice_with_figures(proposal):
    proposed = proposal(
        diagnosed(**WRONG, numerics=Numerics(True, "rounding", 0.004, 0.002, 0.012)), issue(labels=("triaged",))
    )
    assert (proposed.preselected, proposed.actions.close) == (False, None)
    assert all(part in proposed.actions.comment for part in ("probably expected", "0.004", "0.002", "0.012"))


def test_the_comment_gives_the_layer_only_where_it_is_news(proposal):
    found = diagnosed(**cured_by(Variation.AOT_EAGER))
    assert "The bug is in Inductor." in proposal(found, issue()).actions.comment
    assert "Inductor" not in proposal(found, issue(body="It is fine with aot_eager.")).actions.comment


def test_the_card_keeps_a_strangers_text_as_text():
    text = card.as_markdown("<img src=x> @all", card.summary(diagnosed(**OLDER, **REGRESSION), ["comment"]))
    assert text.startswith("### \\<img src=x\\> @\u2060all\n")
    assert "- **Since:** A regression: it passes on 2.6.0, and shows on 2.13.0.\n" in text
