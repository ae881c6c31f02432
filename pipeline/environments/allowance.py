"""The packages that the user allows. Anyone can publish under a name that a script imports, so no other is fetched."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pipeline.config.sweeping import EnvironmentsConfig
from pipeline.environments.packages import check_package, name_of
from pipeline.errors import UserError
from pipeline.textfiles import read_text


@dataclass(frozen=True)
class Allowance:
    requirements: Mapping[str, str]  # by package name
    import_names: Mapping[str, str]

    def for_modules(self, modules: Collection[str]) -> dict[str, str]:
        """For each of these top-level import names that an allowed package provides, its requirement."""
        packages = {module: package_of(module, self.import_names) for module in sorted(modules)}
        return {module: self.requirements[name] for module, name in packages.items() if name in self.requirements}


def package_of(module: str, import_names: Mapping[str, str]) -> str:
    return canonicalize_name(import_names.get(module, module))


def load_allowance(config: EnvironmentsConfig) -> Allowance:
    """What the settings allow, and what `allow` has added for this machine. The settings win."""
    return Allowance(_added(config) | in_settings(config), config.import_names)


def in_settings(config: EnvironmentsConfig) -> dict[str, str]:
    return _by_name(config.allowed, config, "environments.allowed")


def suggestions(config: EnvironmentsConfig) -> list[str]:
    """Where a suggested package is allowed already, with the versions that the user chose."""
    allowed = load_allowance(config).requirements
    suggested = _by_name(config.suggested, config, "environments.suggested")
    return [allowed.get(name, requirement) for name, requirement in suggested.items()]


def allow(config: EnvironmentsConfig, packages: Sequence[str]) -> list[str]:
    """Returns the packages as they were understood."""
    wanted = _by_name(packages, config)
    with _editing(config) as added:
        added |= wanted
    return list(wanted.values())


def revoke(config: EnvironmentsConfig, packages: Sequence[str]) -> list[str]:
    names = list(_by_name(packages, config))
    with _editing(config) as added:
        for name in names:
            if name in in_settings(config):
                raise UserError(f"{name} is allowed by the setting environments.allowed. Take it out there.")
            if added.pop(name, None) is None:
                raise UserError(f"{name} is not allowed, so there is nothing to revoke.")
    return names


def _by_name(packages: Sequence[str], config: EnvironmentsConfig, origin: str = "") -> dict[str, str]:
    requirements = {}
    for package in packages:
        try:
            requirement = Requirement(check_package(package))
        except UserError as error:
            raise UserError(f"{origin}: {error}" if origin else str(error)) from error
        # Whoever allows `sklearn` means what provides it, and not whatever is published under that name.
        providers = {canonicalize_name(module): name for module, name in config.import_names.items()}
        requirement.name = canonicalize_name(providers.get(canonicalize_name(requirement.name), requirement.name))
        requirements[name_of(requirement)] = str(requirement)
    return requirements


def _file(config: EnvironmentsConfig) -> Path:
    return config.folder / "allowed.txt"


def _added(config: EnvironmentsConfig) -> dict[str, str]:
    file = _file(config)
    lines = read_text(file).splitlines() if file.exists() else []
    return _by_name([line for line in lines if line.strip()], config, str(file))


@contextmanager
def _editing(config: EnvironmentsConfig) -> Iterator[dict[str, str]]:
    file = _file(config)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            added = _added(config)
            yield added
            draft = file.with_suffix(".part")
            draft.write_text("".join(f"{requirement}\n" for requirement in sorted(added.values())))
            draft.replace(file)
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}.") from error
