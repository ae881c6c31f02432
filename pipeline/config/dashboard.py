"""The dashboard's settings. configs/default.toml explains each."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from pipeline.config.section import Section


class DashboardConfig(Section):
    address: Annotated[str, Field(min_length=1)]
    port: Annotated[int, Field(ge=1, le=65535)]
    read_only: bool
    sign_in: str
    trusted_issuers: tuple[str, ...]
    maintainers: dict[str, str]
    page_size: Annotated[int, Field(ge=1, le=200)]
    audit_from: PositiveInt
    audit_size: PositiveInt
    refresh_seconds: PositiveFloat
