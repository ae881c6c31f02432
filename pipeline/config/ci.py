"""The settings for issues that name a test of PyTorch's suite. configs/default.toml explains each."""

from pydantic import PositiveFloat, PositiveInt

from pipeline.config.section import Section


class CiConfig(Section):
    checkouts: tuple[str, ...]
    seconds: PositiveFloat
    pollution: bool
    pollution_seconds: PositiveFloat
    polluters: PositiveInt
    samples: PositiveInt
