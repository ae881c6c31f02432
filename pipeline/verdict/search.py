"""Which runs of an issue's scripts to make, and in which order. A run is made only when it is asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pipeline.config.sweeping import VerdictConfig
from pipeline.execution.issue_runs import IssueRuns
from pipeline.scripts import comparisons, demands, judging, repairs
from pipeline.scripts.attempts import attempts
from pipeline.scripts.candidates import Candidate
from pipeline.scripts.uncompiled import eager_twin
from pipeline.symptoms import failures
from pipeline.symptoms.claims import INTERMITTENT, Claims
from pipeline.symptoms.lines import MOST_LINES, lines_in
from pipeline.symptoms.obstacles import Lack, Obstacle, obstacle
from pipeline.verdict.adapting import adapt, adds_flags
from pipeline.verdict.expecting import expected_symptom
from pipeline.verdict.histories import Ladder, ScriptRuns
from store.repros import Repro
from store.runs import Run
from store.symptoms import SymptomKind

_MOST_PURSUED = 2  # scripts that get guesses and more seeds; past these they are nearly always fragments
_HIDDEN_BY_FORKS = frozenset({SymptomKind.CRASH, SymptomKind.HANG})


@dataclass(eq=False)
class ScriptForms:
    """One candidate, adapted to run here."""

    forms: list[ScriptRuns]  # itself, and then with each repair or guess that could bring a hidden bug out
    lacking: tuple[Obstacle, ...] = ()  # what it runs without


class LadderSearch:
    """Each of its generators makes more runs at every step, after which `forms` has them."""

    def __init__(self, claims: Claims, runs: IssueRuns, config: VerdictConfig) -> None:
        self._claims, self._runs, self._config = claims, runs, config
        self._ladder = Ladder(tuple(runs.outward), runs.current, tuple(runs.near), runs.reported)
        self.scripts: list[ScriptForms] = []
        runs.expects_hang = SymptomKind.HANG in claims.in_title

    @property
    def forms(self) -> list[ScriptRuns]:
        return [form for script in self.scripts for form in script.forms]

    def as_it_is(self, repro: Repro, candidate: Candidate) -> ScriptRuns:
        """With its run on the current release."""
        return self._with_run(ScriptRuns(repro, candidate, self._ladder, ()), self._runs.now(repro.script))

    def adapted(self, candidate: Candidate) -> ScriptForms:
        adapted = adapt(candidate.repro, self._claims, self._runs, self._config.text_match)
        return ScriptForms([self.as_it_is(adapted.repro, candidate)], adapted.lacking)

    def add(self, candidate: Candidate) -> ScriptForms:
        script = self.adapted(candidate)
        repro = script.forms[0].repro
        with_variables = repairs.set_variables(repro, dict(self._claims.variables))
        forms = [with_variables, repairs.reset_dynamo(with_variables), repairs.unsuppress(with_variables)]
        if candidate.by_reporter and self._claims.is_about(SymptomKind.WRONG_RESULT):
            forms.append(comparisons.assert_actual_is_expected(repro))
        self._add_forms(script, forms)
        self.scripts.append(script)
        return script

    def _add_forms(self, script: ScriptForms, forms: Sequence[Repro], *, is_guess: bool = False) -> None:
        candidate = script.forms[0].candidate
        for repro in forms:
            is_new = all(form.repro.script != repro.script for form in script.forms)
            if is_new and not adds_flags(repro.script, candidate.repro.script):
                script.forms.append(replace(self.as_it_is(repro, candidate), is_guess=is_guess))

    def _with_run(self, form: ScriptRuns, run: Run) -> ScriptRuns:
        """A release's first run comes with those that tell what in it is eager's too, and what varies by chance."""
        text, release, extended = form.repro.script, run.release, replace(form, runs=(*form.runs, run))
        if form.on(release) or obstacle(run):
            return extended
        prints = run.succeeded and 0 < len(lines_in(run.stdout)) <= MOST_LINES
        if prints and (demands.is_random(text) or "time" in text):
            extended = replace(extended, reseeded={**form.reseeded, release: self._runs.run(text, release, 1)})
        is_unexplained = not failures.twins(run) or failures.is_own_assertion(failures.failure(run))
        if (prints or (not run.succeeded and is_unexplained)) and (twin := eager_twin(text)):
            extended = replace(extended, eager={**form.eager, release: self._runs.run(twin, release, observing=False)})
        return extended

    def _run_on(self, script: ScriptForms, releases: Sequence[str]) -> None:
        for index, form in enumerate(script.forms):
            for release in releases:
                if not form.on(release):
                    script.forms[index] = form = self._with_run(form, self._runs.run(form.repro.script, release))
        # A script may say by its exit status alone that its check failed.
        first = script.forms[0]
        if any(run.exit_code and not failures.all_errors(run) for run in first.runs):
            known = len(script.forms)
            self._add_forms(script, [judging.assert_exit_status(first.repro)])
            if len(script.forms) > known:
                self._run_on(script, [run.release for run in first.runs])

    def along_the_ladder(self) -> Iterator[None]:
        """First the releases around the report, then outward. A binary search would miss a bug that came and went."""
        runs = self._runs
        for distance, release in enumerate(runs.outward):
            is_far = runs.near and distance >= self._config.costly_releases
            for script in self.scripts:
                if not self._is_stuck(script) and not (is_far and not self._deserves_more(script)):
                    self._run_on(script, [release])
            if release not in runs.near[:-1]:
                yield

    def _is_stuck(self, script: ScriptForms) -> bool:
        """Whether what stops it on the current release would stop it on every other."""
        stopped = obstacle(script.forms[0].now)
        if stopped and stopped.lack == Lack.PACKAGE:  # a package may suit only the releases of its day
            return not any(environment.packages for environment in self._runs.environments.values())
        return bool(stopped and stopped.lack not in (Lack.API, Lack.TOOL))

    def _is_described(self, script: ScriptForms) -> bool:
        return expected_symptom(script.forms[0], self._claims) is not None

    def _deserves_more(self, script: ScriptForms) -> bool:
        return self._is_described(script) and not demands.starts_interpreters(script.forms[0].repro.script)

    def guesses(self) -> Iterator[None]:
        """Ways to call the reporter's code, for a report that quotes an error by which to know the right one."""
        words = f"{self._claims.title}\n{self._claims.prose}"
        own = [script for script in self.scripts if script.forms[0].candidate.by_reporter]
        for script in own[:_MOST_PURSUED] if self._claims.telling_errors else ():
            first = script.forms[0]
            for guess in attempts(replace(first.candidate, repro=first.repro), words):
                guessed = ScriptForms([first])
                self._add_forms(guessed, [guess], is_guess=True)
                if guessed.forms[1:]:
                    del guessed.forms[0]
                    self._run_on(guessed, self._runs.near)
                    script.forms += guessed.forms[:1]
                    yield

    def last_tries(self) -> Iterator[None]:
        """So far each release has had one seed, in a fork. Either can hide a bug."""
        described = [script for script in self.scripts if self._is_described(script) and not self._is_stuck(script)]
        releases = list(dict.fromkeys((self._runs.current, self._runs.outward[0])))
        for script in described[:_MOST_PURSUED]:
            # A bug that depends on the values is likeliest to show on the release of the report.
            yield from self._with_other_seeds(script, releases if self._claims.says(INTERMITTENT) else releases[-1:])
        if described and self._deserves_new_process(described[0]):
            forms = described[0].forms
            text = forms[0].repro.script
            releases = releases[:1] if demands.is_tiny(text) and not self._may_be_hidden else releases
            cold = self._runs.make([self._runs.job(text, release, cold=True) for release in releases])
            forms[0] = replace(forms[0], runs=(*forms[0].runs, *cold))
            yield

    def _with_other_seeds(self, script: ScriptForms, releases: list[str]) -> Iterator[None]:
        text, config = script.forms[0].repro.script, self._config
        if not demands.is_random(text) and not self._claims.title_says(INTERMITTENT):
            return
        seeds = config.intermittent_runs if self._claims.says(INTERMITTENT) else 2 * config.repeats
        for release in releases:
            first = self._runs.run(text, release)
            for attempt in range(1, seeds) if first.succeeded else ():
                run = self._runs.run(text, release, attempt)
                if run.observed != first.observed or not run.succeeded:
                    script.forms[0] = self._with_run(script.forms[0], run)
                    yield

    def _deserves_new_process(self, script: ScriptForms) -> bool:
        """Before the reporter is told that it showed nowhere, and where threads or shutdown are a likely cause."""
        passes = script.forms[0].now.succeeded and not script.lacking
        return self._deserves_more(script) and (passes or self._may_be_hidden)

    @property
    def _may_be_hidden(self) -> bool:
        return self._claims.says(INTERMITTENT) or bool(self._claims.named & _HIDDEN_BY_FORKS)
