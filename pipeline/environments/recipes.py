"""Chooses where a requested release comes from, and installs it into a folder."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from pipeline.environments import conda, pypi
from pipeline.environments.layers import conda_spec
from pipeline.environments.packages import PAIRED, UnavailableError, name_of
from pipeline.environments.requests import PackageSource, ReleaseRequest
from pipeline.environments.versions import companions, is_requested, newest, plain, series
from pipeline.errors import UserError


@dataclass(frozen=True)
class Recipe:
    """One exact build, and the Pythons that it exists for."""

    version: str
    source: PackageSource
    requirement: str
    pythons: tuple[str, ...]


def choose_recipe(request: ReleaseRequest, channel: str, cache: Path) -> Recipe:
    """The newest build that matches. conda-forge wins a tie, since its CPU builds are a quarter of the size."""
    if request.release == "nightly" and not request.index:
        raise UserError("A nightly needs --index URL: the wheel index that PyTorch's install page gives for it.")
    if request.index and request.source == PackageSource.CONDA:
        raise UserError("--index names a wheel index, so it does not go with --source conda.")
    recipes: list[Recipe | None] = []
    if request.source != PackageSource.PYPI and not request.index:
        recipes.append(_from_conda(request, channel, cache))
    if request.source != PackageSource.CONDA and (request.release == "latest" or not any(recipes)):
        recipes.append(_from_pypi(request))
    found = [recipe for recipe in recipes if recipe]
    if not found:
        places = {PackageSource.AUTO: f"{channel} or PyPI", PackageSource.CONDA: channel, PackageSource.PYPI: "PyPI"}
        where = "the index" if request.index else places[request.source]
        raise UserError(f"There is no build of torch {request.release} for this machine on {where}.")
    best = max(found, key=lambda recipe: Version(recipe.version))
    if request.release == "nightly" and not Version(best.version).is_prerelease:
        raise UserError(f"The newest torch on that index is the release {best.version}, and no nightly.")
    return best


def _from_conda(request: ReleaseRequest, channel: str, cache: Path) -> Recipe | None:
    device = "cuda" if request.cuda else "cpu"
    builds = [build for build in conda.torch_builds(channel, cache) if build.name.startswith(device)]
    # From 2.0 on, Inductor needs Triton for a GPU. All of PyPI's builds bring it.
    avoids_some = request.cuda and request.source == PackageSource.AUTO
    avoided = {build for build in builds if avoids_some and not build.has_triton and series(build.version) >= (2, 0)}
    versions = {build.version for build in builds if build not in avoided}
    version = newest(v for v in versions if request.release == "latest" or is_requested(v, request.release))
    if version is None:
        return None
    names = [build.name for build in builds if build.version == version and build not in avoided]
    if any(build.version == version for build in avoided):
        pattern = re.split("_|py", max(names))[0] + "*"  # such as cuda126*. Otherwise the solver chooses by the driver
    else:
        pattern = "cpu_mkl*" if any(name.startswith("cpu_mkl") for name in names) else f"{device}*"
    names = [name for name in names if name.startswith(pattern[:-1])]
    pythons = [p for p in companions(version).pythons if any(f"py{p.replace('.', '')}" in name for name in names)]
    return (
        Recipe(plain(version), PackageSource.CONDA, f"pytorch =={version} {pattern}", tuple(pythons))
        if pythons
        else None
    )


def _from_pypi(request: ReleaseRequest) -> Recipe | None:
    moving = request.release in ("latest", "nightly")
    wildcard = ".*" if re.fullmatch(r"\d+\.\d+", request.release) else ""
    constraint = "" if moving else f"=={request.release}{wildcard}"
    found: list[Recipe] = []
    for python in companions("99.0" if moving else request.release).pythons:
        if build := pypi.newest_torch(constraint, python, request.index, nightly=request.release == "nightly"):
            found.append(Recipe(plain(build), PackageSource.PYPI, f"torch=={build}", (python,)))
            if not moving:  # only the newest release may have left the preferred Python behind
                break
    return max(found, key=lambda recipe: Version(recipe.version), default=None)


def install(recipe: Recipe, request: ReleaseRequest, prefix: Path, channel: str, cache: Path) -> None:
    """Fills ``prefix`` with Python, torch and the packages that go with it."""
    packages = companions(recipe.version).packages
    from_conda = [recipe.requirement, *packages] if recipe.source == PackageSource.CONDA else []
    paired = [conda_spec(name, recipe.version) for name in map(name_of, request.packages) if name in PAIRED]
    problem = None
    for python in recipe.pythons:
        try:
            specs = [f"python {python}.*", *from_conda]
            conda.install(specs, prefix, channel, cache, cuda=request.cuda, later=paired if from_conda else ())
            break
        except UnavailableError as error:
            problem = problem or error
    else:
        raise UnavailableError(str(problem))
    interpreter = prefix / "bin" / "python"
    pypi.install(interpreter, ["expecttest", *(() if from_conda else packages)])  # torch.testing imports the first
    if not from_conda:  # apart from the others, so that a nightly brings no pre-release of NumPy
        nightly = Version(recipe.version).is_prerelease
        pypi.install(interpreter, [recipe.requirement, *packages], request.index, nightly=nightly)
    compile_bytecode(interpreter)


def compile_bytecode(python: Path, folder: Path | None = None) -> None:
    """Environments are read-only in the sandbox, so a module without current bytecode is compiled in every run."""
    folder = folder or next(path for path in python.parents[1].glob("lib/python3.*") if not path.is_symlink())
    # The exit code says nothing: most releases hold a few files that are meant for a newer Python.
    command = [str(python), "-I", "-m", "compileall", "-qq", "-x", r"/(tests?|idlelib|pip)/", "."]
    subprocess.run(command, capture_output=True, cwd=folder, umask=0o022, check=False)
