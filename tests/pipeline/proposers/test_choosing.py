"""What is run, which finding speaks, and which issues are listed. Nothing here is run."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from pipeline.errors import UserError
from pipeline.notes import Code, worded
from pipeline.proposers.brief import read_brief
from pipeline.proposers.checks import is_on_topic
from pipeline.proposers.proving import Proof
from pipeline.proposers.screen import screen
from pipeline.proposers.settling import settle
from pipeline.proposers.submitting import repro_of, submission_of
from pipeline.proposers.wanted import needing_help
from pipeline.triage.triage import Case, Context
from store.findings import Finding, Kind, Reported, Trust, Verdict
from store.issues import Issue
from store.submissions import Submission

SUBMISSION = Submission("f()", "ann", model="some-model")
NOW = datetime(2026, 8, 1, tzinfo=UTC)


def finding(verdict, number=1, reason=Code.NO_SCRIPT, **trust):
    return Finding("a/b", number, Kind.BUG, verdict, worded(reason()), trust=Trust(**trust))


UNDECIDED, HELD = finding(Verdict.NEEDS_REPRODUCTION), finding(Verdict.NEEDS_REVIEW)
STRONG, WEAK = finding(Verdict.FIXED, strong=True), finding(Verdict.FIXED)
BROKEN, DOUBTED = finding(Verdict.REPRODUCES), finding(Verdict.REPRODUCES, doubted=True)


@pytest.mark.parametrize(
    ("own", "submitted", "speaks"),
    [
        (UNDECIDED, [None], UNDECIDED),
        (UNDECIDED, [HELD], HELD),
        (UNDECIDED, [WEAK, HELD, None], WEAK),
        (UNDECIDED, [STRONG, WEAK], STRONG),
        (UNDECIDED, [BROKEN, STRONG], BROKEN),
        (UNDECIDED, [WEAK, DOUBTED], DOUBTED),
        (UNDECIDED, [DOUBTED, STRONG], STRONG),
        (UNDECIDED, [STRONG, DOUBTED], WEAK),
        (BROKEN, [STRONG], BROKEN),
        (WEAK, [STRONG], WEAK),
        (STRONG, [BROKEN], WEAK),
    ],
)
def test_the_threads_own_verdict_stands_and_a_live_bug_weakens_any_fix(own, submitted, speaks):
    settled = settle(own, [Proof(SUBMISSION, UNDECIDED.reason, finding=found) for found in submitted])
    assert (settled.verdict, settled.trust, len(settled.attempts)) == (speaks.verdict, speaks.trust, len(submitted))


def test_only_its_own_author_supersedes_a_doubted_bug():
    theirs = Proof(replace(SUBMISSION, author="bo"), DOUBTED.reason, finding=DOUBTED)
    settled = settle(UNDECIDED, [theirs, Proof(SUBMISSION, STRONG.reason, finding=STRONG)])
    assert (settled.trust.strong, [note.code for note in settled.notes]) == (False, ["other_submission"])


@pytest.mark.parametrize(
    "script",
    [
        "import torch\ntorch._dynamo.config.capture_scalar_outputs = True",
        "import torch\ntorch.backends.mkldnn.enabled = False",
        "import io, torch\ntorch.save(torch.ones(2), io.BytesIO())",
        "import torch\nprint(torch.ones(2)._version)",
        "def f(x):\n    return hasattr(x, 'shape')",
        "def f(x):\n    try:\n        return x[0]\n    except IndexError:\n        return x",
        "class A:\n    def __getattr__(self, name):\n        return self.__dict__[name]",
        "from __future__ import annotations\nfrom typing import *",
    ],
)
def test_the_screen_lets_ordinary_code_through(script):
    assert not screen(script)


@pytest.mark.parametrize(
    ("script", "on_topic"),
    [
        ("import torch\nx = torch.ones(2)\ny = x.unfold(0, 1, 1)\nprint(y)", True),
        ("import torch\nx = torch.ones(2)\nx.unfold\ny = x + x", True),
        ("import torch\nx = torch.ones(2)\nx.unfold\ny = x * x", False),
        ("import torch\nunfold = 2\n\ny = torch.ones(unfold)", False),
    ],
)
def test_a_failure_is_on_topic_in_the_reporters_own_line_or_behind_a_named_operator(config, script, on_topic):
    issue = Issue("a/b", 1, "unfold fails", "```python\nimport torch\nx = torch.ones(2)\ny = x + x\n```")
    assert is_on_topic(script, [4], read_brief(issue, Context(NOW), config)) == on_topic


def test_a_submission_gets_the_packages_that_torch_imports_for_it_and_no_others():
    context = Context(NOW, submissions=(Submission("import timm, torch\ntorch.onnx.export(model, (), file)", "ann"),))
    assert Case(UNDECIDED, submitted=(Issue("a/b", 1), context)).modules & {"onnx", "timm"} == {"onnx"}


def test_remarks_are_removed_and_no_line_moves():
    script = (
        '"""It fails.\n\nBadly."""\ndef f(x):\n    # type: (int) -> int\n    """Nothing."""\nf("#")  # expected 3\n'
    )
    stripped = repro_of(Submission(script, "ann")).script
    assert stripped == '\n\n\ndef f(x):\n    # type: (int) -> int\n    pass\nf("#")\n'


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (("# nothing", "ann"), "has no code"),
        (("f(", "ann"), "is not Python"),
        (("f()", ""), "The author needs a name"),
        (("f()", "ann", None, "[x](http://y)"), "The model needs a name"),
        (("f()", "ann", "e" * 5000), "the limit is 4,000"),
    ],
)
def test_what_is_not_worth_storing_is_refused(given, cause):
    with pytest.raises(UserError, match=cause):
        submission_of(*given)


def test_a_submission_is_stored_once_and_its_finding_names_the_model(store):
    key = STRONG.key
    for submission in (SUBMISSION, SUBMISSION, other := replace(SUBMISSION, error="KeyError")):
        store.submissions.add(key, submission, NOW)
    assert store.submissions.all() == {key: (SUBMISSION, other)}
    store.submissions.withdraw(key, SUBMISSION.id, "bo")
    store.submissions.add(key, SUBMISSION, NOW)
    assert store.submissions.of(key) == (other,)
    settled = settle(UNDECIDED, [Proof(other, STRONG.reason, finding=replace(STRONG, repro=repro_of(other)))])
    store.findings.save([settled])
    assert store.findings.get([key]) == [settled]
    assert settled.repro.origin.label.endswith("written by the model some-model")


def test_issues_with_a_quoted_error_are_listed_first_and_hopeless_ones_not_at_all(store):
    quoting = replace(finding(Verdict.NEEDS_REPRODUCTION, 2), reported=Reported(error="KeyError: 3"))
    tried = settle(replace(quoting, number=3), [Proof(SUBMISSION, UNDECIDED.reason)])
    hopeless = [finding(Verdict.NEEDS_FILES, 4, Code.NEEDS_CHECKOUT), finding(Verdict.NEEDS_HARDWARE, 5)]
    store.findings.save([UNDECIDED, quoting, tried, *hopeless, replace(STRONG, number=6)])
    assert [key.number for key in needing_help(store)] == [2, 3, 1]
