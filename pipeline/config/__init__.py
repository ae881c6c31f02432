"""Settings: configs/default.toml, which documents every key, overlaid with the user's file."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pipeline.bundled import bundled
from pipeline.config.assist import AssistConfig
from pipeline.config.ci import CiConfig
from pipeline.config.dashboard import DashboardConfig
from pipeline.config.github import ActionsConfig, GitHubConfig
from pipeline.config.history import HistoryConfig
from pipeline.config.minimize import MinimizeConfig
from pipeline.config.section import Section
from pipeline.config.sweeping import (
    DiagnosisConfig,
    EnvironmentsConfig,
    InputConfig,
    SafetyConfig,
    SandboxConfig,
    StoreConfig,
    SweepConfig,
    TriageConfig,
    VerdictConfig,
)
from pipeline.errors import UserError
from pipeline.textfiles import read_toml


class Config(Section):
    store: StoreConfig
    environments: EnvironmentsConfig
    sandbox: SandboxConfig
    safety: SafetyConfig
    input: InputConfig
    triage: TriageConfig
    verdict: VerdictConfig
    diagnosis: DiagnosisConfig
    sweep: SweepConfig
    minimize: MinimizeConfig
    history: HistoryConfig
    ci: CiConfig
    assist: AssistConfig
    github: GitHubConfig
    actions: ActionsConfig
    dashboard: DashboardConfig


def load_config(path: str | os.PathLike[str] | None = None, **sections: dict[str, Any]) -> Config:
    """The defaults, then the TOML file at ``path``, then ``sections``, as in ``sandbox={"seconds": 30}``."""
    defaults = tomllib.loads(bundled("configs/default.toml").read_text("utf-8"))
    own = read_toml(Path(path)) if path else {}
    try:
        return Config.model_validate(_overlay(_overlay(defaults, own), sections))
    except ValidationError as error:
        problems = "; ".join(
            _explain(problem["loc"], problem["type"], problem["msg"], defaults) for problem in error.errors()
        )
        raise UserError(f"{path or 'The settings'}: {problems}") from error


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _overlay(base[key], value) if both_tables else value
    return merged


def _explain(location: tuple[int | str, ...], problem: str, message: str, defaults: dict[str, Any]) -> str:
    key = ".".join(map(str, location))
    if problem != "extra_forbidden":
        return f"{key}: {message[0].lower()}{message[1:]}"
    known = [*defaults, *(f"{section}.{name}" for section, table in defaults.items() for name in table)]
    close = difflib.get_close_matches(key, known, n=1)
    return f"there is no setting {key}" + (f" (did you mean {close[0]}?)" if close else "")
