"""Installs and removes the environments that torchscrub builds. Nothing here runs torch."""

import os
import shutil
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from packaging.version import Version

from pipeline.config import Config
from pipeline.environments import conda, history, leases, pypi, recipes
from pipeline.environments.contents import index_file, read_base
from pipeline.environments.interpreters import Interpreter
from pipeline.environments.layers import conda_spec, paired_wheel
from pipeline.environments.packages import PAIRED, UnavailableError, check_package
from pipeline.environments.requests import PackageSource, ReleaseRequest
from pipeline.environments.versions import check_request, companions, matches
from pipeline.errors import UserError

Say = Callable[[str], None]

# A conda prefix cannot be moved, so an environment is built in place. It exists only once this file does.
_COMPLETE = "torchscrub-source"
# Until then, and while it is being removed, that file stands beside it with this suffix. No other folder is deleted.
_UNFINISHED = ".unfinished"


class Installer:
    def __init__(self, config: Config, say: Say = lambda _: None) -> None:
        self._config, self._say = config, say
        self._home = config.environments.folder
        self._built = self._home / "envs"

    def _lock(self, name: str) -> FileLock:
        try:
            self._built.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Cannot keep environments in {self._home}: {error.strerror}.") from error
        return FileLock(self._built / f"{name}.lock")

    def installed(self) -> list[Interpreter]:
        markers = sorted(self._built.glob(f"*/{_COMPLETE}"))
        return [Interpreter(marker.parent.name, marker.parent / "bin/python", marker.read_text()) for marker in markers]

    def prepare(self, requests: Sequence[ReleaseRequest]) -> None:
        """Refuses what cannot be built before anything is, and clears up after earlier builds."""
        for request in requests:
            for package in request.packages:
                check_package(package)
        if sys.platform != "linux":
            raise UserError("Environments need Linux. Use a virtual machine or WSL 2, or sweep with --no-run.")
        self._remove_half_made()

    def build(self, request: ReleaseRequest) -> Interpreter:
        """Builds the release unless it is there, such that the requested packages can be added."""
        suffix = "-cuda" if request.cuda else ""
        prefix = self._built / f"{request.release}{suffix}"
        if not (prefix / _COMPLETE).exists():  # an exact release that is here needs no index
            recipe = recipes.choose_recipe(request, self._config.environments.channel, self._home / "downloads")
            if request.release == "latest" and not request.index:
                history.remember_latest(self._home, recipe.version)
            prefix = self._built / f"{recipe.version}{suffix}"
            with self._lock(prefix.name):
                if not (prefix / _COMPLETE).exists():
                    self._install_from_any(recipe, request, prefix)
        interpreter = Interpreter(prefix.name, prefix / "bin/python", (prefix / _COMPLETE).read_text())
        wanted = PackageSource.PYPI if request.index else request.source
        lacks_index = request.index and not index_file(prefix).exists()
        if wanted not in (PackageSource.AUTO, interpreter.source) or lacks_index:
            raise UserError(
                f"{prefix.name} is already installed from {interpreter.source}. "
                f"To replace it, first run: torchscrub envs remove {prefix.name}"
            )
        return interpreter

    def _install_from_any(self, recipe: recipes.Recipe, request: ReleaseRequest, prefix: Path) -> None:
        try:
            self._install(recipe, request, prefix)
        except UnavailableError:
            if recipe.source != PackageSource.CONDA or request.source != PackageSource.AUTO:
                raise
            wanted = " with ".join([f"torch {recipe.version}", *request.packages])
            self._say(f"{self._config.environments.channel} cannot supply {wanted}. Trying PyPI.")
            wheels = replace(request, release=recipe.version, source=PackageSource.PYPI)
            self._install(recipes.choose_recipe(wheels, "", self._home / "downloads"), wheels, prefix)

    def _install(self, recipe: recipes.Recipe, request: ReleaseRequest, prefix: Path) -> None:
        _discard(prefix)
        if prefix.exists():
            raise UserError(f"{prefix} is in the way, and torchscrub did not make it.")
        self._say(f"Installing torch {recipe.version} from {'the index' if request.index else recipe.source}")
        try:
            _unfinished(prefix).write_text(recipe.source)
            recipes.install(recipe, request, prefix, self._config.environments.channel, self._home / "downloads")
            _remember_index(prefix, request.index)
            _unfinished(prefix).rename(prefix / _COMPLETE)
        except OSError as error:
            raise UserError(f"Could not build {prefix}: {error}") from error
        finally:
            _discard(prefix)

    def add_packages(self, interpreter: Interpreter, packages: Sequence[str], brought: Collection[str]) -> None:
        """Changes an environment that we built. ``brought`` names all that ``packages`` are known to bring along."""
        self._say(f"Installing {', '.join(packages)} in {interpreter.name}")
        release = release_of(interpreter.name)
        with self._lock(interpreter.name):
            base = read_base(interpreter.python)
            paired = [package for package in PAIRED if package in brought]
            for package in paired:
                if base.is_conda:
                    channel, cache = self._config.environments.channel, self._home / "downloads"
                    conda.install_over(conda_spec(package, release), base.prefix, base.prefix, channel, cache)
                else:
                    pypi.install_into(
                        base.prefix / base.site_packages, base.python, [paired_wheel(package, base)], base.index
                    )
            # With these pinned, uv fails rather than replace one of them, as a package's own pin would have it do.
            versions = read_base(interpreter.python).versions
            pins = [f"{name}=={versions[name]}" for name in ("torch", *PAIRED) if name in versions]
            pypi.install(interpreter.python, [*packages, *pins, *companions(release).packages])
            recipes.compile_bytecode(interpreter.python)

    def _remove_half_made(self) -> None:
        """Clears up after a build that was killed outright."""
        for marker in self._built.glob(f"*{_UNFINISHED}"):
            with suppress(Timeout), self._lock(marker.stem).acquire(blocking=False):
                _discard(marker.with_suffix(""))

    def remove(self, requests: Sequence[str]) -> list[str]:
        """Removes what we built for ``requests``, each a release or an environment's name, and returns the names."""
        self._remove_half_made()
        names = list(dict.fromkeys(name for request in requests for name in self._names(request)))
        for name in names:
            prefix = self._built / name
            with self._lock(name), suppress(FileNotFoundError):
                (prefix / _COMPLETE).rename(_unfinished(prefix))
                index_file(prefix).unlink(missing_ok=True)
                _discard(prefix)
        return names

    def prune(self) -> list[str]:
        """Removes every nightly that is not the newest of its kind, in the settings or in use, and the downloads.

        Returns the nightlies' names.
        """
        nightlies = [built.name for built in self.installed() if matches(release_of(built.name), "nightly")]
        nightlies.sort(key=lambda name: Version(release_of(name)))
        newest = {name.partition("-")[2]: name for name in nightlies}.values()
        named = [*newest, *self._config.environments.releases]
        removed = []
        for name in (name for name in nightlies if name not in named and release_of(name) not in named):
            with leases.if_unused(self._built / name) as unused:
                removed += self.remove([name]) if unused else []
        if any(self._built.glob(f"*{_UNFINISHED}")):
            self._say("Keeping the downloads, since a release is being installed.")
        else:  # they share their files with the environments, so removing one frees little until they go too
            shutil.rmtree(self._home / "downloads", ignore_errors=True)
        return removed

    def _names(self, request: str) -> list[str]:
        releases = {built.name: release_of(built.name) for built in self.installed()}
        if request in releases:
            return [request]
        wanted = check_request(request)
        if names := [name for name, release in releases.items() if wanted != "latest" and matches(release, wanted)]:
            return names
        built = f"It built: {', '.join(releases) or 'none'}."
        raise UserError(f"torchscrub built no environment named {request}, and it removes no others. {built}")


def release_of(name: str) -> str:
    """The release of an environment that we built, such as ``2.6.0-cuda``."""
    return name.partition("-")[0]


def _remember_index(prefix: Path, index: str | None) -> None:
    """For torchvision and torchaudio, which must come from there too."""
    file = index_file(prefix)
    file.unlink(missing_ok=True)
    if index:
        file.touch(0o600)
        file.write_text(os.path.abspath(index) if os.path.isdir(index) else index)


def _unfinished(prefix: Path) -> Path:
    return prefix.with_name(prefix.name + _UNFINISHED)


def _discard(prefix: Path) -> None:
    """Removes an unfinished environment. Its marker goes last, so that this too can be interrupted."""
    if _unfinished(prefix).exists():
        shutil.rmtree(prefix, ignore_errors=True)
        if not prefix.exists():
            _unfinished(prefix).unlink()
