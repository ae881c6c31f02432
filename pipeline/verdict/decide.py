"""From evidence to a verdict. Pure: it makes no run, and reads no clock, file or sentence."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.notes import Code
from pipeline.symptoms import matching
from pipeline.verdict.bisection import span_of
from pipeline.verdict.decision import Decision
from pipeline.verdict.evidence import Evidence, Rightness, SubmissionChecks, Tested
from pipeline.verdict.unseen import decide_unseen
from pipeline.verdict.vetoes import REQUESTS, VETOES, Effect, FixEvidence
from store.findings import Kind, Outcome, Span, Trust, Verdict
from store.notes import Note

_RAISES = {
    Rightness.AS_EAGER: Code.RAISES_AS_EAGER,
    Rightness.ASKED_FOR: Code.RAISES_AS_ASKED,
    Rightness.BETTER_THAN_A_CRASH: Code.RAISES_INSTEAD,
    Rightness.REWORDED: Code.RAISES_REWORDED,
    Rightness.RULED: Code.RAISES_AS_RULED,
}


def decide(evidence: Evidence) -> Decision:
    decision = _decide(evidence)
    if not evidence.spent_budget:
        return decision
    # What was seen on the current release stands. A fix does not, since what could speak against it was not all run.
    ran_out = Code.OUT_OF_TIME(seconds=f"{evidence.spent_budget:g}")
    if decision.verdict.still_broken:
        return replace(decision, notes=(*decision.notes, ran_out))
    return Decision(Verdict.INCONCLUSIVE, ran_out, speaker=decision.speaker)


def _decide(evidence: Evidence) -> Decision:
    tested = evidence.tested
    if evidence.submission and evidence.submission.refusal:
        return Decision(Verdict.INCONCLUSIVE, evidence.submission.refusal)
    if tested and Outcome.BUG in evidence.outcomes.values():
        decision = _decide_seen(evidence, tested)
        if tested.hypothesis.ruling:
            decision = replace(decision, notes=(*decision.notes, tested.hypothesis.ruling))
        if tested.forks_differ:
            decision = replace(decision, notes=(*decision.notes, Code.FORKS_DIFFER()))
        if decision.verdict.decided and evidence.circumstances.only_observed:
            decision = replace(decision, notes=(*decision.notes, Code.ONLY_OBSERVED()))
    else:
        decision = decide_unseen(evidence)
    if decision.verdict.still_broken and tested and _may_be_a_bad_example(evidence, tested):
        return _left_alone(decision, Code.REQUEST_UNDECIDED(what=REQUESTS[evidence.kind]))
    if decision.verdict.decided or decision.verdict == Verdict.NEEDS_REVIEW:
        return decision
    if evidence.kind in REQUESTS:
        return _left_alone(decision, Code.REQUEST_UNDECIDED(what=REQUESTS[evidence.kind]))
    if evidence.thread.resolved and decision.verdict != Verdict.NO_BASELINE:
        return _left_alone(decision, Code.RESOLVED())
    return decision


def _may_be_a_bad_example(evidence: Evidence, tested: Tested) -> bool:
    """A mistake in the docs fails on every release, whether or not the docs have been mended."""
    is_misuse = any(error.type in ("TypeError", "AttributeError") for error in tested.hypothesis.symptom.seen[:1])
    return evidence.kind == Kind.DOCS and (is_misuse or not tested.hypothesis.symptom.reported)


def _left_alone(decision: Decision, reason: Note) -> Decision:
    """For an issue that was run only because its script might have settled it."""
    notes = (*decision.notes, decision.reason)
    return replace(
        decision, verdict=Verdict.NOT_ACTIONABLE, reason=reason, notes=notes, needs=(), span=Span(), ratio=None
    )


def _decide_seen(evidence: Evidence, tested: Tested) -> Decision:
    current, outcomes = evidence.current, evidence.outcomes
    last_bad = [release for release, outcome in outcomes.items() if outcome == Outcome.BUG][-1]
    span = span_of(evidence.releases, outcomes)
    failure = tested.on(current)[0].failure if current in outcomes else ""
    between = {"last_bad": last_bad, "current": current}
    match outcomes.get(current):
        case Outcome.BUG:
            return _broken(evidence, tested, span)
        case Outcome.PASS:
            return _fixed(FixEvidence(evidence, tested, last_bad, span.fixed_in or current), span)
        case Outcome.OTHER_FAILURE if failure:
            return Decision(Verdict.DIFFERENT_ERROR, Code.FAILS_OTHERWISE(**between, ending=failure))
        case Outcome.OTHER_FAILURE:
            return Decision(Verdict.INCONCLUSIVE, Code.OTHER_OUTPUT(**between))
        case _ if failure:
            return Decision(Verdict.INCONCLUSIVE, Code.CANNOT_RUN_NOW(**between, noun=evidence.noun, ending=failure))
        case _:
            return Decision(Verdict.INCONCLUSIVE, Code.NOT_REACHED(**between))


def _shown(tested: Tested, release: str) -> str:
    sample = tested.on(release)[0]
    return next(iter(sample.cases), sample.failure or tested.hypothesis.symptom.description).rstrip(".…!")


def _broken(evidence: Evidence, tested: Tested, span: Span) -> Decision:
    if evidence.circumstances.observing_changed_it:
        return Decision(Verdict.INCONCLUSIVE, Code.OBSERVING_CHANGED_IT())
    current, shown = evidence.current, _shown(tested, evidence.current)
    doubts = tuple(_about_submitted(evidence.submission or SubmissionChecks()))
    notes = (*_about_broken(evidence, tested, span), *doubts)
    trust = Trust(dissent=evidence.thread.resolved, doubted=bool(doubts))
    shown_in, runs = tested.ratio(current)
    if shown_in == runs:
        return Decision(Verdict.REPRODUCES, Code.REPRODUCES(current=current, shown=shown), notes, span, trust)
    reason = Code.FLAKY(current=current, shown_in=shown_in, runs=runs, shown=shown)
    return Decision(Verdict.FLAKY, reason, notes, span, trust, ratio=(shown_in, runs))


def _about_broken(evidence: Evidence, tested: Tested, span: Span) -> Iterator[Note]:
    cases = {release: tested.on(release)[0].cases for release in evidence.outcomes}
    most = max(cases, key=lambda release: len(cases[release]))
    if len(cases[evidence.current]) < len(cases[most]):
        yield Code.CASES_REMAIN(before=len(cases[most]), release=most, cases="; ".join(cases[evidence.current][:5]))
    if tested.fixed_seed:
        seed, shown_in, runs = tested.fixed_seed
        yield Code.FIXED_SEED(seed=seed, shown_in=shown_in, runs=runs)
    if not tested.hypothesis.symptom.reported:
        yield Code.UNQUOTED(
            last_bad=next(release for release in cases if cases[release] or release == evidence.current)
        )
    if tested.hypothesis.doubt:
        yield tested.hypothesis.doubt()
    if evidence.circumstances.is_guess:
        yield Code.GUESSED_SCRIPT()
    if span.regressed:
        yield Code.CAME_BACK(release=span.introduced_in)
    if evidence.thread.resolved:
        yield Code.SAID_RESOLVED()
    if len(evidence.ladder) == 1:
        yield Code.SINGLE_RELEASE()


def _about_submitted(checks: SubmissionChecks) -> Iterator[Note]:
    """Why the bug that a submitted script still shows may not be the reported one."""
    if not checks.is_quoted:
        yield Code.NOT_THE_QUOTED_ERROR()
    if not checks.is_on_topic:
        yield Code.OFF_TOPIC()
    if not checks.is_controlled:
        yield Code.UNCONTROLLED_FAILURE()


def _fixed(fix: FixEvidence, span: Span) -> Decision:
    raised = [(veto.effect, note) for veto in VETOES if (note := veto.note(fix))]
    for effect, note in raised:
        if effect != Effect.WEAK:
            return Decision(effect.value, note)
    doubts = [note for _, note in raised]
    shown = _shown(fix.tested, fix.last_bad)
    ends = "raises a proper error" if fix.tested.hypothesis.rightness else "passes"
    reason = Code.FIXED(last_bad=fix.last_bad, shown=shown, noun=fix.evidence.noun, ends=ends, fixed_in=fix.fixed_in)
    trust = Trust(strong=not doubts, dissent=Code.DISSENT.is_in(doubts))
    return Decision(Verdict.FIXED, reason, (*_about_fixed(fix), *doubts), span, trust)


def _about_fixed(fix: FixEvidence) -> Iterator[Note]:
    tested, releases = fix.tested, fix.evidence.releases
    if tested.hypothesis.rightness and (error := tested.hypothesis.symptom.correct_error):
        yield _RAISES[tested.hypothesis.rightness](error=matching.headline([error]))
    shown_in, runs = tested.ratio(fix.baseline)
    if shown_in < runs:
        passes = tested.ratio(fix.evidence.current)[1]
        yield Code.WAS_FLAKY(shown_in=shown_in, runs=runs, release=fix.baseline, passes=passes)
    if releases.index(fix.fixed_in) > releases.index(fix.last_bad) + 1:
        yield Code.GAP(last_bad=fix.last_bad, fixed_in=fix.fixed_in)
