"""What a person or a program needs to work on one issue at a time. Its environments stay warm while it is open."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.actions.drafting import draft
from pipeline.config import Config
from pipeline.environments.versions import check_request, matches
from pipeline.errors import UserError
from pipeline.execution.cluster import ray_session
from pipeline.execution.issue_runs import IssueRuns
from pipeline.execution.local_runs import LocalRunner, run_here
from pipeline.execution.machine import Machine, open_machine
from pipeline.execution.runs import RunLog
from pipeline.scripts.imports import needed_modules
from pipeline.sweep import classifying, inputs
from pipeline.sweep.builds import Parted
from pipeline.sweep.locking import sweeping
from pipeline.sweep.progress import Reporter
from pipeline.sweep.running import Investigation
from pipeline.verdict.lone import bisect_script
from store.findings import Finding
from store.issues import IssueKey
from store.repros import Repro
from store.runs import Environment, Run
from store.store import Store
from store.submissions import Submission

if TYPE_CHECKING:
    from pipeline.reduction.minimizer import Minimized

MOST_SUBMISSIONS = 20  # for one issue; each sweep proves them all
_TRIES = 5
_ONE_ISSUE = ("submit ", "scrub ")  # how the source of a sweep of one issue begins


class Workbench:
    """Any thread may use it. Its caller has reviewed each script that is not a submission."""

    def __init__(self, config: Config, workers: Machine, choose: Callable[[], None]) -> None:
        self._config, self._workers, self._choose = config, workers, choose
        self._choosing, self._writing, self._minimizing = threading.Lock(), threading.Lock(), threading.Lock()

    @property
    def ladder(self) -> Sequence[Environment]:
        with self._choosing:
            if not self._workers.ladder:
                self._choose()
        return self._workers.ladder

    @property
    def has_gpu(self) -> bool:
        return bool(self.ladder) and self._workers.gpus > 0

    def _environments(self, script: str, releases: Sequence[str]) -> list[Environment]:
        """Those of ``releases``, or all, oldest first and with the allowed packages that the script imports."""
        names = [environment.release for environment in self.ladder]
        chosen = set()
        for request in map(check_request, releases):
            if not (matching := [name for name in names if matches(name, request)]):
                raise UserError(f"torch {request} is not among the releases in use: {', '.join(names)}.")
            chosen.add(matching[-1])
        ladder = self._workers.ladder_with(needed_modules(script))
        return [environment for environment in ladder if environment.release in chosen or not releases]

    def run(self, script: str, releases: Sequence[str] = ()) -> list[Run]:
        """Exactly this text, once on each release. Nothing is looked up or stored."""
        sandbox = self._workers.local_sandbox()
        runs = IssueRuns(
            self._environments(script, releases), lambda jobs: run_here(sandbox, jobs), None, self._workers.gpus
        )
        return runs.make([runs.job(script, release) for release in runs.releases])

    def bisect(self, store: Store, repro: Repro, error: str | None) -> Finding:
        ladder = self._environments(repro.script, ())
        runner = LocalRunner(log := RunLog(store, self._workers, self._config))
        try:
            return bisect_script(
                repro, error, IssueRuns(ladder, runner, None, self._workers.gpus), self._config.verdict
            )
        finally:
            store.runs.save_environments(self.ladder)
            log.save()

    def minimize(self, script: str, release: str, good: str | None) -> "Minimized":
        """The symptom is however ``script`` fails on ``release``."""
        from pipeline.reduction.calibration import Subject
        from pipeline.reduction.minimizer import minimize  # libcst is slow to import

        [bad] = self._environments(script, [release])
        passing = self._environments(script, [good])[0] if good else None
        if passing == bad:
            raise UserError(f"torch {bad.release} cannot be both the failing release and the good one.")
        with self._minimizing, ray_session(self._config.sweep.cpus):
            return minimize(Subject(script, bad, passing), self._workers.local_sandbox(), self._config)

    def submit(self, store: Store, key: IssueKey, submission: Submission) -> None:
        """Stores it, and gives the issue the finding and the proposal that a sweep would."""
        _ = self.ladder, self._workers.local_sandbox()  # so that nothing is stored if nothing can be run
        with self._writing:
            earlier = store.submissions.of(key)
            if submission not in earlier and len(earlier) >= MOST_SUBMISSIONS:
                raise UserError(f"{key} has {MOST_SUBMISSIONS} submissions, which is the limit. Withdraw some first.")
            store.submissions.add(key, submission, datetime.now(UTC))
            if submission not in store.submissions.of(key):
                raise UserError(f"This very submission was withdrawn from {key}.")
            if not any(self._sweep(store, key) for _ in range(_TRIES)):
                raise UserError(f"{key} keeps changing. The submission is stored, and the next sweep judges it.")

    def _sweep(self, store: Store, key: IssueKey) -> bool:
        """False if the issue changed meanwhile, as by another submission, so that the finding was not kept."""
        workers, config, now = self._workers, self._config, datetime.now(UTC)
        with sweeping(store, [key], alone=False) as marker:
            store.runs.save_environments(self.ladder)
            number = store.sweeps.start(f"submit {key}", [each.release for each in self.ladder], now, 1)
            marker.note(id=number, stage="Running")
            case = classifying.classify_one(store, key, now, config, has_gpu=workers.gpus > 0)
            case = inputs.RunInputs(config, workers).added_to(case)
            if case.modules and not config.environments.build_layers:  # it may go without an allowed package
                case = replace(case, finding=inputs.provisional(case.finding))
            log = RunLog(store, workers, config, number)
            try:
                finding = Investigation.of(case, workers).carry_out(LocalRunner(log))
            finally:
                log.save()
            outdated = inputs.save_unless_outdated(store, [finding], number)
            draft(store, config, [key], now)
            store.sweeps.update(number, 1, 1, datetime.now(UTC))
        return not outdated


def releases_of(store: Store) -> Sequence[str]:
    """Those of its last sweep of a backlog, or else of one issue. With them, a later sweep makes no new run."""
    sweeps = [sweep for sweep in store.sweeps.all() if sweep.releases]
    whole = [sweep for sweep in sweeps if not sweep.source.startswith(_ONE_ISSUE)]
    return (whole or sweeps)[-1].releases if sweeps else ()


@contextmanager
def open_workbench(
    config: Config, store: Path, releases: Sequence[str], reporter: Reporter, *, with_builds: bool = False
) -> Iterator[Workbench]:
    """No script can see the folder ``store``. A finding rests on releases, so other builds must be asked for."""

    def choose() -> None:
        workers.choose(releases, reporter.say)
        workers.use(workers.ladder if with_builds else Parted.of(workers.ladder).releases)
        if not workers.ladder:
            raise UserError("A finding rests on releases, and only nightlies or own builds are in use. Name a release.")

    with open_machine(config, [store.expanduser().absolute()], lingers=True) as workers:
        yield Workbench(config, workers, choose)
