"""Packages beside torch: how a user may name one, and which of them are built against one exact torch."""

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pipeline.environments.versions import series
from pipeline.errors import UserError

# Each links to the libraries of one build of torch, so it must come from where that build came from.
PAIRED = ("torchvision", "torchaudio")
_LAST_TORCHAUDIO = (2, 11)  # it serves the later releases of torch too


class UnavailableError(UserError):
    """A package cannot be had for this build of torch. Unlike a failed download, trying again will not help."""


def name_of(requirement: str | Requirement) -> str:
    """``scikit-learn`` for ``Scikit_Learn<2``."""
    return canonicalize_name(Requirement(str(requirement)).name)


def check_package(text: str) -> str:
    """A package as the user typed it, tidied, or a `UserError`."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        raise UserError(f"{text!r} is not a package name, such as einops or 'scipy<2'.") from error
    if requirement.url:
        raise UserError(f"{text!r} names an address. Packages come from the index, as wheels.")
    requirement.name = name_of(requirement)
    if requirement.name == "torch":
        raise UserError("torch is no package to add. To build a release, run: torchscrub envs add RELEASE")
    return str(requirement)


def paired_series(package: str, release: str) -> str:
    """The series of torchvision or torchaudio that came out with this release of torch."""
    major, minor = series(release)
    if package == "torchvision":
        return f"0.{minor + 1}" if major == 1 else f"0.{minor + 15}"
    if major == 1:
        return f"0.{minor}"
    return "{}.{}".format(*min((major, minor), _LAST_TORCHAUDIO))
