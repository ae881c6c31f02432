"""Typical records, for tests to vary."""

from datetime import UTC, datetime

from store.findings import Kind, Outcome, Verdict
from store.issues import Issue
from store.repros import Repro
from store.symptoms import Symptom, SymptomKind
from tests.findings import flat_finding

REPO = "pytorch/pytorch"
NOW = datetime(2026, 6, 1, tzinfo=UTC)
SCRIPT = "import torch\n\ntorch.ones(0).max()\n"
BUG, PASS = Outcome.BUG, Outcome.PASS
_EVIDENCE = {
    "reproduces": {"releases": (("2.6.0", BUG), ("2.13.0", BUG))},
    "flaky": {"releases": (("2.13.0", BUG),), "ratio": (7, 20)},
    "fixed": {
        "releases": (("2.6.0", BUG), ("2.8.0", PASS), ("2.13.0", PASS)),
        "fixed_in": "2.8.0",
        "strong": True,
        "symptom": Symptom(SymptomKind.EXCEPTION, "", quoted=True),
    },
    "no_baseline": {"releases": (("2.4.1", Outcome.CANNOT_RUN), ("2.6.0", Outcome.OTHER_FAILURE), ("2.13.0", PASS))},
}


def issue(number=1, **fields):
    return Issue(**{"repo": REPO, "number": number, "title": "A bug", "body": "It breaks.", **fields})


def coded(reason, *notes):
    return {"notes": list(notes), "codes": [{"code": code, "values": {}} for code in (reason, *notes)]}


def finding(verdict, number=1, **fields):
    values = {"repo": REPO, "kind": Kind.BUG, "reason": "The reason.", "current": "2.13.0"}
    if verdict in _EVIDENCE:
        values |= {"repro": Repro.of(SCRIPT, "block 1 of the report"), **_EVIDENCE[verdict]}
    if verdict == "needs_reproduction":
        values |= coded("no_script", "nothing_to_go_on")
    return flat_finding(number=number, verdict=Verdict(verdict), **values | fields)
