"""Settings. configs/default.toml explains each."""

from pipeline.config.section import Section


class DashboardConfig(Section):
    pass
