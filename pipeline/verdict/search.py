"""Which runs of an issue's scripts to look at, and in which order. A run is made only when it is asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from pipeline.config.sweeping import VerdictConfig
from pipeline.execution.issue_runs import IssueRuns
from pipeline.scripts import demands, repairs
from pipeline.scripts.attempts import attempts
from pipeline.scripts.candidates import Candidate
from pipeline.symptoms import outcomes
from pipeline.symptoms.claims import INTERMITTENT
from pipeline.symptoms.obstacles import Lack, Obstacle, obstacle
from pipeline.symptoms.way import View
from pipeline.triage.triage import Case
from pipeline.verdict.adapting import adapt, adds_flags
from store.repros import Repro
from store.symptoms import SymptomKind

_MOST_PURSUED = 2  # scripts that get guesses and more seeds; past these they are nearly always fragments
_HIDDEN_BY_FORKS = frozenset({SymptomKind.CRASH, SymptomKind.HANG})


@dataclass(frozen=True, eq=False)
class Script:
    """One candidate, adapted to run here."""

    now: View  # its run on the current release
    forms: tuple[Repro, ...]  # itself, and then with each repair that could bring a hidden bug out
    lacking: tuple[Obstacle, ...]  # what it runs without

    def view(self, form: Repro, release: str, attempt: int = 0) -> View:
        return replace(self.now, repro=form, run=self.now.runs.run(form.script, release, attempt))

    @cached_property
    def is_stuck(self) -> bool:
        """Whether what stops it on the current release would stop it on every other."""
        stopped = obstacle(self.now.run)
        if stopped and stopped.lack == Lack.PACKAGE:  # a package may suit only the releases of its day
            return not any(environment.packages for environment in self.now.runs.environments.values())
        return bool(stopped and stopped.lack not in (Lack.API, Lack.TOOL))

    @cached_property
    def is_described(self) -> bool:
        """Whether the report gives anything to look for in it."""
        return any(outcomes.expected(self.now))

    @property
    def is_costly(self) -> bool:
        return demands.starts_interpreters(self.now.repro.script)


Views = Iterator[tuple[Script, View]]


class Search:
    def __init__(self, case: Case, runs: IssueRuns, config: VerdictConfig) -> None:
        self._case, self._claims, self._runs, self._config = case, case.claims, runs, config
        self.scripts: list[Script] = []  # those that have been run so far

    def adapted(self, candidate: Candidate) -> Script:
        runs, text_match = self._runs, self._config.text_match
        adapted = adapt(candidate.repro, self._claims, runs, text_match)
        with_variables = repairs.set_variables(adapted.repro, dict(self._claims.variables))
        forms = [
            adapted.repro,
            with_variables,
            repairs.reset_dynamo(with_variables),
            repairs.unsuppress(with_variables),
        ]
        allowed = {form.script: form for form in forms if not adds_flags(form.script, candidate.repro.script)}
        lacking = adapted.lacking
        if self._case.setting.platform and not runs.gpus_for(adapted.repro.script):
            lacking += (Obstacle(Lack.HARDWARE, self._case.setting.platform),)
        now = View(adapted.repro, candidate, self._claims, runs, runs.now(adapted.repro.script), text_match)
        return Script(now, tuple(allowed.values()), lacking)

    def along_the_ladder(self) -> Views:
        """Each script on the current release, then outward from the report."""
        runs = self._runs
        for candidate in self._case.candidates:
            script = self.adapted(candidate)
            self.scripts.append(script)
            yield from ((script, script.view(form, runs.current)) for form in script.forms)
        older = [release for release in runs.outward if release != runs.current]
        for distance, release in enumerate(older):
            is_far = runs.near and distance >= self._config.costly_releases
            for script in self.scripts:
                if not script.is_stuck and not (is_far and (script.is_costly or not script.is_described)):
                    yield from ((script, script.view(form, release)) for form in script.forms)

    def guesses(self) -> Views:
        """Ways to call the reporter's code, for a report that quotes an error by which to know the right one."""
        if not self._claims.telling_errors:
            return
        words = f"{self._claims.title}\n{self._claims.prose}"
        releases = dict.fromkeys((self._runs.current, *self._runs.near))
        for script in [script for script in self.scripts if script.now.candidate.by_reporter][:_MOST_PURSUED]:
            candidate = script.now.candidate
            for guess in attempts(replace(candidate, repro=script.now.repro), words):
                if not adds_flags(guess.script, candidate.repro.script):
                    yield from ((script, script.view(guess, release)) for release in releases)

    def last_tries(self) -> Views:
        """So far each release has had one seed, in a fork. Either can hide a bug."""
        described = [script for script in self.scripts if script.is_described and not script.is_stuck]
        releases = list(dict.fromkeys((self._runs.current, self._runs.outward[0])))
        for script in described[:_MOST_PURSUED]:
            # A bug that depends on the values is likeliest to show on the release of the report.
            yield from self._with_other_seeds(script, releases if self._claims.says(INTERMITTENT) else releases[-1:])
        if described and self._deserves_new_process(described[0]):
            script = described[0]
            if demands.is_tiny(script.now.repro.script) and not self._may_be_hidden:
                releases = [self._runs.current]
            jobs = [self._runs.job(script.now.repro.script, release, cold=True) for release in releases]
            yield from ((script, replace(script.now, run=run)) for run in self._runs.make(jobs))

    def _with_other_seeds(self, script: Script, releases: list[str]) -> Views:
        repro, config = script.now.repro, self._config
        if not demands.is_random(repro.script) and not self._claims.title_says(INTERMITTENT):
            return
        seeds = config.intermittent_runs if self._claims.says(INTERMITTENT) else 2 * config.repeats
        for release in releases:
            if script.view(repro, release).run.succeeded:
                yield from ((script, script.view(repro, release, attempt)) for attempt in range(1, seeds))

    def _deserves_new_process(self, script: Script) -> bool:
        """Before the reporter is told that it showed nowhere, and where threads or shutdown are a likely cause."""
        passes = script.now.run.succeeded and not script.lacking
        return not script.is_costly and (passes or self._may_be_hidden)

    @property
    def _may_be_hidden(self) -> bool:
        return self._claims.says(INTERMITTENT) or bool(self._claims.named & _HIDDEN_BY_FORKS)
