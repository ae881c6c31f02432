"""Torch version numbers: their plain form, their order, and what each release needs around it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from pipeline.errors import UserError

OLDEST = Version("1.0")
_LOCAL = "local"
# What follows the + in the version of a wheel that PyTorch publishes: cpu, cu128, rocm6.4, cpu.cxx11.abi.
_PUBLISHED = re.compile(r"(cpu|xpu|cu\d+|rocm[\d.]+)(\.cxx11\.abi|\.with\.pypi\.cudnn)?")


def plain(build: str) -> str:
    """``2.1.2.post104`` and ``2.1.2+cpu`` are both ``2.1.2``. A nightly or source build keeps its suffix."""
    version = Version(build)
    pre = "".join(map(str, version.pre or ()))
    dev = "" if version.dev is None else f".dev{version.dev}"
    return ".".join(map(str, (*version.release, 0, 0)[:3])) + pre + dev


def name_of_build(build: str, *, made_here: bool = False) -> str:
    """Like `plain`, but a build that only calls itself 2.8.0 is ``2.8.0+local``, and so never taken for the release."""
    version = Version(build)
    is_own = made_here or (version.local and not _PUBLISHED.fullmatch(version.local))
    return f"{plain(build)}+{_LOCAL}" if is_own and not version.is_prerelease else plain(build)


def name_of_overlay(base: str, identity: str) -> str:
    """Such as ``2.8.0+local.x1f3a9c0b2d4``. Each overlay has its own, so that one ladder can hold many."""
    return f"{plain(base)}+{_LOCAL}.x{identity[:11]}"


def is_release(version: str) -> bool:
    """False for a nightly, a release candidate and a user's own build."""
    parsed = Version(version)
    return not parsed.is_prerelease and (parsed.local or "").partition(".")[0] != _LOCAL


def series(version: str) -> tuple[int, int]:
    parsed = Version(version)
    return parsed.major, parsed.minor


def is_requested(version: str, request: str) -> bool:
    """Whether ``version`` is what a user means by ``request``: ``2.6`` is any 2.6.x, ``2.6.0`` only itself."""
    if re.fullmatch(r"\d+\.\d+", request):
        return series(version) == series(request) and is_release(version)
    return Version(version) == Version(request)


def matches(version: str, request: str) -> bool:
    """Like `is_requested`, where ``latest`` stands for any release and ``nightly`` for any other build."""
    if request in ("latest", "nightly"):
        return is_release(version) == (request == "latest")
    return is_requested(version, request)


def newest(versions: Iterable[str]) -> str | None:
    return max(versions, key=Version, default=None)


def check_request(request: str) -> str:
    """A release as the user typed it, tidied, or a `UserError`."""
    request = request.strip().lower().removeprefix("v")
    if request in ("latest", "nightly"):
        return request
    try:
        version = Version(request)
    except InvalidVersion:
        version = None
    if version is None or len(version.release) not in (2, 3):
        raise UserError(f"{request!r} is not a torch release. Write it like 2.6, 2.8.0, latest or nightly.")
    if version < OLDEST:
        raise UserError(f"torch {request} is too old: environments reach back to {OLDEST}.")
    return request


@dataclass(frozen=True)
class Companions:
    """What to install beside a torch release."""

    pythons: tuple[str, ...]  # best first
    packages: tuple[str, ...]


def companions(version: str) -> Companions:
    """One Python for as many releases as possible, since a change of Python can look like a fix in torch."""
    minor = series(version)
    if minor < (1, 4):
        return Companions(("3.7",), ("numpy<1.20", "setuptools<60", "six"))  # they import six, and do not declare it
    if minor < (1, 13):
        # Their C++ extension and TensorBoard helpers need distutils.version, and they use aliases that NumPy 1.24 cut.
        return Companions(("3.8", "3.9", "3.10"), ("numpy<1.24", "setuptools<60"))
    # Releases up to 2.3 were built against NumPy 1, and import pkg_resources.
    packages: tuple[str, ...] = ("numpy<2", "setuptools<81") if minor <= (2, 3) else ("numpy", "setuptools")
    if (2, 1) <= minor <= (2, 7):
        packages += ("packaging",)  # torch.testing._internal imports it, and torch does not declare it
    if minor == (2, 0):
        return Companions(("3.10", "3.9", "3.8"), packages)  # its torch.compile refuses Python 3.11
    return Companions(("3.11", "3.12", "3.13", "3.14", "3.10"), packages)
