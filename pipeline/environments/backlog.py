"""Chooses the releases that would settle the most issues for the disk that they take."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from pipeline.config.sweeping import EnvironmentsConfig
from pipeline.environments import recipes
from pipeline.environments.requests import PackageSource, ReleaseRequest
from pipeline.environments.versions import check_request, series
from pipeline.errors import UserError

_GIGABYTE = 10**9


@dataclass(frozen=True)
class WantedRelease:
    request: ReleaseRequest
    issues: int  # that wait for this series
    gigabytes: float

    @property
    def worth(self) -> float:
        return self.issues / self.gigabytes


def gigabytes_of(release: str, source: PackageSource, cuda: bool) -> float:
    """About what an environment takes. PyPI's builds bring CUDA, which has been growing."""
    if source == PackageSource.CONDA and not cuda:
        return 1.5
    return 2.0 if series(release) < (1, 13) else 5.5


def room(config: EnvironmentsConfig, gigabytes: float | None) -> float:
    """The gigabytes to spend: those given, or else the setting's, and never all that the disk has."""
    folder = next(path for path in (config.folder, *config.folder.parents) if path.exists())
    spare = shutil.disk_usage(folder).free / _GIGABYTE - config.keep_free_gb
    return max(0.0, min(config.backlog_gb if gigabytes is None else gigabytes, spare))


def rank(
    waiting: Mapping[str, int], like: ReleaseRequest, config: EnvironmentsConfig, say: Callable[[str], None]
) -> list[WantedRelease]:
    """The series of ``waiting`` that have a build, most issues per gigabyte first. ``like`` says which kind."""
    candidates = []
    for release, issues in waiting.items():
        try:
            request = replace(like, release=check_request(release))
            recipe = recipes.choose_recipe(request, config.channel, config.folder / "downloads")
        except UserError as error:
            say(f"Skipping {release}: {error}")
        else:
            candidates.append(WantedRelease(request, issues, gigabytes_of(recipe.version, recipe.source, like.cuda)))
    return sorted(candidates, key=lambda candidate: (candidate.worth, candidate.issues), reverse=True)
