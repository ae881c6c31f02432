"""The settings for bisecting below a release. configs/default.toml explains each."""

from pydantic import NonNegativeInt, PositiveFloat

from pipeline.config.section import Section
from store.culprits import Depth


class HistoryConfig(Section):
    to: Depth
    budget_minutes: PositiveFloat
    index: str
    cuda_index: str
    disk_gb: PositiveFloat
    skips: NonNegativeInt
    build_command: str
    build_seconds: PositiveFloat
