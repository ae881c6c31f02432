"""An issue's scripts as a `Subject`: which of their observations are put on trial."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pipeline.config.sweeping import VerdictConfig
from pipeline.execution.issue_runs import IssueRuns
from pipeline.notes import Code, noted
from pipeline.scripts import demands, repairs
from pipeline.symptoms import outcomes
from pipeline.symptoms.claims import INTERMITTENT, TOOL
from pipeline.symptoms.way import Basis, Hypothesis, View
from pipeline.triage.triage import Case
from pipeline.verdict import checking, engine
from pipeline.verdict.engine import Lead
from pipeline.verdict.evidence import Evidence, Tried
from pipeline.verdict.search import Script, Search, Views
from pipeline.verdict.trial import Trial, trial_of
from store.findings import Finding, Outcome, Verdict
from store.symptoms import SymptomKind

_LOGS = {"TORCH_LOGS": "dynamo,aot,inductor,graph_breaks,recompiles", "TORCHDYNAMO_VERBOSE": "1"}


@dataclass(frozen=True)
class _Found:
    """A hypothesis, and the run that gave rise to it."""

    script: Script
    view: View
    hypothesis: Hypothesis
    is_guess: bool = False


def _found_in(views: Views) -> Iterator[_Found]:
    return (_Found(script, view, hypothesis) for script, view in views for hypothesis in outcomes.hypotheses(view))


def evidence_before_runs(case: Case, runs: IssueRuns, config: VerdictConfig) -> Evidence:
    """The ladder, and what the report and its thread say."""
    return Evidence(
        engine.builds_of(runs),
        kind=case.finding.kind,
        needs_tool=case.claims.says(TOOL),
        lists_more=case.claims.lists_more,
        device=case.finding.reported.device,
        setting=case.setting,
        thread=case.thread,
        confidence=config.confidence,
    )


class Scripts:
    def __init__(self, case: Case, runs: IssueRuns, config: VerdictConfig) -> None:
        self._case, self._runs, self._config = case, runs, config
        self._search = Search(case, runs, config)
        self._on_trial: dict[Trial, _Found] = {}
        self._put_off: list[_Found] = []
        runs.expects_hang = SymptomKind.HANG in case.claims.in_title

    def leads(self) -> Iterator[Lead]:
        for found in self._likeliest_first():
            if lead := self._put_on_trial(found):
                yield lead

    def _likeliest_first(self) -> Iterator[_Found]:
        """What the report describes comes before what it does not, and the current release before any older one."""
        # A report that quotes an error may name other things in passing.
        wanted = Basis.QUOTED if any(error.type for error in self._case.claims.telling_errors) else Basis.NAMED
        for found in _found_in(self._search.along_the_ladder()):
            if found.hypothesis.basis >= wanted:
                yield found
            else:
                self._put_off.append(found)
        if not self._on_trial:
            for found in _found_in(self._search.guesses()):
                if found.hypothesis.basis == Basis.QUOTED and found.hypothesis.symptom.errors:
                    yield replace(found, is_guess=True)
        yield from sorted(self._put_off, key=lambda found: -found.hypothesis.basis)
        if not self._on_trial:
            yield from (found for found in _found_in(self._search.last_tries()) if found.hypothesis.basis >= wanted)

    def _put_on_trial(self, found: _Found) -> Lead | None:
        """None if an earlier trial already takes this run for the bug."""
        hypothesis, view, runs = found.hypothesis, found.view, self._runs
        if hypothesis.repro != view.repro:  # its way has added an assertion
            view = found.script.view(hypothesis.repro, view.run.release)
        for earlier in self._on_trial:
            is_alike = (earlier.hypothesis.repro, earlier.hypothesis.symptom.way) == (
                view.repro,
                hypothesis.symptom.way,
            )
            if is_alike and earlier.judge(view.run) == Outcome.BUG:
                return None
        trial = trial_of(hypothesis, view, self._config)
        trial.passes = self._config.flaky_runs if self._case.claims.title_says(INTERMITTENT) else 1
        trial.sample([release for release in runs.releases if runs.was_run(view.repro.script, release)])
        if trial.add(view.run) != Outcome.BUG:
            return None
        self._on_trial[trial] = found
        return trial, view.run.release

    def evidence(self, trial: Trial | None) -> Evidence:
        evidence = self._evidence(trial)
        return replace(evidence, spent_budget=self._config.issue_seconds) if self._runs.ran_out else evidence

    def _evidence(self, trial: Trial | None) -> Evidence:
        case, found = self._case, self._on_trial[trial] if trial else None
        others = [script for script in self._search.scripts if not found or script is not found.script]
        held = [
            Tried(candidate.repro, by_reporter=candidate.by_reporter, is_whole=not candidate.undefined, flags=flags)
            for candidate, flags in case.held
        ]
        tried = (*(checking.tried(script.now, script.lacking) for script in others), *held)
        evidence = replace(evidence_before_runs(case, self._runs, self._config), tried=tried)
        if not trial or not found:
            return evidence
        named = [other for other in self._put_off if other.hypothesis.basis == Basis.NAMED and other.view.is_current]
        circumstances = replace(
            checking.circumstances(trial, case.claims, found.script.lacking),
            is_guess=found.is_guess,
            still_shown=tuple(other.hypothesis.symptom.description for other in named[:1]),
        )
        return replace(evidence, tested=trial.tested(), circumstances=circumstances)


def investigate_scripts(case: Case, runs: IssueRuns, config: VerdictConfig) -> Finding:
    """What a GPU leaves undecided is tried on the CPU, so that having one never decides less."""
    finding = _investigate(case, runs, config)
    if finding.verdict.decided or not case.without_gpu:
        return finding
    on_cpu = _investigate(case.without_gpu, runs.without_gpus(), config)
    is_refuted = on_cpu.verdict == Verdict.FIXED and finding.verdict == Verdict.DIFFERENT_ERROR
    return on_cpu if on_cpu.verdict.decided and not is_refuted else finding


def _investigate(case: Case, runs: IssueRuns, config: VerdictConfig) -> Finding:
    if not case.candidates:
        return case.finding
    finding = engine.investigate(Scripts(case, runs, config), case.finding)
    if finding.verdict == Verdict.DIFFERENT_ERROR and finding.repro and demands.compiles(finding.repro.script):
        # A maintainer will want torch's own log of an unclear failure of the compiler. It stays with the run.
        logging = runs.job(repairs.set_variables(finding.repro, _LOGS).script, runs.current, cold=True)
        runs.make([replace(logging, observing=False)])
        return noted(finding, Code.LOGGED())
    return finding
