"""The settings of the stages from input to verdict. configs/default.toml explains each."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from pipeline.config.section import Section, Share
from store.findings import Kind


class StoreConfig(Section):
    path: str


class EnvironmentsConfig(Section):
    home: str
    channel: str
    releases: tuple[str, ...]
    interpreters: tuple[str, ...]
    discover: bool
    build_missing: bool
    build_layers: bool
    follow_releases: bool
    allowed: tuple[str, ...]
    suggested: tuple[str, ...]
    import_names: dict[str, str]
    backlog_gb: PositiveFloat
    keep_free_gb: NonNegativeFloat

    @property
    def folder(self) -> Path:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "torchscrub"
        return Path(self.home or os.environ.get("TORCHSCRUB_HOME") or cache).expanduser().resolve()

    @property
    def layers_folder(self) -> Path:
        return self.folder / "layers"


class SandboxConfig(Section):
    enabled: bool
    bubblewrap: str
    cgroup: str
    seconds: PositiveFloat
    starved_seconds: PositiveFloat
    memory_mb: PositiveInt
    gpu_factor: PositiveFloat
    processes: PositiveInt
    disk_mb: PositiveInt
    output_mb: PositiveFloat
    kept_output_kb: PositiveInt
    cold_threads: PositiveInt
    reserve_mb: NonNegativeInt
    linger_seconds: NonNegativeFloat


class SafetyConfig(Section):
    strict: Literal["always", "never", "gpu"]


class InputConfig(Section):
    record_mb: PositiveFloat
    text_characters: PositiveInt


class TriageConfig(Section):
    confirmed_days: NonNegativeInt
    stale_age_days: NonNegativeInt
    stale_idle_days: NonNegativeInt
    candidates: PositiveInt
    kind_labels: dict[Kind, tuple[str, ...]]
    build_labels: tuple[str, ...]
    never_stale_labels: tuple[str, ...]
    platform_labels: dict[str, tuple[str, ...]]


class VerdictConfig(Section):
    repeats: PositiveInt
    flaky_runs: PositiveInt
    confidence: Share
    max_passes: PositiveInt
    probes: PositiveInt
    intermittent_runs: PositiveInt
    neighbours: NonNegativeInt
    costly_releases: PositiveInt
    text_match: Share
    issue_seconds: PositiveFloat


class DiagnosisConfig(Section):
    enabled: bool
    bisector_seconds: NonNegativeFloat


class SweepConfig(Section):
    address: str
    cpus: NonNegativeInt
    batch: PositiveInt
    flush_seconds: PositiveFloat
    gpus: NonNegativeInt
    gpu_share: Annotated[float, Field(gt=0, le=1)]
    gpu_faults: PositiveInt
    gpu_pause_seconds: NonNegativeFloat
    node_seconds: PositiveFloat
