"""Settings. configs/default.toml explains each."""

from pipeline.config.section import Section


class MinimizeConfig(Section):
    pass
