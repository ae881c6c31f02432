"""Which packages an environment or a layer holds. Only their metadata is read: none of their code runs."""

import json
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from pipeline.environments.packages import name_of
from pipeline.errors import UserError

_ASK = "import json, sys; print(json.dumps([sys.prefix, sys.version_info[:3], sys.path[1:]]))"


@dataclass(frozen=True)
class Base:
    """An environment, as far as adding packages to it is concerned."""

    python: Path
    python_version: str
    prefix: Path
    versions: Mapping[str, str]  # by package name
    index: str | None  # the wheel index that its torch came from

    @property
    def is_conda(self) -> bool:
        """Whether its torch is a conda package."""
        return any(self.prefix.glob("conda-meta/pytorch-[0-9]*.json"))

    @property
    def site_packages(self) -> str:
        """Where packages for its Python lie in a prefix."""
        return "lib/python{}.{}/site-packages".format(*self.python_version.split("."))

    def needs(self, distribution: metadata.Distribution) -> list[Requirement]:
        """What ``distribution`` requires under this Python."""
        short = self.python_version.rpartition(".")[0]
        facts = {"python_version": short, "python_full_version": self.python_version, "extra": ""}
        requirements = []
        for text in distribution.requires or ():
            with suppress(InvalidRequirement):  # old packages have some, such as ">=3.6.*"
                requirement = Requirement(text)
                if not requirement.marker or requirement.marker.evaluate(facts):
                    requirement.marker = None
                    requirements.append(requirement)
        return requirements


def index_file(prefix: Path) -> Path:
    """It lies outside the prefix, which scripts can read, since an address may hold a password."""
    return prefix.with_name(f"{prefix.name}.index")


def read_base(python: Path) -> Base:
    command = [str(python), "-E", "-s", "-c", _ASK]
    done = subprocess.run(command, capture_output=True, text=True, input="", cwd="/", check=False)
    if done.returncode:
        raise UserError(f"Cannot run {python}: {done.stderr.strip()[-300:]}")
    prefix, version, path = json.loads(done.stdout.splitlines()[-1])
    noted = index_file(python.parents[1])
    index = noted.read_text() if noted.is_file() else None
    return Base(python, ".".join(map(str, version)), Path(prefix), versions_in(path), index)


def distributions_in(folders: Iterable[str | Path]) -> dict[str, metadata.Distribution]:
    """By package name. Of two with one name, the one that Python would import."""
    found: dict[str, metadata.Distribution] = {}
    for folder in map(Path, folders):
        for path in sorted([*folder.glob("*.dist-info"), *folder.glob("*.egg-info")]):
            distribution = metadata.PathDistribution(path)
            if "Name" in distribution.metadata:
                found.setdefault(canonicalize_name(distribution.name), distribution)
    return found


def versions_in(folders: Iterable[str | Path]) -> dict[str, str]:
    return {name: distribution.version for name, distribution in distributions_in(folders).items()}


def top_level_modules(distribution: metadata.Distribution) -> list[str]:
    listed = (distribution.read_text("top_level.txt") or "").split()
    found = {file.parts[0].removesuffix(".py") for file in distribution.files or () if file.suffix == ".py"}
    return sorted(name for name in {*listed, *found} if name.isidentifier() and not name.startswith(("_", "test")))


def is_met(requirement: Requirement, versions: Mapping[str, str]) -> bool:
    version = versions.get(name_of(requirement))
    try:
        return version is not None and requirement.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return True
