"""From a trial that has shown the bug somewhere to a verdict, with the repeats and the bisection behind it."""

from dataclasses import replace

from pipeline.scripts.comparisons import eager_twin
from pipeline.verdict import bisection, matching, outcomes, repeats
from pipeline.verdict.trial import Trial
from store.findings import Finding, Outcome, SymptomKind, Verdict

_LONGEST_OUTPUT = 4000


def with_evidence(finding: Finding, trial: Trial) -> Finding:
    lab, now = trial.lab, trial.run(trial.lab.current)
    return replace(
        finding,
        repro=trial.hypothesis.repro,
        symptom=trial.symptom,
        releases=tuple((lab.release(place), outcome) for place, outcome in trial.measured.items()),
        observed_error=None if now.succeeded else outcomes.describe(now),
    )


def noted(finding: Finding, *notes: str) -> Finding:
    return replace(finding, notes=tuple(dict.fromkeys((*finding.notes, *filter(None, notes)))))


def weakened(finding: Finding, *doubts: str) -> Finding:
    return replace(noted(finding, *doubts), strong=False) if any(doubts) else finding


def judge(finding: Finding, trial: Trial, seen_at: int) -> Finding | None:
    """The verdict, given that the release at ``seen_at`` showed the bug. None if new processes never show it."""
    current = trial.lab.current
    trial.learn_wording(seen_at)
    if trial.outcome(current) == Outcome.OTHER_FAILURE:
        finding = _accept_correct_error(finding, trial, seen_at)
    for place in dict.fromkeys((current, seen_at)):
        needless = place != current and trial.outcome(current) != Outcome.PASS
        if not needless and not repeats.repeat(trial, place):
            places = (each for each in (current, *trial.lab.outward) if trial.probe([each]) == [Outcome.BUG])
            found = next(places, None)
            note = "Forks of a warm process behave differently, so every run was a new process."
            return None if found is None else judge(noted(finding, note), trial, found)
    if trial.outcome(current) == Outcome.PASS:
        passes = repeats.passes_needed(*trial.ratio(seen_at), trial.config.confidence, trial.config.max_passes)
        if passes is None:
            reason = "It showed in {} of {} runs on {}, too rarely for passes to prove a fix."
            return _undecided(finding, trial, reason.format(*trial.ratio(seen_at), trial.lab.release(seen_at)))
        if _is_flaky(trial, seen_at):
            trial.passes = passes
            trial.probe([current])
    return _conclude(finding, trial, seen_at)


def _is_flaky(trial: Trial, place: int) -> bool:
    shown, runs = trial.ratio(place)
    return shown < runs


def _conclude(finding: Finding, trial: Trial, seen_at: int) -> Finding:
    lab = trial.lab
    old, now = lab.release(seen_at), lab.release(lab.current)
    ending = outcomes.describe(trial.run(lab.current))
    match trial.outcome(lab.current):
        case Outcome.BUG:
            return _broken(finding, trial)
        case Outcome.PASS if not trial.hypothesis.open_ended:
            return _fixed(finding, trial, seen_at)
        case Outcome.CANNOT_RUN:
            return _undecided(finding, trial, f"The bug shows on {old}, but {now} cannot run the script: {ending}.")
        case _ if trial.symptom.output and outcomes.printed_otherwise(trial.run(lab.current)):
            outputs = tuple((lab.release(at), trial.run(at).stdout[:_LONGEST_OUTPUT]) for at in (seen_at, lab.current))
            reason = f"It prints the reported output on {old} and another on {now}, which may or may not be right."
            return replace(_undecided(finding, trial, reason), outputs=outputs)
        case _:
            reason = f"The bug shows on {old}, and {now} fails in another way: {ending}."
            return replace(with_evidence(finding, trial), verdict=Verdict.DIFFERENT_ERROR, reason=reason)


def _undecided(finding: Finding, trial: Trial, reason: str) -> Finding:
    return replace(with_evidence(finding, trial), verdict=Verdict.INCONCLUSIVE, reason=reason)


def _accept_correct_error(finding: Finding, trial: Trial, seen_at: int) -> Finding:
    """Sometimes raising is the fix."""
    lab, before, after = trial.lab, trial.run(seen_at), trial.run(trial.lab.current)
    chain = outcomes.failure(after)[:1]
    if not chain or outcomes.is_own_assertion(chain) or outcomes.is_internal(chain[0]):
        return finding
    accepted = replace(trial.symptom, correct_error=chain[0])
    if twin := eager_twin(trial.script):
        eager = [outcomes.failure(lab.run(twin, place))[:1] for place in (seen_at, lab.current)]
        if all(each and matching.same_error(each[0], chain[0]) for each in eager):
            trial.symptom = accepted
            return noted(finding, f"It now raises what eager raises: {matching.headline(chain)}.")
    same_line = outcomes.crash_line(before) in [each.line for each in chain[0].frames if each.file == matching.SCRIPT]
    if trial.symptom.kind == SymptomKind.CRASH and same_line:
        trial.symptom = accepted
        return noted(finding, f"The line that crashed now raises {matching.headline(chain)}.")
    return finding


def _signature(trial: Trial, place: int) -> str | None:
    by_us = trial.symptom.check or trial.symptom.own_assertion
    chain = outcomes.failure(trial.run(place))
    return matching.signature(chain) if chain and not by_us else None


def _broken(finding: Finding, trial: Trial) -> Finding:
    lab, current = trial.lab, trial.lab.current
    shown, runs = trial.ratio(current)
    verdict, how = Verdict.REPRODUCES, "still shows the bug"
    if shown < runs:
        verdict, how = Verdict.FLAKY, f"shows the bug in {shown} of {runs} runs"
        trial.passes = min(repeats.passes_needed(shown, runs, trial.config.confidence, runs) or runs, runs)
        finding = replace(noted(finding, repeats.seed_note(trial, current)), ratio=(shown, runs))
    reported = min(lab.near or [current])
    span = bisection.span_of_broken(trial.probe, reported, current, trial.config.probes)
    introduced = None if span.introduced is None else lab.release(span.introduced)
    finding = noted(
        with_evidence(finding, trial),
        trial.hypothesis.doubt,
        f"It was fixed for a while, and came back in {introduced}." if span.regressed else "",
        "" if current else "With a single release there was no bisection.",
    )
    reason = f"torch {lab.release(current)} {how}: {_shown(trial, current)}."
    return replace(
        finding,
        verdict=verdict,
        reason=reason,
        introduced_in=introduced,
        regressed=span.regressed,
        signature=_signature(trial, current),
    )


def _shown(trial: Trial, place: int) -> str:
    by_error = trial.symptom.kind == SymptomKind.CRASH or not (trial.symptom.check or trial.symptom.own_assertion)
    return (outcomes.describe(trial.run(place)) if by_error else trial.symptom.description).rstrip(".…")


def _fixed(finding: Finding, trial: Trial, seen_at: int) -> Finding:
    lab = trial.lab
    span = bisection.span_of_fixed(trial.probe, trial.measured, lab.current, trial.config.probes)
    assert span.fixed is not None
    last = max(place for place, outcome in trial.measured.items() if outcome == Outcome.BUG)
    fixed_in, (shown, runs) = lab.release(span.fixed), trial.ratio(seen_at)
    passes = trial.ratio(lab.current)[1]
    finding = noted(
        replace(with_evidence(finding, trial), verdict=Verdict.FIXED, strong=True),
        f"It showed in {shown} of {runs} runs on {lab.release(seen_at)}, and in none of {passes} now." * (shown < runs),
        f"No release between {lab.release(last)} and {fixed_in} shows it or passes." * (span.fixed > last + 1),
    )
    cut_short = Outcome.CANNOT_RUN in trial.outcomes(lab.current)
    crash_to_error = trial.symptom.correct_error and trial.symptom.kind == SymptomKind.CRASH
    finding = weakened(
        finding,
        trial.hypothesis.doubt,
        f"Some runs on {lab.release(lab.current)} could not finish." if cut_short else "",
        "Whether that error is the right answer is for a maintainer to say." if crash_to_error else "",
    )
    return replace(
        finding,
        reason=f"The bug shows on {lab.release(last)} ({_shown(trial, last)}), and the script passes from {fixed_in}.",
        fixed_in=fixed_in,
        introduced_in=None if span.introduced is None else lab.release(span.introduced),
        signature=_signature(trial, last),
    )
