"""What a user can ask `envs add` for."""

from dataclasses import dataclass
from enum import StrEnum


class PackageSource(StrEnum):
    AUTO = "auto"
    CONDA = "conda"
    PYPI = "pypi"


@dataclass(frozen=True)
class ReleaseRequest:
    release: str
    source: PackageSource = PackageSource.AUTO
    cuda: bool = False
    index: str | None = None
    packages: tuple[str, ...] = ()
