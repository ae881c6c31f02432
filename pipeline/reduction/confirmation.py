"""The last word on a reduced script: it must show the bug as a maintainer will run it, cold and with any seed."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace

from minimize.oracle import CheckResult
from minimize.tidy import formatted
from pipeline.reduction.oracle import OracleCheck, SameBug
from pipeline.scripts import source
from store.runs import Mode

_SEED = "torch.manual_seed(0)"  # the seed with which the search saw the bug
_CONTROL_SEED = 2  # one that the search has not used


def _shows(bug: OracleCheck, script: str, seed: int) -> bool:
    return bug.accepts(bug.setting.run(script, seed), script)


@dataclass
class Confirmation:
    oracle: SameBug
    repeats: int
    workers: Executor
    _begun: dict[str, str | None] = field(default_factory=dict)
    _cold: dict[str, Future[CheckResult]] = field(default_factory=dict)
    _warm_runs: int = 0

    @property
    def runs(self) -> int:
        return self._warm_runs + sum(future.result().runs for future in self._cold.values())

    def begin(self, text: str, *, sort_imports: bool = True) -> str | None:
        """Makes the warm runs, and starts the cold one. Returns ``text`` as it will be handed over if that holds."""
        laid_out = formatted(text, sort_imports=sort_imports)
        if laid_out not in self._begun:
            script = self._begun[laid_out] = self._with_any_seed(text, sort_imports)
            if script:
                bug = self.oracle.bug
                cold = replace(bug, setting=replace(bug.setting, mode=Mode.COLD, seconds=None), needed=1)
                self._cold[script] = self.workers.submit(cold, script)
        return self._begun[laid_out]

    def _with_any_seed(self, text: str, sort_imports: bool) -> str | None:
        """Laid out for reading, and seeded if the reduced inputs show the bug only by luck."""
        script, bug = formatted(text, sort_imports=sort_imports), self.oracle.bug
        if not self.oracle.admits(script):
            return None
        if bug.seeds > 1:
            return script  # a flaky bug's rate was measured at every step
        controls = [check for check in (self.oracle.eager, self.oracle.good) if check]
        of_bug = [self.workers.submit(_shows, bug, script, seed) for seed in range(1, self.repeats)]
        of_controls = [self.workers.submit(_shows, control, script, _CONTROL_SEED) for control in controls]
        self._warm_runs += len(of_bug) + len(of_controls)
        if not all(future.result() for future in of_controls):
            return None  # a seed would only hide that its check is unfair
        if all(future.result() for future in of_bug):
            return script
        seedable = "torch" in source.imported_modules(text) and "manual_seed" not in text
        return self._with_any_seed(source.after_imports(text, _SEED), sort_imports) if seedable else None

    def _confirmed(self, text: str) -> str | None:
        """With its imports sorted, unless the bug depends on their order."""
        scripts = (self.begin(text, sort_imports=is_sorted) for is_sorted in (True, False))
        return next((script for script in scripts if script and self._cold[script].result().holds), None)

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
