"""An issue's scripts as a `Subject`: the search for a run that shows what the report describes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pipeline.config.sweeping import VerdictConfig
from pipeline.execution.issue_runs import IssueRuns
from pipeline.notes import Code, noted
from pipeline.scripts import demands, repairs
from pipeline.scripts.attempts import attempts
from pipeline.scripts.candidates import Candidate
from pipeline.symptoms import claims as cues
from pipeline.symptoms import outcomes
from pipeline.symptoms.correct import correct_error
from pipeline.symptoms.obstacles import Lack, Obstacle, obstacle
from pipeline.symptoms.way import Basis, Hypothesis, View
from pipeline.triage.triage import Case
from pipeline.verdict import checking, engine
from pipeline.verdict.adapting import adapt, adds_flags
from pipeline.verdict.engine import Lead
from pipeline.verdict.evidence import Evidence, Tried
from pipeline.verdict.trial import Trial
from store.findings import Finding, Outcome, Verdict
from store.repros import Repro
from store.runs import Run
from store.symptoms import SymptomKind

_MOST_RESEEDED = 2
_HIDDEN_BY_FORKS = frozenset({SymptomKind.CRASH, SymptomKind.HANG})
_LOGS = {"TORCH_LOGS": "dynamo,aot,inductor,graph_breaks,recompiles", "TORCHDYNAMO_VERBOSE": "1"}


@dataclass(frozen=True)
class _Script:
    candidate: Candidate
    forms: tuple[Repro, ...]  # as it runs here, and then with each repair that could bring a hidden bug out
    lacking: tuple[Obstacle, ...]


class Scripts:
    def __init__(self, case: Case, runs: IssueRuns, config: VerdictConfig) -> None:
        self._case, self._claims, self._runs, self._config = case, case.claims, runs, config
        self._scripts: list[_Script] = []
        self._script_of: dict[Trial, _Script] = {}
        self._guessed: set[Trial] = set()
        runs.expects_hang = SymptomKind.HANG in case.claims.in_title

    def leads(self) -> Iterator[Lead]:
        """What the report describes comes before what it does not, and the current release before any older one."""
        unquoted: list[tuple[_Script, View, Hypothesis]] = []
        for script, view in self._first_runs():
            for hypothesis in outcomes.hypotheses(view):
                if hypothesis.basis == Basis.LEARNED:
                    unquoted.append((script, view, hypothesis))
                else:
                    yield from self._lead(script, view, hypothesis)
        for script, view in self._guesses():
            quoted = [
                found for found in outcomes.hypotheses(view) if found.basis == Basis.QUOTED and found.symptom.errors
            ]
            for lead in self._lead(script, view, quoted[0]) if quoted else ():
                self._guessed.add(lead[0])
                yield lead
        for script, view, hypothesis in unquoted:
            yield from self._lead(script, view, hypothesis)
        for script, view in self._last_tries() if not self._script_of else ():
            for hypothesis in outcomes.hypotheses(view):
                yield from self._lead(script, view, hypothesis) if hypothesis.basis > Basis.LEARNED else ()

    def _view(self, script: _Script, repro: Repro, run: Run) -> View:
        return View(repro, script.candidate, self._claims, self._runs, run, self._config.text_match)

    def _on(self, script: _Script, forms: Iterable[Repro], release: str) -> Iterator[tuple[_Script, View]]:
        return ((script, self._view(script, form, self._runs.run(form.script, release))) for form in forms)

    def _now(self, script: _Script) -> View:
        return self._view(script, script.forms[0], self._runs.now(script.forms[0].script))

    def _first_runs(self) -> Iterator[tuple[_Script, View]]:
        """Each script on the current release, then outward from the report."""
        runs = self._runs
        for candidate in self._case.candidates:
            self._scripts.append(script := self._adapted(candidate))
            yield from self._on(script, script.forms, runs.current)
        runnable = [script for script in self._scripts if not self._is_stuck(script)]
        is_described = {script: any(outcomes.expected(self._now(script))) for script in runnable}
        for distance, release in enumerate(release for release in runs.outward if release != runs.current):
            for script in runnable:
                is_costly = demands.starts_interpreters(script.forms[0].script) or not is_described[script]
                if not (runs.near and is_costly and distance >= self._config.costly_releases):
                    yield from self._on(script, script.forms, release)

    def _adapted(self, candidate: Candidate) -> _Script:
        adapted = adapt(candidate.repro, self._claims, self._runs, self._config.text_match)
        with_variables = repairs.set_variables(adapted.repro, dict(self._claims.variables))
        unsuppressed = [
            form for form in repairs.surface_errors(with_variables) if "suppress_errors" in form.repairs[-1].diff
        ]
        forms = {
            form.script: form
            for form in (adapted.repro, with_variables, repairs.reset_dynamo(with_variables), *unsuppressed)
        }
        allowed = (form for form in forms.values() if not adds_flags(form.script, candidate.repro.script))
        lacking = adapted.lacking
        if self._case.setting.platform and not self._runs.gpus_for(adapted.repro.script):
            lacking += (Obstacle(Lack.HARDWARE, self._case.setting.platform),)
        return _Script(candidate, tuple(allowed), lacking)

    def _is_stuck(self, script: _Script) -> bool:
        """Whether what stops it on the current release would stop it on every other."""
        stopped = obstacle(self._now(script).run)
        if stopped and stopped.lack == Lack.PACKAGE:  # a package may suit only the releases of its day
            return not any(environment.packages for environment in self._runs.environments.values())
        return bool(stopped and stopped.lack not in (Lack.API, Lack.TOOL))

    def _guesses(self) -> Iterator[tuple[_Script, View]]:
        """Ways to call the reporter's code. One counts only where the report's own error then appears."""
        if not self._claims.telling_errors or self._script_of:
            return
        words = f"{self._claims.title}\n{self._claims.prose}"
        for script in [script for script in self._scripts if script.candidate.by_reporter][:_MOST_RESEEDED]:
            for guess in attempts(replace(script.candidate, repro=script.forms[0]), words):
                if not adds_flags(guess.script, script.candidate.repro.script):
                    for release in dict.fromkeys((self._runs.current, *self._runs.near)):
                        yield from self._on(script, [guess], release)

    def _last_tries(self) -> Iterator[tuple[_Script, View]]:
        """So far each release has had one seed, in a fork. Either can hide a bug."""
        runs, config, claims = self._runs, self._config, self._claims
        described = [s for s in self._scripts if not self._is_stuck(s) and any(outcomes.expected(self._now(s)))]
        releases = [*dict.fromkeys((runs.current, runs.outward[0]))]
        is_intermittent = claims.says(cues.INTERMITTENT)
        seeds = config.intermittent_runs if is_intermittent else 2 * config.repeats
        for script in described[:_MOST_RESEEDED]:
            form = script.forms[0]
            for release in releases if demands.is_random(form.script) or claims.title_says(cues.INTERMITTENT) else ():
                for attempt in range(1, seeds) if runs.run(form.script, release).succeeded else ():
                    yield script, self._view(script, form, runs.run(form.script, release, attempt))
        for script in described[:1]:
            form = script.forms[0]
            passes = self._now(script).run.succeeded and not script.lacking
            if not demands.starts_interpreters(form.script) and (
                passes or is_intermittent or claims.named & _HIDDEN_BY_FORKS
            ):
                for run in runs.make([runs.job(form.script, release, cold=True) for release in releases]):
                    yield script, self._view(script, form, run)

    def _lead(self, script: _Script, view: View, hypothesis: Hypothesis) -> Iterator[Lead]:
        """Nothing if an earlier trial already takes this run for the bug."""
        showing = (
            view.run if hypothesis.repro == view.repro else self._runs.run(hypothesis.repro.script, view.run.release)
        )
        for earlier in self._script_of:
            same_way = earlier.hypothesis.symptom.way == hypothesis.symptom.way
            if same_way and earlier.hypothesis.repro == hypothesis.repro and earlier.judge(showing) == Outcome.BUG:
                return
        trial = Trial(hypothesis, self._runs, self._config)
        if trial.outcome(self._runs.current) == Outcome.OTHER_FAILURE:
            then = self._view(script, hypothesis.repro, showing)
            if correct := correct_error(hypothesis.symptom, then, then.on(self._runs.current)):
                symptom = replace(hypothesis.symptom, correct_error=correct[0])
                trial = Trial(replace(hypothesis, symptom=symptom), self._runs, self._config)
                trial.rightness = correct[1]
        trial.passes = self._config.flaky_runs if self._claims.title_says(cues.INTERMITTENT) else 1
        trial.sample(
            [release for release in self._runs.releases if self._runs.was_run(hypothesis.repro.script, release)]
        )
        if trial.add(showing) == Outcome.BUG:
            self._script_of[trial] = script
            yield trial, showing.release

    def evidence(self, trial: Trial | None) -> Evidence:
        case, shown_by = self._case, self._script_of[trial] if trial else None
        others: Sequence[Tried] = [
            checking.tried(self._now(script), script.lacking) for script in self._scripts if script is not shown_by
        ]
        held = [
            Tried(held.repro, by_reporter=held.by_reporter, is_whole=not held.undefined, flags=flags)
            for held, flags in case.held
        ]
        evidence = Evidence(
            engine.builds_of(self._runs),
            tried=(*others, *held),
            kind=case.finding.kind,
            needs_tool=self._claims.says(cues.TOOL),
            device=case.finding.reported.device,
            setting=case.setting,
            thread=case.thread,
            confidence=self._config.confidence,
        )
        if not trial or not shown_by:
            return evidence
        around = checking.circumstances(trial, self._claims, shown_by.lacking)
        return replace(evidence, tested=trial.tested(), circumstances=replace(around, is_guess=trial in self._guessed))


def investigate_scripts(case: Case, runs: IssueRuns, config: VerdictConfig) -> Finding:
    finding = engine.investigate(Scripts(case, runs, config), case.finding)
    if finding.verdict == Verdict.DIFFERENT_ERROR and finding.repro and demands.compiles(finding.repro.script):
        # A maintainer will want torch's own log of an unclear failure of the compiler. It stays with the run.
        runs.run(repairs.set_variables(finding.repro, _LOGS).script, runs.current, observing=False)
        return noted(finding, Code.LOGGED())
    return finding
