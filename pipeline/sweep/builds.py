"""Parts a ladder into its releases, on which an issue's finding rests, and its nightlies and own builds."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from pipeline.environments.versions import is_release
from store.runs import Environment


@dataclass(frozen=True)
class Parted:
    """Both oldest first."""

    releases: tuple[Environment, ...]
    builds: tuple[Environment, ...]

    @staticmethod
    def of(ladder: Sequence[Environment]) -> "Parted":
        releases = tuple(environment for environment in ladder if is_release(environment.release))
        return Parted(releases, tuple(environment for environment in ladder if environment not in releases))

    def up_to(self, build: Environment) -> tuple[Environment, ...]:
        """The ladder on which ``build`` is current."""
        return (*(older for older in self.releases if Version(older.release) < Version(build.release)), build)
