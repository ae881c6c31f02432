"""Measures the original, and so learns what every candidate must do."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace

from pipeline.config import Config
from pipeline.config.minimize import MinimizeConfig
from pipeline.errors import UserError
from pipeline.execution.specs import gpus_here
from pipeline.notes import Code
from pipeline.reduction.endings import ending
from pipeline.reduction.oracle import OracleCheck, RunSetting, SameBug, concerns
from pipeline.sandbox.jobs import Runner
from pipeline.scripts import checks, demands
from pipeline.scripts.uncompiled import switches
from pipeline.symptoms import failures, obstacles, outcomes
from pipeline.symptoms.recognising import symptom_of_error
from store.findings import Outcome
from store.notes import Note
from store.runs import Environment, Limit, Mode, Run
from store.symptoms import Symptom, SymptomKind

_MUCH_CHEAPER = 5


class NotMinimizable(UserError):
    """The script gives the minimizer nothing to hold on to."""


@dataclass(frozen=True)
class Original:
    """A script to minimize, and what is known of its bug."""

    script: str
    bad: Environment
    good: Environment | None = None
    symptom: Symptom | None = None  # None stands for whatever way it fails
    flaky: bool = False
    gpus: int | None = None  # the most that a candidate may have. None stands for all of this machine's
    is_diagnosed: bool = False  # what it needs of the compiler is known already


@dataclass(frozen=True)
class Calibration:
    oracle: SameBug
    symptom: Symptom
    seconds: float  # that one run of the original takes
    runs: int
    notes: tuple[Note, ...]

    @property
    def is_controlled(self) -> bool:
        """Whether some run shows that a candidate asks a fair question. Eager mode never recompiles at all."""
        return bool(self.oracle.good or (self.oracle.eager and self.symptom.kind != SymptomKind.RECOMPILE))


def calibrate(subject: Original, sandbox: Runner, config: Config, workers: Executor) -> Calibration:
    script, own = subject.script, config.minimize
    gpus = gpus_here(subject.bad) if subject.gpus is None else subject.gpus
    warm = RunSetting(sandbox, subject.bad, seconds=own.max_timeout_seconds, gpus=gpus)
    on_good = workers.submit(replace(warm, environment=subject.good).run, script) if subject.good else None
    setting, symptom, made = _find_bug(subject, warm, config, workers)
    runs = [run for run in made if run.key.mode == setting.mode or run.gpus]
    shown = next(run for run in runs if outcomes.outcome(run, symptom, config.verdict.text_match) == Outcome.BUG)
    setting = replace(setting, seconds=_timeout(shown, own))

    listed = replace(symptom, seen=()) if symptom.check in (checks.GRAPH_BREAK, checks.WARNING) else None
    if listed and outcomes.outcome(shown, listed, config.verdict.text_match) != Outcome.BUG:
        listed = replace(listed, errors=())  # this release words it otherwise than the report
    bug = OracleCheck(
        setting, ending(shown, script, listed is not None), own, listed=listed, text_match=config.verdict.text_match
    )
    hits = sum(bug.accepts(run, script) for run in runs)
    notes = []
    if hits < len(runs):
        bug = replace(bug, seeds=len(runs), needed=math.ceil(own.kept_rate * hits))
        notes.append(Code.KEPT_RATE(shown_in=hits, runs=len(runs), needed=bug.needed))

    eager, eager_first = None, False
    if switches(script):
        made.append(run := replace(setting, eager=True).run(script))
        if run.succeeded:
            eager = OracleCheck(replace(setting, eager=True), ending(run, script), own)
            eager_first = shown.seconds > max(own.slow_run_seconds, _MUCH_CHEAPER * run.seconds)
    good = None
    if on_good and subject.good:
        made.append(run := on_good.result())
        if _is_correct(run, symptom, shown, config) and not bug.accepts(run, script):
            there = replace(warm, environment=subject.good, seconds=_timeout(run, own))
            good = OracleCheck(there, ending(run, script), own)
        elif subject.symptom is None:
            raise NotMinimizable(f"torch {run.release} is not a good release for it: {failures.describe(run)}")
    reseeded = None
    if symptom.kind == SymptomKind.WRONG_RESULT and (control := eager or good):
        other = replace(control, setting=replace(control.setting, seed_offset=1))
        made.append(run := other.setting.run(script))
        reseeded = other if other.accepts(run, script) else None
    oracle = SameBug(bug, eager, good, eager_first, concerns(script), reseeded)
    return Calibration(oracle, symptom, shown.seconds, len(made), tuple(notes))


def _timeout(run: Run, config: MinimizeConfig) -> float:
    return min(config.max_timeout_seconds, max(config.min_timeout_seconds, config.timeout_factor * run.seconds))


def _find_bug(
    subject: Original, warm: RunSetting, config: Config, workers: Executor
) -> tuple[RunSetting, Symptom, list[Run]]:
    """The cheaper of warm and cold in which the bug shows, its symptom, and the runs that this took."""
    made: list[Run] = []
    for setting in (warm, replace(warm, mode=Mode.COLD)):
        first = 1 if setting.mode == Mode.COLD and not subject.flaky else config.verdict.repeats
        runs = _repeat(setting, subject.script, range(first), workers)
        symptom = subject.symptom or next(filter(None, map(_learn, runs)), None)
        shows = {
            symptom is not None and outcomes.outcome(run, symptom, config.verdict.text_match) == Outcome.BUG
            for run in runs
        }
        # Passes alone may be a rare bug's luck, unless a fork is the likelier reason for them.
        unlucky = all(run.succeeded for run in runs) and setting is warm and not demands.needs_cold(subject.script)
        if subject.flaky or len(shows) > 1 or unlucky:
            runs += _repeat(setting, subject.script, range(first, config.verdict.flaky_runs), workers)
            symptom = symptom or next(filter(None, map(_learn, runs)), None)
        made += runs
        if symptom and any(outcomes.outcome(run, symptom, config.verdict.text_match) == Outcome.BUG for run in runs):
            return setting, symptom, made
        if runs[0].limit:
            break
    raise NotMinimizable(_why_not(made[-1], subject))


def _repeat(setting: RunSetting, script: str, seeds: range, workers: Executor) -> list[Run]:
    return [future.result() for future in [workers.submit(setting.run, script, seed) for seed in seeds]]


def _learn(run: Run) -> Symptom | None:
    stopped = obstacles.obstacle(run)
    chain = failures.failure(run)
    if stopped and stopped.lack == obstacles.Lack.API and chain and chain[0].type != "ModuleNotFoundError":
        return replace(symptom_of_error(chain), reported=False)
    return outcomes.learn_symptom(run)


def _why_not(run: Run, subject: Original) -> str:
    where = f"on torch {subject.bad.release}"
    if run.succeeded:
        return f"It passes {where}. To minimize a wrong result, make the script assert the right one."
    if run.limit == Limit.TIME:
        return f"It runs longer than minimize.max_timeout_seconds {where}."
    if subject.symptom:
        return f"It did not show the bug again {where}: {failures.describe(run)}"
    return f"Its failure {where} says nothing about torch: {failures.describe(run)}"


def _is_correct(run: Run, symptom: Symptom, shown: Run, config: Config) -> bool:
    """A crash or an internal assertion is often fixed by raising a proper error."""
    if outcomes.outcome(run, symptom, config.verdict.text_match) == Outcome.PASS:
        return True
    never_right = symptom.kind == SymptomKind.CRASH or any(map(failures.is_internal_assert, shown.errors))
    proper = run.errors and not obstacles.obstacle(run) and not failures.is_internal_assert(run.errors[0])
    return bool(never_right and proper)
