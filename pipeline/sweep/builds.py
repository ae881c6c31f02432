"""An issue's finding rests on releases. Nightlies and own builds are kept apart from those."""

from collections.abc import Sequence

from pipeline.environments.versions import is_release
from store.runs import Environment


def releases_and_builds(ladder: Sequence[Environment]) -> tuple[list[Environment], list[Environment]]:
    releases = [environment for environment in ladder if is_release(environment.release)]
    return releases, [environment for environment in ladder if environment not in releases]
