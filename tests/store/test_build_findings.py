from dataclasses import replace

from pipeline.ci.patches import on_offer
from store.ci import Patch
from store.findings import CiFinding, Kind, Verdict
from store.runs import Environment
from tests.findings import flat_finding


def found(verdict, text="first"):
    return flat_finding("a/torch", 1, Kind.BUG, verdict, "Why.", issue_digest=text)


def save(store, finding, release, *beside):
    store.builds.save([finding], Environment(release, "", release, release, "", "", "", ()), 1, [release, *beside])


def test_an_issue_keeps_the_builds_of_its_last_sweep_until_its_text_changes(store):
    keys = [found(Verdict.FIXED).key]
    store.findings.save([found(Verdict.FIXED)])
    save(store, found(Verdict.FIXED), "2.9.0.dev1", "2.9.0a0")
    save(store, found(Verdict.FLAKY), "2.9.0a0", "2.9.0.dev1")
    save(store, found(Verdict.REPRODUCES), "2.9.0.dev2", "2.9.0a0")
    shown = [(row.release, row.on_releases, row.on_build) for row in store.builds.compared(keys)]
    assert shown == [("2.9.0.dev2", "fixed", "reproduces"), ("2.9.0a0", "fixed", "flaky")]
    store.findings.save([found(Verdict.FIXED, "edited")])
    assert store.builds.get(keys) == []


def test_a_trivial_fix_for_the_checkout_of_an_own_build_is_on_offer(store):
    patched = replace(found(Verdict.FIXED), ci=CiFinding(patch=Patch("checkout", "diff")))
    store.findings.save([found(Verdict.REPRODUCES)])
    save(store, patched, "2.9.0a0")
    assert on_offer(store) == [patched]
