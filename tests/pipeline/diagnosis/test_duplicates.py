from dataclasses import replace

import pytest

from pipeline.diagnosis.duplicates import Diagnosed, same_bugs
from pipeline.sweep.duplicates import update_duplicates
from store.diagnosed import clusters
from store.diagnoses import TorchLayer
from store.questions import Answer, Questions
from store.symptoms import SymptomKind
from tests.pipeline.actions.specimens import BUG, NOW, PASS, issue
from tests.pipeline.diagnosis.specimens import diagnosed

STOCK = {"error": ("RuntimeError", "view size is not compatible with input tensor's size and stride")}
INTERNAL = {"error": ("AssertionError", "expected a buffer of the same layout here", "realize")}
WRONG = {"kind": SymptomKind.WRONG_RESULT}
BLAMED = {**WRONG, "subsystem": "lowerings", "operator": "sin"}
CRASH = {"kind": SymptomKind.CRASH}


def minimized(script):
    return {**WRONG, "found": {"minimized": f"import torch\n{script}\n"}}


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ({**STOCK, "code": "x.flip(0).view(2)"}, {**STOCK, "code": "torch.flip(x, [0]).view(-1).relu()"}, True),
        ({**STOCK, "code": "x.flip(0).view(2)"}, {**STOCK, "code": "x.roll(1).view(2)"}, False),
        ({**INTERNAL, "code": "x.flip(0).sin()"}, {**INTERNAL, "code": "x.flip(0).cos()"}, True),
        ({**INTERNAL, "code": "x.flip(0)"}, {**INTERNAL, "code": "x.roll(1)"}, False),
        (INTERNAL, {"error": (*INTERNAL["error"][:2], "elsewhere")}, False),
        (INTERNAL, {"error": ("AssertionError", "the dtype must be known by now", "realize")}, False),
        (INTERNAL, {**INTERNAL, "layer": TorchLayer.DYNAMO}, False),
        (INTERNAL, {**INTERNAL, "found": {"releases": (("2.6.0", PASS), ("2.13.0", BUG))}}, False),
        (INTERNAL, {**INTERNAL, "found": {"releases": (("2.13.0", BUG),)}}, True),
        (INTERNAL, {**INTERNAL, "found": {"repo": "other/repo"}}, False),
        (WRONG, WRONG, False),
        ({**WRONG, "code": "x.flip(0).erf() + 1"}, {**WRONG, "code": "torch.add(x.erf().flip(0), 2)"}, True),
        ({**WRONG, "code": "x.flip(0).erf()"}, {**WRONG, "code": "x.flip(0).erf().roll(1)"}, False),
        ({**INTERNAL, "code": "x.flip(0) * 2"}, {**INTERNAL, "code": "x.roll(1) * 2"}, False),
        (BLAMED, BLAMED, True),
        (BLAMED, {**BLAMED, "operator": "cos"}, False),
        (CRASH, CRASH, True),
        (CRASH, {**CRASH, "code": "x.sin().flip(0)"}, False),
        (minimized("a = torch.ones(1)\na.erf()"), minimized("b = torch.ones(1)\nb.erf()"), True),
        (minimized("a = torch.ones(1)\na.erf()"), minimized("a = torch.ones(0)\na.erf()"), False),
    ],
)
def test_which_two_issues_have_the_same_bug(one, other, is_same):
    findings = [diagnosed(1, **one), diagnosed(2, **other)]
    assert bool(list(same_bugs([Diagnosed(found, found.diagnosis) for found in findings]))) == is_same


def test_the_newer_issue_is_the_duplicate_until_the_older_one_is_closed(store, config):
    def actions():
        update_duplicates(store, config, NOW)
        return store.proposals.pending_actions()

    issues = [issue(1), issue(2)]
    store.issues.save(issues)
    sweeps = [store.sweeps.start("file", ["2.6.0", "2.13.0"], NOW) for _ in issues]
    for number, sweep in enumerate(sweeps, 1):
        store.findings.save([diagnosed(number, **INTERNAL)], sweep)
    assert ["close: duplicate" in proposed for _, proposed in sorted(actions().items())] == [False, True]
    assert store.findings.likely_duplicates() == {issues[0].key: (2,), issues[1].key: (1,)}

    store.issues.save([replace(issues[0], closed=True)])
    assert "close: duplicate" not in actions()[issues[1].key]
    [other] = store.findings.get([issues[1].key])[0].diagnosis.duplicates
    assert (other.number, other.is_open) == (1, False)


def test_a_ruling_that_it_is_no_duplicate_takes_the_closure_and_the_pair_away(store, config):
    store.issues.save([issue(1), issue(2)])
    store.findings.save([diagnosed(number, **INTERNAL) for number in (1, 2)])
    update_duplicates(store, config, NOW)
    assert [cluster.keys for cluster in clusters(store.database)] == [(issue(1).key, issue(2).key)]
    Questions(store.database).answer([Answer.not_duplicate(issue(2).key, 0, True)], "ann", NOW)
    update_duplicates(store, config, NOW)
    assert not clusters(store.database) and not store.findings.likely_duplicates()
