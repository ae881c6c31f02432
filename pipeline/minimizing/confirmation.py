"""The last word on a reduced script: it must show the bug as a maintainer will run it, cold and with any seed."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

from minimize.tidy import formatted
from pipeline.minimizing.oracle import Check, SameBug
from pipeline.repro import source
from store.runs import Mode

_SEED = "torch.manual_seed(0)"  # the seed with which the search saw the bug


def _shows(bug: Check, script: str, seed: int) -> bool:
    return bug.accepts(bug.setting.run(script, seed), script)


@dataclass
class Confirmation:
    oracle: SameBug
    repeats: int
    workers: Executor
    runs: int = field(default=0, init=False)

    def _holds(self, script: str) -> bool:
        if not self.oracle.admits(script):
            return False
        bug = self.oracle.bug
        cold = replace(bug, setting=replace(bug.setting, mode=Mode.COLD, seconds=None), needed=1)
        # A flaky bug's rate was measured at every step.
        seeds = range(1, self.repeats) if bug.seeds == 1 else ()
        first = self.workers.submit(cold, script)
        others = [self.workers.submit(_shows, bug, script, seed) for seed in seeds]
        controls = [each for each in (self.oracle.eager, self.oracle.good) if each and seeds]
        others += [self.workers.submit(_shows, each, script, 1) for each in controls]
        self.runs += first.result().runs + len(others)
        return all([first.result().holds, *(each.result() for each in others)])

    def _confirmed(self, text: str) -> str | None:
        """Laid out for reading, and seeded if the reduced inputs show the bug only by luck."""
        script = formatted(text)
        if self._holds(script):
            return script
        if "torch" in source.imported_modules(text) and "manual_seed" not in text and self.oracle.bug.seeds == 1:
            seeded = formatted(source.after_imports(text, _SEED))
            return seeded if self._holds(seeded) else None
        return None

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
