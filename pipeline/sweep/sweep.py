"""A sweep: stored issues in, findings out. It can be killed at any moment, and the next one goes on from there."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pipeline.actions.drafting import draft
from pipeline.config import Config
from pipeline.execution.probe import is_probed
from pipeline.execution.runs import RunLog
from pipeline.execution.workers import Workers, open_workers
from pipeline.history.stage import check_means
from pipeline.proposers.assist.endpoint import Endpoint
from pipeline.stats import date_releases
from pipeline.sweep import classifying, inputs, ordering
from pipeline.sweep.assisting import Assisted, Assisting
from pipeline.sweep.builds import Parted
from pipeline.sweep.deepening import deepen
from pipeline.sweep.digest import write_digest
from pipeline.sweep.locking import Marker, sweeping
from pipeline.sweep.progress import Reporter
from pipeline.sweep.shifts import Shifts
from pipeline.triage.triage import Case, Context
from store.culprits import Depth
from store.findings import Finding, Inputs, Verdict
from store.issues import IssueKey
from store.runs import Environment
from store.store import Store

_FINDINGS_PER_WRITE = 2000


@dataclass(frozen=True)
class SweepOptions:
    releases: Sequence[str] = ()  # empty for the configured ones, or all that are installed
    run: bool = True
    minimize: bool = True
    reverify: bool = False
    as_of: datetime | None = None  # the day from which "recent" and "stale" are counted
    address: str | None = None  # of a Ray cluster
    budget: timedelta | None = None
    alone: bool = True  # refuse to start beside another sweep
    assist: Endpoint | None = None  # the model to ask about undecided issues
    depth: Depth | None = None  # in place of the setting history.to. It is then not held to history.budget_minutes
    hidden: Sequence[Path] = ()  # from scripts, as the store is


@dataclass(frozen=True)
class SweepResult:
    id: int
    keys: Sequence[IssueKey]
    releases: tuple[str, ...]  # empty when nothing was to be run
    runs: int  # that were made, and not found in the store
    unfinished: int  # issues that the budget left for the next sweep
    builds: tuple[str, ...] = ()  # the nightlies and own builds that it had beside the releases
    assisted: Assisted | None = None
    set_aside: tuple[str, ...] = ()  # a sentence for each GPU that kept faulting


def _now(options: SweepOptions) -> datetime:
    return options.as_of or datetime.now(UTC)


def sweep(
    store: Store,
    config: Config,
    keys: Sequence[IssueKey],
    options: SweepOptions | None = None,
    source: str = "the store",
    reporter: Reporter | None = None,
) -> SweepResult:
    """Gives each of ``keys``, which are in the store, an up-to-date finding and the proposal that follows from it."""
    options, reporter = options or SweepOptions(), reporter or Reporter()
    deadline = time.monotonic() + (options.budget.total_seconds() if options.budget else math.inf)
    check_means(config, (options.depth or config.history.to) if options.run else Depth.RELEASE)
    with sweeping(store, keys, alone=options.alone) as marker:
        with open_workers(
            config, options.address or config.sweep.address or None, [store.folder, *options.hidden]
        ) as workers:
            if options.run:
                workers.choose(options.releases, reporter.say, early=True)
                workers.start_probing()
                store.runs.save_environments(filter(is_probed, workers.ladder))
            parted = Parted.of(workers.ladder)
            workers.use(parted.releases)
            releases = tuple(environment.release for environment in parted.releases)
            number = store.sweeps.start(source, releases, datetime.now(UTC), len(keys))
            marker.note(id=number, stage="Reading")
            under_way = _Sweep(store, config, options, workers, reporter, marker, number, len(keys), deadline)
            before = store.findings.latest()
            with closing(under_way.shifts):
                unfinished = under_way.carry_out(keys, parted)
        draft(store, config, keys, _now(options))
        store.sweeps.update(number, len(keys) - unfinished, len(keys), datetime.now(UTC))
        builds = tuple(build.release for build in parted.builds)
        runs, set_aside = len(under_way.log.made), tuple(workers.gpu_watch.said)
        result = SweepResult(number, keys, releases, runs, unfinished, builds, under_way.assisted, set_aside)
        write_digest(store, before, number, (*releases, *builds), result.runs)
        date_releases(store)
        store.export(store.folder / "parquet")
    return result


@dataclass
class _Sweep:
    store: Store
    config: Config
    options: SweepOptions
    workers: Workers
    reporter: Reporter
    marker: Marker
    number: int
    total: int
    deadline: float
    done: int = 0
    runnable: list[IssueKey] = field(default_factory=list)  # the issues that have something to run
    assisted: Assisted | None = None

    def __post_init__(self) -> None:
        self.log = RunLog(self.store, self.workers, self.config, self.number)
        self.shifts = Shifts(self.log, self.workers, self.reporter, self._save_additions)

    def carry_out(self, keys: Sequence[IssueKey], parted: Parted) -> int:
        """Returns how many issues were left unfinished."""
        cases = self._classify(keys)
        self.store.sweeps.update(self.number, self.done, self.total)  # also when no finding was new
        left = self._investigate(cases) if cases else 0
        parted = Parted.of(self.workers.probed([*parted.releases, *parted.builds]))
        self.store.runs.save_environments([*parted.releases, *parted.builds])
        self.workers.use(parted.releases)
        if self.workers.ladder and self.options.assist and not left:
            self._assist(keys, self.options.assist)
        if self.workers.ladder and self.options.minimize and not left:
            self._minimize(keys)
        if self.workers.ladder and not left:
            self._deepen(keys)
        return left or self._try_builds(parted)

    def _deepen(self, keys: Sequence[IssueKey]) -> None:
        settings, asked = self.config.history, self.options.depth
        deadline = min(self.deadline, math.inf if asked else time.monotonic() + 60 * settings.budget_minutes)
        if (depth := asked or settings.to) != Depth.RELEASE:
            self.marker.note(stage=f"Bisecting to the {depth}")
        deepened = deepen(keys, self.log, depth, deadline, self.reporter.say, is_cluster=self.workers.is_cluster)
        self._save_additions(deepened)

    def _try_builds(self, parted: Parted) -> int:
        """Takes each build in turn as current, and keeps what it shows apart. Returns how many issues were left."""
        names = [build.release for build in parted.builds]
        for build in parted.builds:
            self.workers.use(parted.up_to(build))
            if left := self._try_build(build, names):
                return left
        return 0

    def _try_build(self, build: Environment, beside: Sequence[str]) -> int:
        run_inputs, known = inputs.RunInputs(self.config, self.workers), self.store.builds.inputs(build.release)
        batches = classifying.classify(self.store, self.runnable, self._contexts(), self.config, self.workers)
        wanted = (run_inputs.added_to(case) for batch in batches for case in batch if case.needs_runs)
        cases = [case for case in wanted if known.get(case.finding.key) != case.finding.inputs]
        left = len(cases)
        for batch in self._run(f"Running on {build.release}", cases):
            self.log.save()
            self.store.builds.save(batch, build, self.number, beside)
            left -= len(batch)
        return left

    def _contexts(self) -> Callable[[IssueKey], Context]:
        return classifying.contexts(self.store, _now(self.options), self.options.reverify, self.workers.gpus > 0)

    def _classify(self, keys: Sequence[IssueKey]) -> list[Case]:
        """Saves the findings that need no run, and returns the cases that do."""
        stamps = self.store.findings.stamps(keys)
        run_inputs = inputs.RunInputs(self.config, self.workers) if self.workers.ladder else None
        cases: list[Case] = []
        findings: list[Finding] = []
        done_before = self.done
        with self.reporter.stage("Reading", len(keys)) as update:
            for batch in classifying.classify(self.store, keys, self._contexts(), self.config, self.workers):
                self.runnable += [case.finding.key for case in batch if case.needs_runs or case.unrun]
                for case in batch:
                    stamp = next(found for key, found in stamps if key == case.finding.key)
                    old = stamp.inputs if stamp else Inputs()
                    if run_inputs and case.needs_runs and (to_run := run_inputs.added_to(case)).finding.inputs != old:
                        cases.append(to_run)
                        continue
                    self.done += 1
                    # A sweep without runs leaves alone what runs have shown about the same text.
                    keeps_runs = case.unrun and old.releases and old.text == case.finding.inputs.text
                    if not case.needs_runs and not keeps_runs and old != case.finding.inputs:
                        findings.append(case.finding)
                if len(findings) >= _FINDINGS_PER_WRITE:
                    self._save(findings)
                    # Now, while the workers read on. At the end of the sweep, all cores but one would stand idle.
                    draft(self.store, self.config, (finding.key for finding in findings), _now(self.options))
                    findings = []
                update(self.done - done_before + len(cases))
        self._save(findings)
        return cases

    def _investigate(self, cases: Sequence[Case]) -> int:
        left = {case.finding.key: case for case in cases}
        for batch in self._run("Running", cases):
            for finding in batch:
                del left[finding.key]
            self.done += len(batch)
            not_kept = self._save(batch)
            # With a budget, all verdicts come first.
            if self.options.minimize and not self.options.budget and not self.workers.is_probing:
                decided = [finding for finding in batch if finding.verdict.decided]
                self.shifts.start_minimizing([finding for finding in decided if finding.key not in not_kept])
        # An old finding stands until its turn comes, unless the issue has changed under it.
        outdated = [
            left[key].finding
            for key, stamp in self.store.findings.stamps([*left])
            if not stamp or stamp.inputs.text != left[key].finding.inputs.text
        ]
        self._save([inputs.provisional(finding) for finding in outdated])
        return len(left)

    def _run(self, name: str, cases: Sequence[Case]) -> Iterator[list[Finding]]:
        if not cases:
            return
        self.marker.note(stage=name)
        order = ordering.most_valuable_first if self.options.budget else ordering.longest_first
        past = self.store.runs.seconds_by_script()
        guesses = {case.finding.key: ordering.guess(case, past) for case in cases}
        yield from self.shifts.investigate(name, order(cases, past), guesses, self.deadline)

    def _assist(self, keys: Sequence[IssueKey], endpoint: Endpoint) -> None:
        self.marker.note(stage="Asking a model")
        assisting = Assisting(self.log, self.workers, endpoint, self._contexts(), self.number, self.reporter)
        self.assisted = assisting.carry_out(keys, self.deadline)
        if again := self.assisted.submitted:
            # Their runs have been made, so even a sweep whose time is up can give them their findings.
            deadline, self.deadline, self.done = self.deadline, math.inf, self.done - len(again)
            if cases := self._classify(again):
                self._investigate(cases)
            self.deadline, self.runnable = deadline, list(dict.fromkeys(self.runnable))

    def _minimize(self, keys: Sequence[IssueKey]) -> None:
        decided = [key for key, stamp in self.store.findings.stamps(keys) if stamp and stamp.verdict.decided]
        findings = [
            finding for page in self.store.findings.pages(decided) for finding in page if not finding.reduced.tried
        ]
        findings.sort(key=lambda finding: finding.verdict == Verdict.FIXED)
        self.marker.note(stage="Minimizing")
        self.shifts.start_minimizing(findings)
        self.shifts.finish_minimizing(self.deadline)

    def _save(self, findings: Sequence[Finding]) -> set[IssueKey]:
        """Returns the issues that changed under the sweep, and so keep the finding that they have."""
        self.log.save()  # first, so that no finding names a run that is not there
        outdated = {finding.key for finding in inputs.save_unless_outdated(self.store, findings, self.number)}
        for key in sorted(outdated):
            self.reporter.say(f"{key} changed while it was being swept, so this sweep's finding is not kept.")
        if findings:
            self.store.sweeps.update(self.number, self.done, self.total)
        return outdated

    def _save_additions(self, findings: Sequence[Finding]) -> None:
        self.log.save()
        inputs.save_additions(self.store, findings, self.number)
