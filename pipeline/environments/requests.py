"""What a user can ask `envs add` for."""

from dataclasses import dataclass
from enum import StrEnum


class Source(StrEnum):
    AUTO = "auto"
    CONDA = "conda"
    PYPI = "pypi"


@dataclass(frozen=True)
class Request:
    release: str
    source: Source = Source.AUTO
    cuda: bool = False
    index: str | None = None
    packages: tuple[str, ...] = ()
