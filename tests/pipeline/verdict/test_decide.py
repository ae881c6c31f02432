"""`decide` is pure, so nothing here is run."""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.notes import Code, worded
from pipeline.symptoms.obstacles import Lack, Obstacle
from pipeline.triage.setting import Setting
from pipeline.triage.thread import ConfirmingComment, Thread
from pipeline.verdict import evidence as records
from pipeline.verdict.decide import decide
from pipeline.verdict.evidence import Build, Evidence, Hypothesis, Rightness, Sample, SubmissionChecks, Tried
from pipeline.verdict.vetoes import VETOES, Effect
from store.findings import Flag, Kind, Outcome, Span, Verdict
from store.observations import Raised
from store.repros import Repro, Source
from store.symptoms import Symptom, SymptomKind

RELEASES = ("2.4.1", "2.6.0", "2.8.0", "2.13.0")
SIGNS = {"b": Outcome.BUG, "p": Outcome.PASS, "o": Outcome.OTHER_FAILURE, "x": Outcome.CANNOT_RUN}
REPRO = Repro.of("f()", "block 1 of the report")
SYMPTOM = Symptom(SymptomKind.EXCEPTION, "KeyError: 3")
LADDER = tuple(map(Build, RELEASES))


def samples(*runs):
    """A letter for each run of each release. A capital is a cold run."""
    return tuple(
        Sample(release, SIGNS[sign.lower()], sign.isupper(), failure="KeyError: 4" * (sign in "oOxX"))
        for release, signs in zip(RELEASES, runs, strict=True)
        for sign in signs
    )


def seen(*runs):
    return Evidence(LADDER, records.Tested(Hypothesis(REPRO, SYMPTOM), samples(*runs)))


FIXED = seen("bbbB", "b", "p", "pppP")


def of_evidence(**fields):
    return lambda evidence: replace(evidence, **fields)


def of_tested(**fields):
    return lambda evidence: replace(evidence, tested=replace(evidence.tested, **fields))


def of_hypothesis(**fields):
    return lambda evidence: of_tested(hypothesis=replace(evidence.tested.hypothesis, **fields))(evidence)


def of_symptom(**fields):
    return lambda evidence: of_hypothesis(symptom=replace(evidence.tested.hypothesis.symptom, **fields))(evidence)


def around(**fields):
    return lambda evidence: replace(evidence, circumstances=replace(evidence.circumstances, **fields))


def beside(tried):
    return lambda evidence: replace(evidence, tried=(*evidence.tried, tried))


def submitted(**fields):
    return lambda evidence: replace(evidence, submission=replace(evidence.submission or SubmissionChecks(), **fields))


def of_setting(**fields):
    return lambda evidence: replace(evidence, setting=replace(evidence.setting, **fields))


def of_build(index, **fields):
    def changed(evidence):
        ladder = list(evidence.ladder)
        ladder[index] = replace(ladder[index], **fields)
        return replace(evidence, ladder=tuple(ladder))

    return changed


def with_samples(*runs):
    return lambda evidence: of_tested(samples=evidence.tested.samples + samples(*runs))(evidence)


def only_warm(evidence):
    return of_tested(samples=tuple(replace(sample, cold=False) for sample in evidence.tested.samples))(evidence)


def passing_on_the_reported_release(evidence):
    older = replace(evidence, ladder=(Build("2.1.2"), *evidence.ladder))
    passed = of_tested(samples=(*evidence.tested.samples, Sample("2.1.2", Outcome.PASS)))(older)
    return passed if evidence.setting.release else of_setting(release="2.1.2")(passed)


# For each veto, a change to the evidence that calls for it.
DOUBTS = {
    Code.REPORT_IS_NEWER: of_setting(release="2.14.0"),
    Code.REPORT_HAS_THE_FIX: of_setting(release="2.13.0.dev20260620"),
    Code.TOO_RARE: with_samples("p" * 30, "", "", ""),
    Code.NO_COLD_PASS: only_warm,
    Code.OBSERVING_CHANGED_IT: around(observing_changed_it=True),
    Code.OTHER_SCRIPT_FAILS: beside(Tried(REPRO, REPRO, failure="KeyError: 4")),
    Code.DIFFERS_FROM_EAGER: around(differs_from_eager=True),
    Code.UNQUOTED: of_symptom(reported=False),
    Code.REPORTED_RELEASE_PASSES: passing_on_the_reported_release,
    Code.ONLY_CHANGED: of_hypothesis(only_changed=True),
    Code.UNJUDGED_ERROR: of_hypothesis(rightness=Rightness.BETTER_THAN_A_CRASH),
    Code.AT_A_LIMIT: of_symptom(kind=SymptomKind.HANG),
    Code.COUNTED_RECOMPILES: of_symptom(kind=SymptomKind.RECOMPILE),
    Code.UNFINISHED_RUNS: with_samples("", "", "", "x"),
    Code.NEIGHBOUR: around(neighbours=("in float64",)),
    Code.OTHER_SYMPTOM: of_hypothesis(remaining=("a graph break",)),
    Code.UNCOMPARED: around(uncompared="it returns a sparse tensor"),
    Code.DISSENT: of_evidence(thread=Thread(confirmations=(ConfirmingComment(None, "2.13.0"),))),
    Code.UNRUN_SCRIPT: beside(Tried(REPRO, flags=(Flag(1, "network", "it connects"),))),
    Code.UNTESTED_WITH: around(lacking=("CUDA",)),
    Code.OTHER_GPU: lambda evidence: around(hardware="NVIDIA A10, driver 550.1")(of_setting(gpu="A100")(evidence)),
    Code.PACKAGES_DIFFER: of_build(-2, packages=(("einops", "0.8.1"),)),
    Code.SCALAR_KERNELS: lambda evidence: around(compiles=True)(of_build(-1, is_scalar=True)(evidence)),
    Code.READS_VERSION: around(reads_version=True),
    Code.GUESSED_SCRIPT: around(is_guess=True),
    Code.DERIVED_SCRIPT: of_hypothesis(repro=Repro.of("f()", "test_f", Source.TEST_NAME)),
    Code.TWO_CHECKOUTS: around(two_checkouts=True),
    Code.POLLUTION_UNRULED: around(pollution_unruled=(("file", "stopped at the time limit"),)),
    Code.ASKS_FOR_MORE: of_evidence(kind=Kind.FEATURE),
    Code.LISTS_MORE: of_evidence(lists_more=True),
    Code.NOT_THE_QUOTED_ERROR: submitted(is_quoted=False),
    Code.ERROR_REMAINS: beside(Tried(REPRO, REPRO, swallowed="KeyError")),
    Code.OFF_TOPIC: submitted(is_on_topic=False),
}


def strength(decision):
    return (decision.verdict == Verdict.FIXED) + decision.trust.strong


def codes(decision):
    """Wording them also shows that each has the parameters of its sentence."""
    return [worded(note).code for note in (decision.reason, *decision.notes)]


@pytest.mark.parametrize(
    ("runs", "verdict", "span"),
    [
        (("bbbB", "b", "p", "pppP"), Verdict.FIXED, Span("2.8.0")),
        (("p", "bbbB", "p", "pppP"), Verdict.FIXED, Span("2.8.0", "2.6.0")),
        (("bbbB", "o", "x", "pppP"), Verdict.FIXED, Span("2.13.0")),
        (("b", "", "", "bbbB"), Verdict.REPRODUCES, Span()),
        (("b", "p", "p", "bbbB"), Verdict.REPRODUCES, Span(None, "2.13.0", regressed=True)),
        (("", "", "", "pbpP"), Verdict.FLAKY, Span()),
        (("b", "", "", "oooO"), Verdict.DIFFERENT_ERROR, Span()),
        (("b", "", "", "ppoP"), Verdict.DIFFERENT_ERROR, Span()),
        (("b", "", "", "xxxX"), Verdict.INCONCLUSIVE, Span()),
    ],
)
def test_the_outcomes_give_the_verdict_and_the_span(runs, verdict, span):
    decision = decide(seen(*runs))
    assert (decision.verdict, decision.span, decision.trust.strong) == (verdict, span, verdict == Verdict.FIXED)
    assert codes(decision)


@pytest.mark.parametrize("veto", VETOES, ids=lambda veto: veto.code.name)
def test_each_veto_has_its_effect(veto):
    decision = decide(DOUBTS[veto.code](FIXED))
    assert (decision.verdict, decision.trust.strong) == (veto.effect.value, False)
    assert veto.code.name.lower() in codes(decision)
    assert (decision.span.fixed_in is None) == (veto.effect != Effect.WEAK)


@pytest.mark.parametrize(
    ("setting", "verdict"),
    [
        (Setting("2.6.0"), Verdict.FIXED),
        (Setting("2.8.0.dev20250401"), Verdict.FIXED),
        (Setting("2.8.0.dev20250720"), Verdict.INCONCLUSIVE),
        (Setting("2.8.0a0", filed=date(2025, 4, 1)), Verdict.FIXED),
        (Setting("2.8.0a0", filed=date(2025, 9, 1)), Verdict.INCONCLUSIVE),
        (Setting("2.10.0a0"), Verdict.INCONCLUSIVE),
        (Setting(filed=date(2026, 1, 1)), Verdict.INCONCLUSIVE),
    ],
)
def test_nothing_is_fixed_that_was_reported_on_a_build_with_the_fix(setting, verdict):
    assert decide(replace(FIXED, setting=setting)).verdict == verdict


def test_a_comment_that_calls_a_live_bug_resolved_is_dissent():
    assert decide(replace(seen("", "", "", "bB"), thread=Thread(resolved=True))).trust.dissent


def test_a_mistake_in_an_example_of_the_docs_is_no_live_bug():
    mistake = of_hypothesis(symptom=replace(SYMPTOM, seen=(Raised("TypeError", "unexpected keyword"),)))
    broken = replace(seen("b", "", "", "bB"), kind=Kind.DOCS)
    assert [decide(each).verdict for each in (broken, mistake(broken))] == [Verdict.REPRODUCES, Verdict.NOT_ACTIONABLE]


def test_the_cases_that_remain_are_named():
    cases = (
        Sample("2.4.1", Outcome.BUG, cases=("in half", "in int8")),
        Sample("2.13.0", Outcome.BUG, cases=("in int8",)),
    )
    [note] = decide(of_tested(samples=cases)(FIXED)).notes
    assert worded(note).text == "Of 2 cases on 2.4.1, these remain: in int8."


@pytest.mark.parametrize(
    ("tried", "more", "verdict", "needs"),
    [
        ({"expected": SYMPTOM}, {}, Verdict.NO_BASELINE, ()),
        ({"expected": SYMPTOM}, {"setting": Setting("1.7.1")}, Verdict.NO_BASELINE, ("1.7",)),
        ({"expected": SYMPTOM}, {"setting": Setting("2.15.0.dev20260901")}, Verdict.NO_BASELINE, ("2.15",)),
        ({"expected": SYMPTOM}, {"setting": Setting("1.1.0.dev20190201")}, Verdict.NO_BASELINE, ("1.1", "1.0")),
        ({"expected": SYMPTOM}, {"setting": Setting(guess="2.5.0.dev20240801")}, Verdict.NO_BASELINE, ("2.5",)),
        ({"expected": SYMPTOM}, {"setting": Setting("0.4.1")}, Verdict.NO_BASELINE, ()),
        ({"expected": SYMPTOM}, {"needs_tool": True}, Verdict.INCONCLUSIVE, ()),
        ({"expected": SYMPTOM}, {"kind": Kind.DOCS}, Verdict.NOT_ACTIONABLE, ()),
        ({"expected": SYMPTOM, "swallowed": "KeyError: 4"}, {}, Verdict.DIFFERENT_ERROR, ()),
        ({}, {}, Verdict.INCONCLUSIVE, ()),
        ({}, {"thread": Thread(resolved=True)}, Verdict.NOT_ACTIONABLE, ()),
        ({"is_idle": True, "expected": SYMPTOM}, {}, Verdict.NEEDS_REPRODUCTION, ()),
        ({"failure": "KeyError: 4"}, {}, Verdict.DIFFERENT_ERROR, ()),
        ({"stopped": Obstacle(Lack.PACKAGE, "cv2"), "packages": ("opencv",)}, {}, Verdict.NEEDS_PACKAGES, ("opencv",)),
        ({"lacking": (Obstacle(Lack.HARDWARE, "MPS"),), "expected": SYMPTOM}, {}, Verdict.NEEDS_HARDWARE, ("MPS",)),
        ({"stopped": Obstacle(Lack.FILE, "a.pt")}, {}, Verdict.NEEDS_FILES, ("a.pt",)),
        ({"stopped": Obstacle(Lack.NAME, "name 'x' is not defined")}, {}, Verdict.NEEDS_REPRODUCTION, ()),
        ({"stopped": Obstacle(Lack.LIMIT, "time")}, {}, Verdict.INCONCLUSIVE, ()),
        ({"flags": (Flag(1, "network", "it connects"),)}, {}, Verdict.NEEDS_REVIEW, ()),
    ],
)
def test_a_bug_that_showed_nowhere_is_explained(tried, more, verdict, needs):
    decision = decide(Evidence(LADDER, tried=(Tried(REPRO, REPRO, **tried),), **more))
    assert (decision.verdict, decision.needs) == (verdict, needs)
    assert codes(decision)


RUNS = st.tuples(
    st.text("bpB", max_size=5).map("b".__add__),
    st.text("bpox", max_size=2),
    st.text("bpox", max_size=2),
    st.text("ppppPPPboxX", min_size=1, max_size=6),
)
SOME_DOUBTS = st.lists(st.sampled_from(list(DOUBTS.values())), max_size=3)


def doubted(evidence, doubts):
    for doubt in doubts:
        evidence = doubt(evidence)
    return evidence


@given(RUNS, SOME_DOUBTS, st.sampled_from([DOUBTS[code] for code in DOUBTS if code != Code.TOO_RARE]))
def test_more_doubt_never_strengthens_a_verdict(runs, doubts, more):
    evidence = doubted(seen(*runs), doubts)
    assert strength(decide(more(evidence))) <= strength(decide(evidence))


@given(RUNS, SOME_DOUBTS, st.randoms())
def test_the_order_of_runs_does_not_matter(runs, doubts, random):
    evidence = doubted(seen(*runs), doubts)
    shuffled = random.sample(evidence.tested.samples, len(evidence.tested.samples))
    assert decide(of_tested(samples=tuple(shuffled))(evidence)) == decide(evidence)


@given(RUNS, st.booleans())
def test_no_fix_is_strong_without_a_matched_baseline_and_a_cold_pass(runs, reported):
    decision = decide(of_symptom(reported=reported)(seen(*runs)))
    assert not decision.trust.strong or (reported and "P" in runs[-1] and set(runs[-1]) <= set("pP"))


def test_the_docs_list_every_veto_with_its_effect():
    manual = (Path(__file__).parents[3] / "docs/verdicts.md").read_text()
    listed = re.findall(r"^\| `(\w+)` \| `?(inconclusive|different_error|weak)`? \|", manual, re.MULTILINE)
    effects = {Effect.UNPROVEN: "inconclusive", Effect.STILL_FAILS: "different_error", Effect.WEAK: "weak"}
    assert listed == [(veto.code.name.lower(), effects[veto.effect]) for veto in VETOES]
