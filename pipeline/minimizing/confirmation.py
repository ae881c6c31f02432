"""The last word on a reduced script: it must show the bug as a maintainer will run it, cold and with any seed."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace

from minimize.oracle import Answer
from minimize.tidy import formatted
from pipeline.minimizing.oracle import Check, SameBug
from pipeline.repro import source
from store.runs import Mode

_SEED = "torch.manual_seed(0)"  # the seed with which the search saw the bug
_CONTROL_SEED = 2  # one that the search has not used


def _shows(bug: Check, script: str, seed: int) -> Answer:
    return Answer(bug.accepts(bug.setting.run(script, seed), script))


@dataclass(frozen=True)
class _Trials:
    of_bug: list[Future[Answer]]
    of_controls: list[Future[Answer]]


def _hold(trials: Sequence[Future[Answer]]) -> bool:
    return all(each.result().holds for each in trials)


@dataclass
class Confirmation:
    oracle: SameBug
    repeats: int
    workers: Executor
    _trials: dict[str, _Trials] = field(default_factory=dict)

    @property
    def runs(self) -> int:
        return sum(trial.result().runs for each in self._trials.values() for trial in each.of_bug + each.of_controls)

    def begin(self, text: str) -> str:
        """Starts the runs for ``text``, and returns it as it will be handed over if they hold."""
        script = formatted(text)
        if script not in self._trials and self.oracle.admits(script):
            bug, submit = self.oracle.bug, self.workers.submit
            cold = replace(bug, setting=replace(bug.setting, mode=Mode.COLD, seconds=None), needed=1)
            # A flaky bug's rate was measured at every step.
            seeds = range(1, self.repeats) if bug.seeds == 1 else ()
            controls = [each for each in (self.oracle.eager, self.oracle.good) if each and seeds]
            self._trials[script] = _Trials(
                [submit(cold, script), *(submit(_shows, bug, script, seed) for seed in seeds)],
                [submit(_shows, each, script, _CONTROL_SEED) for each in controls],
            )
        return script

    def _confirmed(self, text: str) -> str | None:
        """Laid out for reading, and seeded if the reduced inputs show the bug only by luck.

        One that passes its controls only by luck is given up: a seed would hide that its check is unfair.
        """
        trials = self._trials.get(script := self.begin(text))
        if not trials or not _hold(trials.of_controls):
            return None
        if _hold(trials.of_bug):
            return script
        seedable = "torch" in source.imported_modules(text) and "manual_seed" not in text and self.oracle.bug.seeds == 1
        return self._confirmed(source.after_imports(text, _SEED)) if seedable else None

    def latest(self, history: Sequence[str]) -> tuple[str | None, bool]:
        """A confirmed script from as late in the search as bisection finds one, and whether it is the very last."""
        if script := self._confirmed(history[-1]):
            return script, True
        best, low, high = None, 0, len(history) - 1
        while high - low > 1:
            middle = (low + high) // 2
            if script := self._confirmed(history[middle]):
                best, low = script, middle
            else:
                high = middle
        return best, False
