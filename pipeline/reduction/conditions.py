"""What a bug needs in order to show. Without a condition, the minimized script and the original both passed."""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import product

from minimize import factors
from pipeline.reduction.calibration import Original
from pipeline.reduction.oracle import OracleCheck, SameBug
from pipeline.scripts import checks
from pipeline.symptoms import obstacles
from store.symptoms import Symptom, SymptomKind

_DIAGNOSED = ("backend", "dynamic shapes")  # the factors that a diagnosis has varied


def _all_pass(bug: OracleCheck, scripts: Sequence[str]) -> tuple[bool, int]:
    """Whether they pass with every seed that the bug is measured with, and how many runs that took to learn."""
    for made, (script, seed) in enumerate(product(scripts, range(bug.seeds)), 1):
        run = bug.setting.run(script, seed)
        if not run.succeeded or obstacles.obstacle(run):
            return False, made
    return True, len(scripts) * bug.seeds


class Conditions:
    """The runs start at once, so that they share the workers with the script's confirmation."""

    def __init__(self, script: str, subject: Original, oracle: SameBug, symptom: Symptom, workers: Executor) -> None:
        bug, original = oracle.bug, subject.script
        # A variant of these would pass by raising any error at all, or by printing anything else.
        open_ended = symptom.check == checks.WRONG_OUTPUT and checks.OTHER_OUTPUT not in script
        flippable = symptom.kind != SymptomKind.MISSING_ERROR and not open_ended
        self._compiler = (
            factors.compiler_of(script) if flippable and oracle.eager and not subject.is_diagnosed else None
        )
        of_original = {flip.needs: flip.script for flip in factors.flips(original) if oracle.admits(flip.script)}
        flips = [flip for flip in factors.flips(script) if flip.needs in of_original and oracle.admits(flip.script)]
        flips = [flip for flip in flips if not (subject.is_diagnosed and flip.factor in _DIAGNOSED)]
        variants = {flip: list(dict.fromkeys((flip.script, of_original[flip.needs]))) for flip in flips if flippable}
        self._trials = [(flip, workers.submit(_all_pass, bug, scripts)) for flip, scripts in variants.items()]

    def found(self) -> tuple[str, ...]:
        """A phrase for each."""
        phrases = [f"{flip.needs} (passes {flip.how})" for flip, trial in self._trials if trial.result()[0]]
        if self._compiler:
            phrases.insert(0, f"{self._compiler} (passes in eager mode)")  # the oracle has made that run
        return tuple(phrases)

    @property
    def runs(self) -> int:
        return sum(trial.result()[1] for _, trial in self._trials)
