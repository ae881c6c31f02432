"""Random sequences of sweeps, closures and ladders, against a model that only remembers what was measured.

Each issue has a fixed truth: the releases that have its bug. A sweep runs every release of its ladder. Whatever the
order of the sweeps, the figures must then be those of all releases on which the issue was ever run.
"""

import random
from dataclasses import replace

import pytest

from pipeline.notes import Code
from pipeline.verdict.bisection import span_of
from store.analytics import Analytics
from store.analytics_records import EVERYTHING
from store.browse import Browser, IssueFilter
from store.ci import CiTest
from store.ci_tables import ci_failures
from store.findings import Outcome, Span
from store.repros import Repro
from tests.store.test_analytics import LADDER, NOW, finding, issue

TEST = CiTest("test_abs_cpu", "TestOpsCPU", "TestOps", "test_abs", "cpu")
ISSUES = 40


def found_on(ladder, number, bad):
    """What a sweep concludes, knowing only its own ladder."""
    outcomes = {release: Outcome.BUG if release in bad else Outcome.PASS for release in ladder}
    seen = bad & set(ladder)
    verdict = "reproduces" if ladder[-1] in bad else "fixed" if seen else "no_baseline"
    signs = "".join(outcomes[release][0] if release in ladder else "." for release in LADDER)
    made = finding(number, verdict, signs, current=ladder[-1], test=TEST)
    return replace(made, span=span_of(ladder, outcomes) if seen else Span())


def sweep(store, ladder, findings):
    store.findings.save(findings, store.sweeps.start("", ladder, NOW))


def fixed_of_affected(store):
    return {row.release: (row.fixed, row.affected) for row in Analytics(store.database).history(EVERYTHING).releases}


def modelled_state(measured, release):
    """Broken, fixed or None. A release that was not run has the state of its two neighbours, if they agree."""
    place = LADDER.index(release)
    before = [measured[name] for name in LADDER[: place + 1] if name in measured]
    after = [measured[name] for name in LADDER[place:] if name in measured]
    if not before or not after or before[-1] != after[0] or "bug" not in before:
        return None
    return "broken" if before[-1] == "bug" else "fixed"


def modelled_row(measured):
    ran = [release for release in LADDER if release in measured]
    after_the_bug = ran[max(place for place, release in enumerate(ran) if measured[release] == "bug") + 1 :]
    return ("fixed", after_the_bug[0], measured) if after_the_bug else ("reproduces", None, measured)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_the_figures_are_those_of_all_that_was_ever_measured(store, seed):
    chance = random.Random(seed)
    bad = {number: {release for release in LADDER if chance.random() < 0.5} for number in range(ISSUES)}
    measured = {number: {} for number in bad}
    store.issues.save([issue(number) for number in bad])
    for _ in range(6):
        ladder = sorted(chance.sample(LADDER, chance.randint(1, 4)), key=LADDER.index)
        findings = []
        for number in chance.sample(sorted(bad), ISSUES * 2 // 3):
            if chance.random() < 0.2:
                findings.append(replace(finding(number, "not_actionable"), reason=replace(Code.CLOSED(), text="Why.")))
            else:
                findings.append(found_on(ladder, number, bad[number]))
                measured[number] |= {release: "bug" if release in bad[number] else "pass" for release in ladder}
        sweep(store, ladder, findings)

    decided = {number: outcomes for number, outcomes in measured.items() if "bug" in outcomes.values()}
    for release, counted in fixed_of_affected(store).items():
        states = [modelled_state(outcomes, release) for outcomes in decided.values()]
        assert counted == (states.count("fixed"), states.count("fixed") + states.count("broken")), release
    expected = {number: modelled_row(outcomes) for number, outcomes in decided.items()}
    rows = [row for row in Browser(store.database).listing(IssueFilter(), 1, ISSUES).rows if row.verdict.decided]
    assert {row.number: (row.verdict, row.fixed_in, row.outcomes) for row in rows} == expected
    downloaded = store.findings.get([row.key for row in rows], counted=True)
    assert {
        found.number: (found.verdict, found.span.fixed_in, dict(found.measured.releases)) for found in downloaded
    } == expected
    on_the_ci_page = {test.key.number: test.verdict for test in ci_failures(store.database) if test.verdict.decided}
    assert on_the_ci_page == {number: verdict for number, (verdict, _, _) in expected.items()}


def test_a_newer_ladder_adds_its_release_to_a_fixed_issue_unless_it_ran_another_script(store):
    bad = {1: {"2.4.1", "2.6.0"}, 2: set(LADDER), 3: {"2.4.1"}}
    store.issues.save([issue(number) for number in bad])
    first, second = ["2.4.1", "2.6.0", "2.8.0"], ["2.8.0", "2.13.0"]
    sweep(store, first, [found_on(first, number, bad[number]) for number in bad])
    edited = replace(found_on(second, 3, bad[3]), repro=Repro.of("pass"))
    sweep(store, second, [found_on(second, 1, bad[1]), found_on(second, 2, bad[2]), edited])
    assert fixed_of_affected(store)["2.13.0"] == (1, 2)
