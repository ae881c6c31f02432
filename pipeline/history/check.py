"""Runs every proven script on a build, and says what differs from the base. It changes no finding."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass

from packaging.version import Version

from pipeline.environments.allowance import load_allowance
from pipeline.errors import SandboxError
from pipeline.execution.layers import Layers
from pipeline.execution.local_runs import LocalRunner
from pipeline.execution.runs import RunLog
from pipeline.history.differences import Difference, Seen, difference
from pipeline.history.proven import Proven
from pipeline.history.quests import with_layers_of
from pipeline.history.targets import Target
from pipeline.scripts.demands import uses_inductor
from pipeline.scripts.imports import needed_modules
from pipeline.symptoms import failures
from store.checks import Check, Checked
from store.findings import Outcome
from store.issues import Issue
from store.runs import Capability, Environment

_SCRIPTS_PER_WRITE = 200
_UNSTEADY = "its runs disagree with each other"


@dataclass(frozen=True)
class _Trial:
    """One script on one build."""

    proven: Proven
    environment: Environment
    runner: LocalRunner

    def _seen(self, attempt: int, *, cold: bool = False) -> Seen:
        try:
            [run] = self.runner([self.proven.job(self.environment, attempt, cold=cold)])
        except SandboxError:  # a build that cannot compile at all gets no server that has been warmed up for that
            [run] = self.runner([self.proven.job(self.environment, attempt, cold=True)])
        return Seen(self.proven.outcome(run), run)

    def _first_failure(self, attempts: int, *, cold: bool = False) -> Seen:
        """Or the last run, if all pass."""
        for attempt in range(attempts):
            if (seen := self._seen(attempt, cold=cold)).outcome != Outcome.PASS:
                break
        return seen

    def look(self, *, cold: bool = False) -> Seen:
        return self._first_failure(self.proven.passes if self.proven.is_flaky else 1, cold=cold)

    def confirms(self, outcome: Outcome) -> bool:
        if outcome != Outcome.PASS:
            return self.look(cold=True).outcome == outcome
        return self._first_failure(self.proven.passes).outcome == self._seen(0, cold=True).outcome == Outcome.PASS


class Checker:
    def __init__(self, log: RunLog, build: Target, base: Target | None, say: Callable[[str], None]) -> None:
        """With no ``base``, each script is compared with its own finding."""
        self._log, self._build, self._base = log, build, base
        self._allowance = load_allowance(log.config.environments)
        self._layers = Layers(log.config, lambda: nullcontext(log.workers.local_sandbox()), say)

    def check(self, scripts: Sequence[Proven], update: Callable[[int], None]) -> Check:
        lists: dict[Difference, list[Checked]] = {kind: [] for kind in Difference}
        for start in range(0, len(scripts), _SCRIPTS_PER_WRITE):
            page = scripts[start : start + _SCRIPTS_PER_WRITE]
            issues = {issue.key: issue for issue in self._log.store.issues.get([each.finding.key for each in page])}
            pool = ThreadPoolExecutor((os.cpu_count() or 1) + 1)
            try:
                results = pool.map(self._compare, page, [issues[proven.finding.key] for proven in page])
                for done, (kind, checked) in enumerate(results, start + 1):
                    lists[kind].append(checked)
                    update(done)
            finally:
                pool.shutdown(cancel_futures=True)
                self._log.save()
        found = {kind.value: tuple(checked) for kind, checked in lists.items()}
        return Check(self._build.name, self._base.name if self._base else "", notes=self._build.notes, **found)

    def _trial(self, proven: Proven, target: Target) -> _Trial:
        packages = self._allowance.for_modules(needed_modules(proven.script))
        layered = self._layers.over(target.beneath or target.environment, packages)
        return _Trial(proven, with_layers_of(layered, target.environment), LocalRunner(self._log))

    def _compare(self, proven: Proven, issue: Issue) -> tuple[Difference, Checked]:
        finding, build = proven.finding, self._trial(proven, self._build)
        base = self._trial(proven, self._base) if self._base else None
        standing = Seen(Outcome.BUG if finding.verdict.still_broken else Outcome.PASS)
        before, after = base.look() if base else standing, build.look()
        base_release = base.environment.release if base else finding.measured.current or "0"
        kind = difference(before, after, is_older=Version(build.environment.release) < Version(base_release))
        was, now = _ending(before, proven), _ending(after, proven)
        is_scalar = uses_inductor(proven.script) and Capability.VECTORS not in build.environment.capabilities
        if kind == Difference.FIXES and is_scalar:
            kind, now = Difference.UNJUDGED, "it passes, but Inductor writes no vector code here, which hides such bugs"
        if kind not in (Difference.UNCHANGED, Difference.UNJUDGED):
            if not build.confirms(after.outcome):
                kind, now = Difference.UNJUDGED, _UNSTEADY
            elif base and not base.confirms(before.outcome):
                kind, was = Difference.UNJUDGED, _UNSTEADY
        lost = kind == Difference.UNJUDGED and before.outcome != Outcome.CANNOT_RUN and was != _UNSTEADY
        checked = Checked(
            *issue.key, issue.title, issue.url, issue.closed, before.outcome, after.outcome, was, now, lost
        )
        return kind, checked


def _ending(seen: Seen, proven: Proven) -> str:
    if seen.outcome == Outcome.PASS:
        return "passes"
    if seen.run and not seen.run.succeeded:
        return failures.describe(seen.run)
    if seen.outcome == Outcome.BUG:
        return proven.finding.measured.observed_error or proven.symptom.description
    return "it does not get past the statement that showed the bug"
