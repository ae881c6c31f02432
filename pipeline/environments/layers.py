"""Fills a layer: a folder with what some packages need beyond an environment, which itself stays as it is."""

import os
import stat
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from packaging.requirements import Requirement

from pipeline.config.sweeping import EnvironmentsConfig
from pipeline.environments import conda, pypi
from pipeline.environments.contents import Base, distributions_in, is_met, versions_in
from pipeline.environments.packages import PAIRED, UnavailableError, name_of, paired_series

# A package may have had no wheel for the environment's Python on the day. Then the next of these days counts.
_LATER = (timedelta(0), timedelta(days=183), timedelta(days=365), timedelta(days=730))


@dataclass(frozen=True)
class LayerFolder:
    path: Path  # laid out like a prefix
    base: Base
    release: str
    config: EnvironmentsConfig

    @property
    def site(self) -> Path:
        return self.path / self.base.site_packages

    def fill(self, requirements: Sequence[str], day: date | None, *, own_numpy: bool = False) -> None:
        """Installs the versions of ``day``, or the newest. What the base has is kept wherever its version will do."""
        self.site.mkdir(parents=True)
        kept = {name: version for name, version in self.base.versions.items() if not (own_numpy and name == "numpy")}
        kept["torch"] = self.release
        asked: set[str] = set()
        while unmet := self._unmet(requirements, kept):
            here = versions_in([self.site])
            if stuck := [need for need in unmet if name_of(need) in ("torch", *here) or str(need) in asked]:
                raise UnavailableError(f"it needs {stuck[0]}, which does not go with torch {self.release}")
            if paired := next((name_of(need) for need in unmet if name_of(need) in PAIRED), None):
                self._install_paired(paired)
                continue
            asked |= {str(need) for need in unmet}
            unusable = {name_of(need) for need in unmet}
            pins = [
                f"{name}=={version}"
                for name, version in self._resolve(sorted(asked), day).items()
                if name not in here and (name not in kept or name in unusable) and not _is_backport(name)
            ]
            pypi.install_into(self.site, self.base.python, pins)
        _open_to_all(self.path)

    def _unmet(self, requirements: Sequence[str], kept: dict[str, str]) -> list[Requirement]:
        needs = [Requirement(requirement) for requirement in requirements]
        for name, distribution in distributions_in([self.site]).items():
            # Whether a paired package goes with this torch was settled when it was chosen.
            needs += [need for need in self.base.needs(distribution) if name not in PAIRED or name_of(need) != "torch"]
        versions = kept | versions_in([self.site])
        return [need for need in needs if not is_met(need, versions) and not _is_backport(name_of(need))]

    def _resolve(self, requirements: Sequence[str], day: date | None) -> dict[str, str]:
        for until in [day + later for later in _LATER] if day else ():
            try:
                return pypi.resolve(self.base.python, requirements, until=until, without=("torch", *PAIRED))
            except UnavailableError:
                continue
        return pypi.resolve(self.base.python, requirements, without=("torch", *PAIRED))

    def _install_paired(self, package: str) -> None:
        if self.base.is_conda:
            spec = conda_spec(package, self.release)
            conda.install_over(spec, self.base.prefix, self.path, self.config.channel, self.config.folder / "downloads")
            self._link_base_libraries()
        else:
            pypi.install_into(self.site, self.base.python, [paired_wheel(package, self.base)], self.base.index)
        if package not in versions_in([self.site]):
            raise UnavailableError(f"the build of {package} for torch {self.release} has no metadata")

    def _link_base_libraries(self) -> None:
        """A conda package looks for libraries in the prefix that it lies in."""
        for library in self.base.prefix.glob("lib/*.so*"):
            link = self.path / "lib" / library.name
            if not os.path.lexists(link):
                link.symlink_to(library)


def conda_spec(package: str, release: str) -> str:
    return f"{package} {paired_series(package, release)}.*"


def paired_wheel(package: str, base: Base) -> str:
    """The exact torchvision or torchaudio for this torch, from the index that it came from."""
    torch = base.versions.get("torch")
    if not torch:
        raise UnavailableError(f"{package} must be built with this torch, which is a source build")
    requirements = [f"{package}=={paired_series(package, torch)}.*", f"torch=={torch}"]
    pins = pypi.resolve(base.python, requirements, index=base.index, nightly="dev" in torch)
    return f"{package}=={pins[package]}"


def _is_backport(package: str) -> bool:
    """Such as ``dataclasses``. A layer comes first on the path, so it would hide the standard library's module."""
    return package in sys.stdlib_module_names or package == "enum34"


def _open_to_all(folder: Path) -> None:
    """The sandbox's user may not be the one who installs."""
    for path in (folder, *folder.rglob("*")):
        mode = path.lstat().st_mode
        wanted = 0o555 if mode & stat.S_IXUSR else 0o444
        if mode & wanted != wanted:
            path.chmod(mode | wanted)
