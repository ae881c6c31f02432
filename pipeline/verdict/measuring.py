"""The runs that follow the first showing of a bug: repeats, new processes, and bisection."""

from pipeline.scripts.demands import is_steady
from pipeline.verdict import bisection
from pipeline.verdict.chance import passes_needed
from pipeline.verdict.trial import Trial
from store.findings import Outcome
from store.repros import Source
from store.symptoms import SymptomKind

_SLOW = (SymptomKind.HANG, SymptomKind.MEMORY)  # each run goes on to the limit


def measure(trial: Trial, shown_on: str) -> bool:
    """Makes all the runs that a verdict needs. False if it turns out that new processes never show the bug."""
    current = trial.runs.current
    doubts_fork = _may_be_the_forks_doing(trial)
    if trial.outcome(current) == Outcome.PASS and doubts_fork:
        trial.prefetch_cold([current, shown_on], _repeats(trial))
    holds = repeat(trial, current)
    if holds and trial.outcome(current) == Outcome.PASS:
        holds = repeat(trial, shown_on, cold_too=doubts_fork)
    if not holds:
        showing = (release for release in (current, *trial.runs.outward) if trial.probe([release]) == [Outcome.BUG])
        found = next(showing, None)
        return found is not None and measure(trial, found)
    if trial.outcome(current) == Outcome.PASS:
        _rule_out_luck(trial, shown_on)
    if trial.outcome(current) == Outcome.PASS:
        bisection.probe_fixed(trial.probe, trial.runs.releases, trial.measured, trial.config.probes)
    elif trial.outcome(current) == Outcome.BUG:
        _measure_broken(trial)
    return True


def _may_be_the_forks_doing(trial: Trial) -> bool:
    """An error or a result that the report describes has been seen in a new process: the reporter's."""
    hypothesis = trial.hypothesis
    is_reporters = hypothesis.symptom.reported and hypothesis.repro.origin.source in (Source.THREAD, Source.FILE)
    return not is_reporters or hypothesis.symptom.kind in (SymptomKind.CRASH, *_SLOW)


def repeat(trial: Trial, release: str, *, cold_too: bool = True) -> bool:
    """Repeats a release's run, warm and cold. False if the two differ for good, and the trial must start over."""
    config = trial.config
    is_slow, repeats = trial.hypothesis.symptom.kind in _SLOW, _repeats(trial)
    warm = set(trial.sample([release], range(1 if _is_steady(trial) else repeats)))
    if warm.isdisjoint((Outcome.BUG, Outcome.PASS)) and not trial.ratio(release)[0]:
        return True  # nothing will be proposed from it, so it needs no cold run
    if not cold_too and trial.ratio(release)[0] == trial.ratio(release)[1]:
        return True
    [cold] = trial.sample([release], range(repeats, repeats + 1), cold=True)
    if warm != {cold}:
        warm = set(trial.sample([release], range(repeats)))
    shown, runs = trial.ratio(release)  # earlier attempts may have disagreed with these
    if is_slow or (warm == {cold} and shown in (0, runs)):
        return True
    may_be_the_fork = warm != {cold} and len(warm) == 1 and not trial.cold
    if may_be_the_fork and set(trial.sample([release], range(repeats), cold=True)) == {cold}:
        trial.go_cold()
        return False
    trial.sample([release], range(config.flaky_runs - 1))
    return True


def _repeats(trial: Trial) -> int:
    return 1 if trial.hypothesis.symptom.kind in _SLOW else trial.config.repeats


def _is_steady(trial: Trial) -> bool:
    """Whether more warm runs could only say the same. A crash depends on what lies in memory."""
    script = trial.hypothesis.repro.script
    is_plain = trial.hypothesis.symptom.kind != SymptomKind.CRASH and trial.passes == 1
    return is_plain and bool(script) and is_steady(script) and not trial.runs.gpus_for(script)


def _rule_out_luck(trial: Trial, shown_on: str) -> None:
    shown, runs = trial.ratio(shown_on)
    passes = passes_needed(shown, runs, trial.config.confidence, trial.config.max_passes)
    if shown < runs and passes:
        trial.passes = passes
        trial.probe([trial.runs.current])


def _measure_broken(trial: Trial) -> None:
    config, runs = trial.config, trial.runs
    shown, made = trial.ratio(runs.current)
    if shown < made:
        trial.passes = passes_needed(shown, made, config.confidence, made) or made
        showing = trial.run(runs.current)
        unused_attempts = range(config.max_passes, config.max_passes + config.repeats)
        again = trial.with_seed_of(showing, unused_attempts)
        trial.fixed_seed = showing.key.seed, again.count(Outcome.BUG), len(again)
    reported = min(runs.near or [runs.current], key=runs.releases.index)
    bisection.probe_broken(trial.probe, runs.releases, reported, config.probes)
