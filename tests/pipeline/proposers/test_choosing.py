"""What is run, which finding speaks, and which issues are listed. Nothing here is run."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from pipeline.errors import UserError
from pipeline.notes import Code, worded
from pipeline.proposers.proving import Proof
from pipeline.proposers.screen import screen
from pipeline.proposers.settling import settle
from pipeline.proposers.submitting import repro_of, submission_of
from pipeline.proposers.wanted import needing_help
from store.findings import Finding, Kind, Reported, Trust, Verdict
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
        (UNDECIDED, [DOUBTED, WEAK], DOUBTED),
        (UNDECIDED, [STRONG, DOUBTED], WEAK),
        (BROKEN, [STRONG], BROKEN),
        (WEAK, [STRONG], WEAK),
        (STRONG, [BROKEN], WEAK),
    ],
)
def test_the_threads_own_verdict_stands_and_a_live_bug_weakens_any_fix(own, submitted, speaks):
    settled = settle(own, [Proof(SUBMISSION, UNDECIDED.reason, finding=found) for found in submitted])
    assert (settled.verdict, settled.trust, len(settled.attempts)) == (speaks.verdict, speaks.trust, len(submitted))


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
