"""Settings. configs/default.toml explains each."""

from pipeline.config.section import Section


class GitHubConfig(Section):
    pass


class ActionsConfig(Section):
    pass
