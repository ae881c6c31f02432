from dataclasses import replace

import pytest

from pipeline.notes import Code, concluded, noted
from pipeline.reports.edits import why_discounted
from store.ci import CiResult
from store.findings import CiFinding, Finding, Kind, Measured, Reported, Verdict
from store.repros import Repro, Source

EDIT = "assert torch.ones(1).item() == 2\n"
AS_RUN = Repro.of(EDIT, "an edit", Source.MAINTAINER).repaired(f"import torch\n{EDIT}", "add_imports", "Added imports.")
UNREPORTED = Code.FAILS_UNREPORTED(current="2.8.0", ending="an error")


def found(verdict, reason, observed=None, reported=None, **fields):
    finding = Finding("", 1, Kind.BUG, verdict, reason, repro=AS_RUN, reported=Reported(error=reported))
    return replace(concluded(finding, verdict, reason), measured=Measured(observed_error=observed), **fields)


REPRODUCES = found(Verdict.REPRODUCES, Code.REPRODUCES(current="2.8.0", shown="it"))
A_REQUEST = found(Verdict.NOT_ACTIONABLE, Code.REQUEST_UNDECIDED(what="a feature request"), "KeyError: 1")


@pytest.mark.parametrize(
    ("finding", "why"),
    [
        (found(Verdict.NOT_ACTIONABLE, Code.CLOSED()), "The issue is closed"),
        (replace(REPRODUCES, repro=Repro.of("import torch\n")), "No sweep has run it yet"),
        (replace(REPRODUCES, repro=Repro.of("1\n", "ann's", Source.SUBMITTED)), "rests on a submitted script"),
        (replace(REPRODUCES, repro=None, ci=CiFinding(test_result=CiResult.FAILING)), "names still fails"),
        (found(Verdict.DIFFERENT_ERROR, UNREPORTED, "AssertionError", "KeyError: 1"), "report quotes “KeyError: 1”"),
        (found(Verdict.DIFFERENT_ERROR, UNREPORTED, "AssertionError"), "on the release of the report too"),
        (noted(A_REQUEST, UNREPORTED), "“KeyError: 1”, which the report does not describe"),
        (found(Verdict.NO_BASELINE, Code.NEVER_FAILS()), "on none of the releases"),
        (found(Verdict.INCONCLUSIVE, Code.NOTHING_TELLS(current="2.8.0")), "Add an assertion"),
        (found(Verdict.NEEDS_PACKAGES, Code.NEEDS_PACKAGES(noun="script", packages="timm")), "timm"),
    ],
)
def test_an_edit_that_decides_nothing_says_why(finding, why):
    assert why in why_discounted(EDIT, finding)


def test_an_edit_that_decides_needs_no_excuse_although_it_was_repaired():
    assert why_discounted(EDIT, REPRODUCES) is None
