"""Repeats the runs that decide a verdict, and works out how many passes rule out luck."""

from pipeline.verdict.trial import Trial
from store.findings import Outcome, SymptomKind


def passes_needed(shown: int, runs: int, confidence: float, most: int) -> int | None:
    """How many passes in a row a bug that showed in ``shown`` of ``runs`` would give only by a small chance.

    The rate is itself a measurement, so this averages over the rates that could have given it (a flat prior).
    """
    chance = 1.0
    for passes in range(most):
        chance *= (runs - shown + 1 + passes) / (runs + 2 + passes)
        if chance <= 1 - confidence:
            return passes + 1
    return None


def repeat(trial: Trial, place: int) -> bool:
    """Repeats a release's run, warm and cold. False if the two differ for good, and the trial must start over."""
    config = trial.config
    slow = trial.symptom.kind in (SymptomKind.HANG, SymptomKind.MEMORY)  # each run would go on to the limit
    repeats = 1 if slow else config.repeats
    warm = set(trial.sample([place], range(repeats)))
    [cold] = trial.sample([place], range(repeats, repeats + 1), cold=True)
    shown, runs = trial.ratio(place)  # earlier attempts may have disagreed with these
    if (warm == {cold} and shown in (0, runs)) or slow:
        return True
    if (
        warm != {cold}
        and len(warm) == 1
        and not trial.cold
        and set(trial.sample([place], range(repeats), cold=True)) == {cold}
    ):
        trial.go_cold()
        return False
    trial.sample([place], range(config.flaky_runs - 1))
    return True


def seed_note(trial: Trial, place: int) -> str:
    """Whether fixed torch and hash seeds make a flaky bug certain."""
    seed, config = trial.run(place).key.seed, trial.config
    attempts = range(config.max_passes, config.max_passes + config.repeats)  # numbers that no other repeat uses
    runs = trial.lab.make([trial.lab.job(trial.script, place, each, cold=True, seed=seed) for each in attempts])
    shown = [trial.judge(run) for run in runs].count(Outcome.BUG)
    return f"With torch.manual_seed({seed}) and PYTHONHASHSEED={seed} it showed in {shown} of {len(runs)} runs."
