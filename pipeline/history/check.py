"""Runs every proven script on a build, and says what differs from the base. It changes no finding."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from packaging.version import Version

from pipeline.errors import SandboxError
from pipeline.execution.executor import Executor
from pipeline.execution.issue_runs import IssueRuns
from pipeline.history.bisections import with_layers_of
from pipeline.history.differences import BuildOutcome, CheckDifference, difference
from pipeline.history.proven import Proven
from pipeline.history.targets import Target
from pipeline.sandbox.jobs import Job
from pipeline.scripts.demands import uses_inductor
from pipeline.scripts.imports import needed_modules
from pipeline.symptoms import failures
from pipeline.verdict.evidence import Hypothesis
from pipeline.verdict.trial import Trial
from store.checks import Check, Checked
from store.findings import Outcome
from store.issues import Issue
from store.repros import Repro
from store.runs import Capability, Mode, Run

_SCRIPTS_PER_WRITE = 200
_UNSTEADY = "its runs disagree with each other"


def _seen(trial: Trial) -> BuildOutcome:
    [outcome] = trial.probe([trial.runs.current])
    return BuildOutcome(outcome, trial.run(trial.runs.current))


def _holds_up(trial: Trial, outcome: Outcome, passes: int) -> bool:
    """Whether a new process ends alike. A pass must also be repeated ``passes`` times."""
    if outcome != Outcome.PASS:
        trial.go_cold()
        return _seen(trial).outcome == outcome
    trial.passes = passes
    return _seen(trial).outcome == Outcome.PASS and trial.sample([trial.runs.current], cold=True) == [Outcome.PASS]


class Checker:
    def __init__(self, executor: Executor, build: Target, base: Target | None) -> None:
        """With no ``base``, each script is compared with its own finding."""
        self._executor, self._build, self._base = executor, build, base

    def check(self, scripts: Sequence[Proven], update: Callable[[int], None]) -> Check:
        lists: dict[CheckDifference, list[Checked]] = {kind: [] for kind in CheckDifference}
        for start in range(0, len(scripts), _SCRIPTS_PER_WRITE):
            page = scripts[start : start + _SCRIPTS_PER_WRITE]
            issues = {
                issue.key: issue for issue in self._executor.store.issues.get([proven.finding.key for proven in page])
            }
            pool = ThreadPoolExecutor((os.cpu_count() or 1) + 1)
            try:
                results = pool.map(self._compare, page, [issues[proven.finding.key] for proven in page])
                for done, (kind, checked) in enumerate(results, start + 1):
                    lists[kind].append(checked)
                    update(done)
            finally:
                pool.shutdown(cancel_futures=True)
                self._executor.save_runs()
        found = {kind.value: tuple(checked) for kind, checked in lists.items()}
        return Check(self._build.name, self._base.name if self._base else "", notes=self._build.notes, **found)

    def _trial(self, proven: Proven, target: Target) -> Trial:
        layered = self._executor.with_packages(target.beneath or target.environment, needed_modules(proven.script))
        environment, runner = with_layers_of(layered, target.environment), self._executor.runner()

        def run_cold_if_need_be(jobs: list[Job], /) -> list[Run]:
            try:
                return runner(jobs)
            except SandboxError:  # a build that cannot compile at all gets no server that has been warmed up for that
                return runner([replace(job, mode=Mode.COLD) for job in jobs])

        trial = Trial(
            Hypothesis(Repro.of(proven.script), proven.symptom),
            IssueRuns([environment], run_cold_if_need_be, None),
            proven.config,
            job=lambda _, attempt, cold: proven.job(environment, attempt, cold=cold),
        )
        trial.passes = proven.passes if proven.is_flaky else 1
        return trial

    def _compare(self, proven: Proven, issue: Issue) -> tuple[CheckDifference, Checked]:
        finding, build = proven.finding, self._trial(proven, self._build)
        base = self._trial(proven, self._base) if self._base else None
        standing = BuildOutcome(Outcome.BUG if finding.verdict.still_broken else Outcome.PASS)
        before, after = _seen(base) if base else standing, _seen(build)
        base_release = base.runs.current if base else finding.measured.current or "0"
        kind = difference(before, after, is_older=Version(build.runs.current) < Version(base_release))
        was, now = _ending(before, proven), _ending(after, proven)
        is_scalar = uses_inductor(proven.script) and Capability.VECTORS not in self._build.environment.capabilities
        if kind == CheckDifference.FIXES and is_scalar:
            kind, now = (
                CheckDifference.UNJUDGED,
                "it passes, but Inductor writes no vector code here, which hides such bugs",
            )
        if kind not in (CheckDifference.UNCHANGED, CheckDifference.UNJUDGED):
            if not _holds_up(build, after.outcome, proven.passes):
                kind, now = CheckDifference.UNJUDGED, _UNSTEADY
            elif base and not _holds_up(base, before.outcome, proven.passes):
                kind, was = CheckDifference.UNJUDGED, _UNSTEADY
        lost = kind == CheckDifference.UNJUDGED and before.outcome != Outcome.CANNOT_RUN and was != _UNSTEADY
        checked = Checked(
            *issue.key, issue.title, issue.url, issue.closed, before.outcome, after.outcome, was, now, lost
        )
        return kind, checked


def _ending(seen: BuildOutcome, proven: Proven) -> str:
    if seen.outcome == Outcome.PASS:
        return "passes"
    if seen.run and not seen.run.succeeded:
        return failures.describe(seen.run)
    if seen.outcome == Outcome.BUG:
        return proven.finding.measured.observed_error or proven.symptom.description
    return "it does not get past the statement that showed the bug"
