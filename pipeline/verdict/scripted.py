"""An issue's scripts as a `Subject`: it makes runs until the ranking has a hypothesis to put on trial."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from pipeline.config.sweeping import VerdictConfig
from pipeline.execution.issue_runs import IssueRuns
from pipeline.notes import Code, concluded, noted
from pipeline.scripts import demands, repairs
from pipeline.symptoms import outcomes
from pipeline.symptoms.claims import INTERMITTENT, TOOL
from pipeline.symptoms.obstacles import Lack, Obstacle
from pipeline.triage.triage import Case
from pipeline.verdict import checking, engine
from pipeline.verdict.engine import Sighting
from pipeline.verdict.evidence import Evidence, Tried
from pipeline.verdict.overruled import hypothesis_of
from pipeline.verdict.ranking import Ranked, rank, rate
from pipeline.verdict.search import LadderSearch, ScriptForms
from pipeline.verdict.trial import Trial
from store.findings import Finding, Outcome, Span, Trust, Verdict
from store.overrulings import Judgement, Overruling

_LOGS = {"TORCH_LOGS": "dynamo,aot,inductor,graph_breaks,recompiles", "TORCHDYNAMO_VERBOSE": "1"}


class IssueScripts:
    def __init__(self, case: Case, runs: IssueRuns, config: VerdictConfig) -> None:
        self._case, self._runs, self._config = case, runs, config
        self._search = LadderSearch(case.claims, runs, config)
        self._on_trial: dict[Trial, Ranked] = {}

    def sightings(self) -> Iterator[Sighting]:
        for ranked in self._best_first():
            is_known = any(
                trial.hypothesis.repro == ranked.hypothesis.repro and trial.judge(ranked.run) == Outcome.BUG
                for trial in self._on_trial
            )
            trial = Trial(ranked.hypothesis, self._runs, self._config)
            trial.passes = self._config.flaky_runs if self._case.claims.title_says(INTERMITTENT) else 1
            if not is_known and trial.judge(ranked.run) == Outcome.BUG:
                for run in ranked.script.runs:
                    trial.add(run)
                self._on_trial[trial] = ranked
                yield trial, ranked.run.release

    def _add_scripts(self) -> None:
        for candidate in self._case.candidates:
            script = self._search.add(candidate)
            if self._case.setting.platform and not self._runs.gpus_for(script.forms[0].repro.script):
                script.lacking += (Obstacle(Lack.HARDWARE, self._case.setting.platform),)

    def _guesses(self) -> Iterator[None]:
        return self._search.guesses()

    def _ranked(self) -> list[Ranked]:
        return rank(rate(self._search.forms, self._case.claims, self._config.text_match))

    def _as_ruled(self) -> Iterator[Ranked]:
        """The symptom that a maintainer gave, with the run nearest the report that shows it."""
        ruling = self._case.overruling
        if not ruling or not ruling.symptom:
            return
        for _ in chain([None], self._guesses()):
            if form := next((form for form in self._search.forms if form.repro.digest == ruling.script), None):
                runs = (self._runs.run(form.repro.script, release) for release in self._runs.outward)
                showing = (run for run in runs if outcomes.cases(run, ruling.symptom, self._config.text_match))
                if run := next(showing, None):
                    hypothesis = hypothesis_of(ruling, ruling.symptom, form.repro)
                    yield Ranked(hypothesis, replace(form, runs=(*form.runs, run)), run)
                return

    def _best_first(self) -> Iterator[Ranked]:
        """The search goes on until it finds what the report describes: its own error, if it quotes one."""
        self._add_scripts()
        yield from self._as_ruled()
        needs_quote = any(error.type for error in self._case.claims.telling_errors)
        for _ in chain(self._search.along_the_ladder(), self._guesses()):
            ranked = self._ranked()
            if any(
                found.hypothesis.symptom.quoted if needs_quote else found.hypothesis.symptom.reported
                for found in ranked
            ):
                break
        yield from self._ranked()
        for _ in self._search.last_tries():
            yield from (found for found in self._ranked() if found.hypothesis.symptom.reported)

    def evidence(self, trial: Trial | None) -> Evidence:
        case, ranked = self._case, self._on_trial[trial] if trial else None
        scripts = self._search.scripts
        own = next(
            (script for script in scripts if ranked and script.forms[0].candidate == ranked.script.candidate), None
        )
        is_fix = trial is not None and trial.outcome(self._runs.current) == Outcome.PASS
        evidence = Evidence(
            engine.builds_of(self._runs),
            tried=(*self._tried([script for script in scripts if script is not own]), *self._others(is_fix)),
            kind=case.finding.kind,
            needs_tool=case.claims.says(TOOL),
            lists_more=case.claims.lists_more,
            unread=case.unread,
            device=case.finding.reported.device,
            setting=case.setting,
            thread=case.thread,
            confidence=self._config.confidence,
        )
        if trial and ranked and own:
            circumstances = checking.circumstances(trial, case.claims, own.lacking, ranked.script)
            evidence = replace(evidence, tested=trial.tested(), circumstances=circumstances)
        return replace(evidence, spent_budget=self._config.issue_seconds) if self._runs.ran_out else evidence

    def _tried(self, scripts: list[ScriptForms]) -> list[Tried]:
        return [checking.tried(script, self._case.claims, self._runs, self._config.text_match) for script in scripts]

    def _others(self, is_fix: bool) -> Iterator[Tried]:
        """The scripts that the search did not run. Those that were set aside are run only to check a fix."""
        for candidate, flags in self._case.held:
            yield Tried(
                candidate.repro, by_reporter=candidate.by_reporter, is_whole=not candidate.undefined, flags=flags
            )
        for tried in self._tried([self._search.adapted(candidate) for candidate in self._case.set_aside if is_fix]):
            yield replace(tried, may_raise=True)


def investigate_scripts(case: Case, runs: IssueRuns, config: VerdictConfig) -> Finding:
    finding = _on_any_device(case, runs, config)
    return _overruled(finding, case.overruling) if case.overruling else finding


def _overruled(finding: Finding, ruling: Overruling) -> Finding:
    """An expected behaviour keeps its runs, so that whoever doubts the ruling can see what it was about."""
    if ruling.judgement == Judgement.EXPECTED:
        ruled = concluded(finding, Verdict.NOT_ACTIONABLE, Code.RULED_EXPECTED(by=ruling.by))
        measured = replace(finding.measured, signature=None, ratio=None)
        return replace(ruled, notes=(), span=Span(), trust=Trust(), measured=measured)
    if Code.OVERRULED.is_in(finding.notes):
        return finding
    return noted(finding, Code.RULING_UNUSED(by=ruling.by, what=ruling))


def _on_any_device(case: Case, runs: IssueRuns, config: VerdictConfig) -> Finding:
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
    finding = engine.investigate(IssueScripts(case, runs, config), case.finding)
    if finding.verdict == Verdict.DIFFERENT_ERROR and finding.repro and demands.compiles(finding.repro.script):
        # A maintainer will want torch's own log of an unclear failure of the compiler. It stays with the run.
        logging = runs.job(repairs.set_variables(finding.repro, _LOGS).script, runs.current, cold=True)
        runs.make([replace(logging, observing=False)])
        return noted(finding, Code.LOGGED())
    return finding
