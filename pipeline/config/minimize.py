"""The minimizer's settings. configs/default.toml explains each."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from pipeline.config.section import Section

_UpToAll = Annotated[float, Field(gt=0, le=1)]


class MinimizeConfig(Section):
    actors: NonNegativeInt
    window: PositiveInt
    max_runs: PositiveInt
    max_seconds: PositiveFloat
    minimal_lines: NonNegativeInt
    enough_lines: NonNegativeInt
    idle_rounds: PositiveInt
    timeout_factor: Annotated[float, Field(ge=1)]
    min_timeout_seconds: PositiveFloat
    max_timeout_seconds: PositiveFloat
    slow_run_seconds: NonNegativeFloat
    text_match: _UpToAll
    kept_rate: _UpToAll
    clear_difference: NonNegativeFloat
