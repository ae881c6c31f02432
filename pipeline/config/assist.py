"""The settings for asking a model. configs/default.toml explains each."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from pipeline.config.section import Section

Thinking = Literal["off", "low", "medium", "high"]


class AssistConfig(Section):
    model: Annotated[str, Field(max_length=80, pattern=r"^([A-Za-z0-9][A-Za-z0-9_.:/@+-]*)?$")]
    api: Literal["", "anthropic", "openai"]
    url: str
    # Capitals only, so that a key that is pasted here by mistake is refused, and never shown as a variable's name.
    key_variable: Annotated[str, Field(pattern=r"^([A-Z_][A-Z0-9_]*)?$")]
    tries: Annotated[int, Field(ge=1, le=20)]
    answer_tokens: PositiveInt
    thinking: Thinking
    issue_tokens: PositiveInt
    sweep_tokens: PositiveInt
    report_characters: Annotated[int, Field(ge=1000)]
    at_once: Annotated[int, Field(ge=1, le=32)]
    timeout_seconds: PositiveFloat
    longest_pause_seconds: PositiveFloat
    failures_in_a_row: PositiveInt
