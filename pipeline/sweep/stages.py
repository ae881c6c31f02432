"""The stages of a sweep, in order. Once the budget has left an issue unfinished, the later ones are skipped."""

from collections.abc import Callable

from pipeline.config import Config
from pipeline.sweep import assisting, classifying, duplicates, history, minimizing, running
from pipeline.sweep.options import SweepOptions
from pipeline.sweep.state import SweepState

# Each raises a `UserError`, before anything runs, if its stage could not do what was asked.
CHECKS: tuple[Callable[[Config, SweepOptions], None], ...] = (history.check_settings,)

STAGES: tuple[Callable[[SweepState], None], ...] = (
    classifying.read_issues,
    running.run_on_releases,
    assisting.ask_model,
    minimizing.minimize_scripts,
    duplicates.find_duplicates,
    history.bisect_below_releases,
    running.run_on_builds,
)
