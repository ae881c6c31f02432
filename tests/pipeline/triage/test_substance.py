"""When a reporter may be asked for a reproduction, and when an old issue may be called stale."""

import pytest

from store.findings import Kind, Verdict
from tests.pipeline.triage.test_triage import ago, read, said

VAGUE = "After some epochs my training fails, and I have no idea why."
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    step(x)\nKeyError: 3'
CPP = "```cpp\n#include <torch/torch.h>\nint main() { torch::ones(6).view(4); }\n```"
OLD = {"created_at": ago(900), "updated_at": ago(900)}


def report(**record):
    return read(**{"title": "Training stops", "body": VAGUE, **record})


@pytest.mark.parametrize(
    ("record", "code", "what"),
    [
        ({}, "nothing_to_go_on", None),
        ({"body": f"{VAGUE}\n```\n{TRACEBACK}\n```"}, "nothing_to_go_on", None),
        ({"body": f"{VAGUE}\n{TRACEBACK}"}, "nothing_to_go_on", None),
        ({"body": "## To Reproduce\n1.\n2.\nThe loss does not fall."}, "nothing_to_go_on", None),
        ({"body": "With torch.compile my model fails."}, "nothing_to_go_on", None),
        ({"title": "[jit] Loops over a dict fail", "body": ""}, "words_may_do", None),
        ({"body": "```\nimport torch\ntorch.ones(6).view(4)\n```", "title": "view"}, "has_substance", "has code"),
        ({"body": f"It fails.\n{CPP}"}, "has_substance", "has code"),
        ({"body": "It fails once I call fold(x, 2) twice."}, "has_substance", "has code"),
        ({"comments": said(f"Mine does too:\n{CPP}")}, "has_substance", "has code"),
        ({"body": "It fails.\n1. Make a loader with two workers\n2. Stop it"}, "has_substance", "gives steps"),
        ({"body": "The loop in Fold.cpp is wrong."}, "has_substance", "names the code at fault"),
        ({"body": f"{VAGUE} See https://host.example/gist"}, "has_substance", "points to more elsewhere"),
        ({"title": "Build fails with a new GCC"}, "has_substance", "is about building or installing"),
        ({"labels": ["module: binaries"]}, "has_substance", "is about building or installing"),
        ({"title": "The loader should fail sooner"}, "has_substance", "asks for something, or describes no failure"),
        ({"body": "Thoughts on the scheduler."}, "has_substance", "asks for something, or describes no failure"),
    ],
)
def test_only_a_report_with_nothing_to_go_on_may_be_asked_for_a_script(record, code, what):
    finding = report(**record)
    assert finding.verdict == Verdict.NEEDS_REPRODUCTION
    assert [(note.code, dict(note.values).get("what")) for note in finding.notes] == [(code, what)]


@pytest.mark.parametrize(
    "record",
    [
        {"labels": ["High Priority"]},
        {"labels": ["module: crash"]},
        {"body": "My training ends with a segfault."},
        {"title": "Training crashes"},
        {"body": "Loading fails, which looks like a security hole."},
        {"body": f"It fails.\n{CPP}"},
        {"body": "It fails.\n    auto y = torch::ones(6).view(4);"},
        {"title": "view", "body": "```\nimport torch\ntorch.ones(6).view(4)\n```"},
        {"title": "[FR] Fold in 3D", "labels": ["high priority"]},
        {"title": "[FR] Fold in 3D", "body": CPP},
    ],
)
def test_what_is_grave_or_has_code_is_never_stale(record):
    assert report(**OLD).blocked.stale
    assert report(**OLD, title="[FR] Fold in 3D").blocked.stale
    assert not report(**OLD, **record).blocked.stale


def test_maintainers_labels_for_docs_and_platforms_count():
    assert report(labels=["module: docs"]).kind == Kind.DOCS
    assert report(labels=["module: docs", "module: crash"]).kind == Kind.BUG
    on_arm = report(labels=["module: arm"])
    assert (on_arm.verdict, on_arm.blocked.needs) == (Verdict.NEEDS_HARDWARE, ("ARM",))


@pytest.mark.parametrize(
    ("title", "body", "is_guess"),
    [
        ("Feature request: fold in 3D", "", False),
        ("Add a 3D fold", "### 🚀 The feature, motivation and pitch\nFor volumes.", False),
        ("Tests of fold", "### 🚀 The feature, motivation and pitch\nThere are none.", True),
        ("[RFC] An end to the old printer", "", True),
    ],
)
def test_a_kind_that_rests_on_one_loose_cue_is_a_guess(title, body, is_guess):
    finding = read(title=title, body=body)
    assert (finding.kind, "kind_is_a_guess" in [note.code for note in finding.notes]) == (Kind.FEATURE, is_guess)
