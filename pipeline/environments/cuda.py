"""Which CUDA build of a release a machine can use, and the command that gets it."""

from collections.abc import Collection, Iterator, Sequence

from pipeline.environments.versions import is_release, series

# From PyTorch's RELEASE.md. Within one major version of CUDA, any driver runs any build.
_FIRST_ON_PYPI = {13: (2, 11), 12: (2, 1), 11: (1, 13)}  # by major version, the first release that PyPI has with it
_LAST_WITH_CUDA_12 = (2, 14)  # on PyTorch's own index
_OLDEST_FOR_CUDA_13 = (7, 5)  # the compute capability of Turing


def usable_cuda(driver_cuda: int, capability: tuple[int, int]) -> int:
    """The newest major version of CUDA that works with this driver and this card."""
    return min(driver_cuda, 12) if capability < _OLDEST_FOR_CUDA_13 else driver_cuda


def cuda_on_pypi(release: str) -> int:
    return next((major for major, first in _FIRST_ON_PYPI.items() if series(release) >= first), 10)


def remedies(releases: Sequence[str], built: Collection[str], usable: int | None) -> Iterator[str]:
    """Sentences that say how to get the GPU on ``releases``, none of which has it.

    ``built`` names the environments that we installed. ``usable`` is from `usable_cuda`, or None if that is unknown.
    """
    releases = [release for release in dict.fromkeys(releases) if is_release(release)]
    suited = [release for release in releases if usable is None or cuda_on_pypi(release) <= usable]
    if missing := [release for release in suited if f"{release}-cuda" not in built]:
        yield f"For CUDA builds, run: torchscrub envs add --cuda {' '.join(missing)}"
    if failed := [f"{release}-cuda" for release in suited if f"{release}-cuda" in built]:
        yield f"CUDA failed its probe; `envs list --json` says why. Retry: torchscrub envs probe {' '.join(failed)}"
    for release in releases:
        if release not in suited:
            yield _for_older_cuda(release, built, usable)


def _for_older_cuda(release: str, built: Collection[str], usable: int | None) -> str:
    cause = f"PyPI's torch {release} needs CUDA {cuda_on_pypi(release)}, and this driver and card stop at {usable}."
    if usable != 12:
        return f"{cause} Update the driver."
    if series(release) > _LAST_WITH_CUDA_12:
        return (
            f"{cause} It has no build for CUDA 12, so it needs driver 580 or later and a card from Turing on. "
            "For the newest release on PyPI that works here, run: torchscrub envs add --cuda 2.10"
        )
    removal = f"torchscrub envs remove {release}-cuda && " if f"{release}-cuda" in built else ""
    return (
        f"{cause} With the index for CUDA 12.6 that PyTorch's install page gives, run: "
        f"{removal}torchscrub envs add --cuda {release} --index URL"
    )
