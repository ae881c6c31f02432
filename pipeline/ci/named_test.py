"""A test of a checkout as a `Subject`."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.ci import pollution
from pipeline.ci.pollution import Pollution
from pipeline.ci.running import report_of
from pipeline.ci.suite_runs import SuiteRuns, outcome_of_test
from pipeline.config import Config
from pipeline.notes import Code
from pipeline.scripts.imports import package_of
from pipeline.symptoms import failures, matching
from pipeline.symptoms.claims import INTERMITTENT, Claims
from pipeline.symptoms.obstacles import Lack, Obstacle, obstacle
from pipeline.triage.triage import Case
from pipeline.verdict import engine, measuring
from pipeline.verdict.engine import Sighting
from pipeline.verdict.evidence import Circumstances, Evidence, Hypothesis, Sample, Tested, Tried
from pipeline.verdict.trial import Trial
from store.ci import CiTest
from store.findings import Outcome
from store.notes import Note
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

_GPU_WORDS = ("cuda", "gpu", "nccl", "triton")


def _symptom(claims: Claims) -> Symptom:
    """Where the report quotes no error, any failure of the test is taken for it."""
    # "Caused by sample input at index 3" says which sample failed, and nothing of how.
    quoted = tuple(
        error for error in claims.telling_errors if error.type and " input at index" not in error.message[:60]
    )
    if quoted:
        return Symptom(SymptomKind.EXCEPTION, matching.headline(quoted[-1:]), quoted=True, errors=quoted)
    if SymptomKind.CRASH in claims.named:
        return Symptom(SymptomKind.CRASH, "a crash")
    return Symptom(SymptomKind.EXCEPTION, "the test fails", reported=False)


class NamedTest:
    """``missing`` is the device or platform of the report that no worker has."""

    def __init__(self, case: Case, test: CiTest, suite: SuiteRuns, missing: str | None, config: Config) -> None:
        self._case, self._test, self._suite, self._missing, self._config = case, test, suite, missing, config
        hypothesis = Hypothesis(Repro.of(""), _symptom(case.claims))

        def judge(run: Run) -> Outcome:
            return outcome_of_test(run, hypothesis.symptom, config.verdict.text_match)

        self._trial = Trial(hypothesis, suite.runs, config.verdict, suite.job, judge)
        self._current = suite.runs.current
        self._unruled: list[tuple[str, str]] = []
        self.pollution: Pollution | None = None
        self.notes: list[Note] = []  # about the runs in company, which have no bearing on the verdict

    def sightings(self) -> Iterator[Sighting]:
        trial, runs = self._trial, self._suite.runs
        if trial.outcome(self._current) == Outcome.CANNOT_RUN:
            return
        passes = self._config.verdict.flaky_runs if self._case.claims.says(INTERMITTENT) else 1
        trial.passes = passes
        trial.probe([self._current])
        measuring.repeat(trial, self._current)
        shown, made = trial.ratio(self._current)
        if self._config.ci.pollution and shown in (0, made):
            self._look_for_pollution()
        if self._fails_only_in_company:
            return
        # Where the report quotes nothing, a failure far from it is no baseline.
        older = runs.outward if trial.hypothesis.symptom.reported else runs.near or runs.outward
        for release in (self._current, *older):
            trial.passes = passes if release in (self._current, *runs.outward[:2]) else 1
            if trial.probe([release]) == [Outcome.BUG]:
                yield trial, release
                return

    @property
    def _fails_only_in_company(self) -> bool:
        return bool(self.pollution) and self._trial.outcome(self._current) == Outcome.PASS

    def _look_for_pollution(self) -> None:
        """Runs the test after the rest of its file, and after the files ahead of it in its shard."""
        suite, file = self._suite, self._suite.source.selection.file
        if report_of(suite.now()).counts.get(file):
            self._run_after([file], "file")
        if not self.pollution and self._test.job and self._test.job.shard:
            listing = suite.in_company(None, shard=self._test.job.shard)
            listed = pollution.shard_files(listing.stdout)
            if not listing.succeeded:
                last_lines = listing.stdout.strip().splitlines()[-1:] or [failures.describe(listing)]
                self._leave_unruled("shard", f"run_test.py failed: {last_lines[0][:200]}")
            elif file not in listed:
                self.notes.append(Code.NOT_IN_SHARD(file=file))
            elif ahead := listed[: listed.index(file)]:
                self._run_after(ahead, "shard")

    def _run_after(self, files: list[str], company: str) -> None:
        judge, passes_alone = self._trial.judge, self._trial.outcome(self._current) == Outcome.PASS
        changed = (Outcome.BUG, Outcome.OTHER_FAILURE) if passes_alone else (Outcome.PASS,)
        in_company = self._suite.in_company
        self.pollution = pollution.search(
            files, in_company, lambda run: judge(run) in changed, self._config.ci.polluters
        )
        if self.pollution:
            after = " and ".join(self.pollution.polluters) or f"the tests ahead of it in its {company}"
            is_polluted = Code.POLLUTED(current=self._current, after=after)
            self.notes.append(is_polluted if passes_alone else Code.PASSES_IN_COMPANY(after=after))
            self.notes += [] if self.pollution.polluters else [Code.NO_POLLUTER()]
        elif judge(whole := in_company(dict.fromkeys(files))) == Outcome.CANNOT_RUN:
            self._leave_unruled(company, failures.describe(whole))

    def _leave_unruled(self, company: str, ending: str) -> None:
        self._unruled.append((company, ending))
        self.notes.append(Code.POLLUTION_UNRULED(company=company, ending=ending))

    def evidence(self, trial: Trial | None) -> Evidence:
        case = self._case
        evidence = Evidence(
            engine.builds_of(self._suite.runs),
            noun="test",
            setting=case.setting,
            thread=case.thread,
            confidence=self._config.verdict.confidence,
        )
        if self.pollution and self._fails_only_in_company:
            return self._of_polluted(evidence, self.pollution)
        if not trial:
            return replace(evidence, tried=(self._tried(),))
        bad = [release for release, outcome in trial.measured.items() if outcome == Outcome.BUG]
        circumstances = Circumstances(
            lacking=(self._missing,) if self._missing else (),
            hardware=self._suite.now().hardware,
            two_checkouts=self._suite.sources[bad[-1]].checkout != self._suite.source.checkout,
            pollution_unruled=tuple(self._unruled),
        )
        return replace(evidence, tested=trial.tested(), circumstances=circumstances)

    def _of_polluted(self, evidence: Evidence, found: Pollution) -> Evidence:
        ending = failures.describe(found.run).rstrip(".")
        if self._trial.judge(found.run) != Outcome.BUG:
            return replace(evidence, tried=(Tried(failure=ending, outcomes=((self._current, Outcome.OTHER_FAILURE),)),))
        samples = [Sample(self._current, Outcome.BUG, failure=ending)]
        if not found.polluters:  # no company makes it fail every time
            samples.append(Sample(self._current, Outcome.PASS))
        return replace(evidence, tested=Tested(self._trial.hypothesis, tuple(samples)))

    def _tried(self) -> Tried:
        now = self._trial.run(self._current)
        report, ran = report_of(now), self._trial.outcome(self._current) != Outcome.CANNOT_RUN
        stopped = None if ran else obstacle(now) or Obstacle(Lack.TOOL, self._why_not_run(now))
        wants_gpu = not report.gpu and any(word in f"{report.reason} {self._test.id}".lower() for word in _GPU_WORDS)
        device = self._missing or ("CUDA" if wants_gpu and stopped and stopped.lack == Lack.TOOL else None)
        fails = report.failed or report.letters is None
        return Tried(
            stopped=None if device and stopped and stopped.lack == Lack.HARDWARE else stopped,
            lacking=(Obstacle(Lack.HARDWARE, device),) if device and not (ran and fails) else (),
            packages=(package_of(stopped.what),) if stopped and stopped.lack == Lack.PACKAGE else (),
            failure=failures.describe(now).rstrip(".") if fails else "",
            expected=self._trial.hypothesis.symptom,
            outcomes=tuple(self._trial.measured.items()),
        )

    def _why_not_run(self, run: Run) -> str:
        report = report_of(run)
        if report.letters:
            return f"it is skipped ({report.reason or 'no reason given'}), which is not a pass"
        return f"{self._test.file} has no such test, and collecting no test is not a pass"
