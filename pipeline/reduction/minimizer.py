"""Minimizes one script, from the first run of the original to the conditions of the result."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace

from minimize import order, tidy
from minimize.judge import Budget
from minimize.reducer import Options, Reduction, reduce
from minimize.schedule import Limits, Stop
from pipeline.config import Config
from pipeline.execution.placement import Placement
from pipeline.notes import Code, worded
from pipeline.reduction.calibration import Calibration, NotMinimizable, Original, calibrate
from pipeline.reduction.conditions import Conditions
from pipeline.reduction.confirmation import Confirmation
from pipeline.reduction.pinned import pinned_statements
from pipeline.reduction.plain import plain_form
from pipeline.sandbox.jobs import Runner
from pipeline.scripts import checks, source
from store.notes import Note
from store.symptoms import SymptomKind

# Any script can be edited into a failing assertion or an endless loop, but not into one of these.
_HARD_TO_FAKE = (SymptomKind.EXCEPTION, SymptomKind.CRASH, SymptomKind.GRAPH_BREAK, SymptomKind.WARNING)


@dataclass(frozen=True)
class Minimized:
    script: str  # the original, unless `changed`
    changed: bool
    symptom: str
    stop: Stop
    conditions: tuple[str, ...]
    notes: tuple[Note, ...]
    runs: int
    seconds: float
    runs_by_stage: tuple[tuple[str, int], ...]


def minimize(
    subject: Original,
    sandbox: Runner,
    config: Config,
    thorough: bool = False,
    say: Callable[[str], None] = lambda _: None,
    placement: Placement | None = None,
) -> Minimized:
    """Needs a running Ray. Raises `NotMinimizable` if the script does not show a bug."""
    if not config.sandbox.enabled:
        raise NotMinimizable("Minimizing runs hundreds of variants that nobody has read, so it needs the sandbox.")
    started, placement = time.monotonic(), placement or Placement()
    with placement.pool(config) as workers:
        given = subject.script
        subject, calibration = _calibrated(subject, sandbox, config, workers)
        say(f"Keeping this failure: {calibration.symptom.description}")
        options = _options(subject, calibration, config, thorough, placement.pool_size(config))
        reduction = reduce(subject.script, calibration.oracle, workers, options, say)
        confirmation = Confirmation(calibration.oracle, config.verdict.repeats, workers)
        script, notes, flips = _finish(subject, reduction, calibration, confirmation, options, workers)
        plainer = workers.submit(plain_form, script or subject.script, calibration.symptom, calibration.oracle)
        found, (plain, plain_runs) = flips[-1].found(), plainer.result()
        runs = calibration.runs + reduction.runs + confirmation.runs + sum(flip.runs for flip in flips) + plain_runs
    script = plain or script
    if script and source.size(script) > source.size(given):  # as when laying it out breaks long lines
        script, notes = None, [Code.ONLY_COSMETIC()]
    return Minimized(
        script or given,
        script is not None,
        calibration.symptom.description,
        reduction.stop,
        found,
        tuple(map(worded, (*calibration.notes, *_cautions(calibration, options, reduction), *notes))),
        runs,
        time.monotonic() - started,
        reduction.runs_by_stage,
    )


def _calibrated(subject: Original, sandbox: Runner, config: Config, workers: Executor) -> tuple[Original, Calibration]:
    """A script that prints many wrong lines need keep only one, if a control shows that this one is wrong."""
    if (script := checks.with_one_line_checked(subject.script)) != subject.script:
        narrowed = replace(subject, script=script)
        if (calibration := calibrate(narrowed, sandbox, config, workers)).is_controlled:
            return narrowed, calibration
    return subject, calibrate(subject, sandbox, config, workers)


def _options(subject: Original, calibration: Calibration, config: Config, thorough: bool, actors: int) -> Options:
    own = config.minimize
    return Options(
        Budget(own.max_runs, own.max_seconds),
        own.window,
        limits=None if thorough else Limits(own.minimal_lines, own.enough_lines, own.idle_rounds),
        workers=actors,
        speculate=calibration.seconds >= own.slow_run_seconds,
        pinned=pinned_statements(subject.script, calibration.symptom.check),
        careful=calibration.symptom.kind not in _HARD_TO_FAKE and not calibration.is_controlled,
        first_checks=calibration.oracle.all_checks.index(calibration.oracle.bug) + 1,
    )


def _finish(
    subject: Original,
    reduction: Reduction,
    calibration: Calibration,
    confirmation: Confirmation,
    options: Options,
    workers: Executor,
) -> tuple[str | None, list[Note], list[Conditions]]:
    """The script to hand over or None to keep the original, the notes on that choice, and its conditions last."""

    original = reduction.history[0]

    def flipped(script: str) -> Conditions:
        return Conditions(script, subject, calibration.oracle, calibration.symptom, workers)

    if len(reduction.history) == 1:
        return None, [], [flipped(original)]
    before = order.size(tidy.normalize(original) or "", options.pinned)
    if options.limits and order.size(reduction.script, options.pinned) >= before:
        return None, [Code.ONLY_COSMETIC()], [flipped(original)]
    hoped = confirmation.begin(reduction.script)
    flips = [flipped(hoped)] if hoped else []  # beside its cold run, which nearly always holds
    script, is_last = confirmation.latest(reduction.history)
    if (script or original) != hoped:
        flips.append(flipped(script or original))
    instead = "an earlier one is given" if script else "the original is kept"
    note = Code.SMALLEST_UNCONFIRMED(instead=instead)
    return script, [] if is_last else [note], flips


def _cautions(calibration: Calibration, options: Options, reduction: Reduction) -> list[Note]:
    if reduction.stop == Stop.MINIMAL:
        return []
    if options.careful:
        return [Code.CAREFUL_EDITS()]
    if not calibration.is_controlled and calibration.symptom.kind != SymptomKind.CRASH:
        return [Code.UNCONTROLLED()]
    return []
