"""The settings for reading from GitHub and writing to it. configs/default.toml explains each."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from pipeline.config.section import Section
from store.diagnoses import Fact
from store.findings import Kind

Label = Annotated[str, Field(min_length=1)]


class GitHubConfig(Section):
    timeout_seconds: PositiveInt
    tries: PositiveInt
    retry_seconds: NonNegativeFloat
    limit_seconds: NonNegativeFloat
    longest_wait_seconds: PositiveFloat
    page_size: Annotated[int, Field(ge=1, le=100)]
    overlap_seconds: NonNegativeInt
    recount_days: NonNegativeInt
    torch_repo: str
    merged_label: str
    reverted_label: str
    clone: str
    clone_seconds: PositiveFloat


class LabelsConfig(Section):
    needs_reproduction: Label
    triaged: Label
    module_prefix: Label
    oncall_prefix: Label
    trusted: tuple[Label, ...]
    against_duplicates: tuple[Label, ...]
    kinds: dict[Kind, Label]
    diagnosis: dict[Fact, str]


class PostingConfig(Section):
    write_seconds: NonNegativeFloat
    writes_per_minute: PositiveInt
    writes_per_hour: PositiveInt
    failures_in_a_row: PositiveInt
    settle_seconds: NonNegativeFloat
    subscription_polls: NonNegativeInt
    poll_seconds: NonNegativeFloat


class RecordConfig(Section):
    rejected_share: Annotated[float, Field(ge=0, le=1)]
    least_decisions: PositiveInt
    latest_decisions: PositiveInt


class ActionsConfig(Section):
    maintainer: str
    require_note: bool
    templates: str
    refresh_days: NonNegativeInt
    untouchable_titles: tuple[str, ...]
    script_characters: Annotated[int, Field(ge=0, le=50_000)]
    minimized_share: Annotated[float, Field(ge=0, le=1)]
    cosmetic_repairs: tuple[str, ...]
    bots: tuple[str, ...]
    labels: LabelsConfig
    posting: PostingConfig
    record: RecordConfig
