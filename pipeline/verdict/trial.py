"""Collects the runs of one hypothesis across the ladder."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pipeline.config.sweeping import VerdictConfig
from pipeline.execution.issue_runs import IssueRuns
from pipeline.sandbox.jobs import Job
from pipeline.symptoms import failures, matching, outcomes
from pipeline.symptoms.contrast import contrast
from pipeline.symptoms.recognising import symptom_of
from pipeline.verdict.evidence import PRECEDENCE, Hypothesis, Sample, Tested
from store.findings import Outcome
from store.runs import Mode, Run

LONGEST_OUTPUT = 4000
JobMaker = Callable[[str, int, bool], Job]  # of a release, an attempt, and whether it is cold


class Trial:
    """By default it runs the hypothesis's script, and judges a run by its symptom."""

    def __init__(
        self,
        hypothesis: Hypothesis,
        runs: IssueRuns,
        config: VerdictConfig,
        job: JobMaker | None = None,
        judge: Callable[[Run], Outcome] | None = None,
    ) -> None:
        self.hypothesis, self.runs, self.config = hypothesis, runs, config
        self.job: JobMaker = job or (lambda *which: runs.job(hypothesis.repro.script, *which))
        self.judge = judge or (lambda run: outcomes.outcome(run, hypothesis.symptom, config.text_match))
        self.cold = False
        self.passes = 1  # how many runs must pass before a release does
        self.fixed_seed: tuple[int, int, int] | None = None
        self._judged: dict[str, dict[str, tuple[Run, Outcome]]] = {}  # by release, then by the run's id

    def add(self, run: Run) -> Outcome:
        on_release = self._judged.setdefault(run.release, {})
        if run.id not in on_release:
            on_release[run.id] = run, self.judge(run)
        return on_release[run.id][1]

    def sample(self, releases: Sequence[str], attempts: range = range(1), *, cold: bool = False) -> list[Outcome]:
        """Makes these attempts on each of ``releases``, each attempt with a seed of its own."""
        jobs = [self.job(release, attempt, cold or self.cold) for release in releases for attempt in attempts]
        return [self.add(run) for run in self.runs.make(jobs)]

    def prefetch_cold(self, releases: Sequence[str], attempt: int) -> None:
        """Makes side by side the runs that `sample` will ask for one after the other."""
        self.runs.make([self.job(release, attempt, True) for release in releases])

    def probe(self, releases: Sequence[str]) -> list[Outcome]:
        self.sample(releases)
        for start in range(1, self.passes, self.config.repeats):
            unsure = [release for release in releases if self.outcome(release) == Outcome.PASS]
            self.sample(unsure, range(start, min(start + self.config.repeats, self.passes)))
        return [self.outcome(release) for release in releases]

    def _deciding(self, release: str) -> tuple[Run, Outcome]:
        if release not in self._judged:
            self.sample([release])
        return min(self._judged[release].values(), key=lambda judged: PRECEDENCE.index(judged[1]))

    def run(self, release: str) -> Run:
        """The run that decides the release's outcome."""
        return self._deciding(release)[0]

    def outcome(self, release: str) -> Outcome:
        return self._deciding(release)[1]

    def ratio(self, release: str) -> tuple[int, int]:
        """Runs that showed the bug, and runs that could have."""
        seen = [outcome for _, outcome in self._judged[release].values()]
        return seen.count(Outcome.BUG), len(seen) - seen.count(Outcome.CANNOT_RUN)

    @property
    def measured(self) -> dict[str, Outcome]:
        return {release: self.outcome(release) for release in self.runs.releases if release in self._judged}

    def go_cold(self) -> None:
        """Starts over with new processes only, because forks behave differently."""
        self.cold = True
        self._judged.clear()

    def with_seed_of(self, run: Run, attempts: range) -> list[Outcome]:
        """Cold runs that all have the seed of ``run``. They do not count toward the bug's rate."""
        jobs = [replace(self.job(run.release, attempt, True), seed=run.key.seed) for attempt in attempts]
        return [self.judge(repeat) for repeat in self.runs.make(jobs)]

    def tested(self) -> Tested:
        samples = tuple(self._sample(*judged) for runs in self._judged.values() for judged in runs.values())
        return Tested(self.hypothesis, samples, self.cold, self.fixed_seed)

    def _sample(self, run: Run, outcome: Outcome) -> Sample:
        symptom = self.hypothesis.symptom
        swallowed = [chain for chain in failures.caught(run) if failures.touches(run, chain, symptom.lines)]
        chain = failures.failure(run) or next(iter(swallowed), ())
        failure = "" if run.succeeded else failures.describe(run)
        if chain and run.succeeded:
            failure = matching.headline(chain)
        if outcome == Outcome.OTHER_FAILURE and not failure:
            failure = outcomes.shows_instead(run, symptom)
        cases = outcomes.cases(run, symptom, self.config.text_match) if outcome == Outcome.BUG else []
        is_error_of_torch = outcome == Outcome.BUG and chain and (symptom.seen or symptom.exact)
        signature = matching.signature(chain) if is_error_of_torch else None
        cold, stdout = run.key.mode == Mode.COLD, run.stdout[:LONGEST_OUTPUT]
        shown = tuple(dict.fromkeys(symptom_of(case).description for case in cases))
        shown = (symptom.description,) if symptom.output and cases else shown
        sample = Sample(
            run.release, outcome, cold, shown, failure.rstrip("."), stdout, signature or "", gpus=len(run.gpus)
        )
        return replace(sample, contrast=contrast(run, symptom, cases[0])) if cases else sample
