"""The environments of this machine: building, listing and removing them, and choosing a ladder from them."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from pipeline.config import Config
from pipeline.environments import conda, history, pypi, recipes
from pipeline.environments.discover import discover
from pipeline.environments.requests import Request, Source
from pipeline.environments.versions import check_request, companions, is_requested
from pipeline.errors import UserError
from pipeline.execution.probe import BrokenEnvironmentError, Interpreter, forget, probe, remembered
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.gpus import local_gpus
from store.runs import Capability, Environment

Say = Callable[[str], None]

# A conda prefix cannot be moved, so an environment is built in place. It exists only once this file does.
_COMPLETE = "torchscrub-source"
# Until then, and while it is being removed, that file stands beside it with this suffix. No other folder is deleted.
_UNFINISHED = ".unfinished"


class Environments:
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

    def _own(self) -> list[Interpreter]:
        markers = sorted(self._built.glob(f"*/{_COMPLETE}"))
        return [Interpreter(each.parent.name, each.parent / "bin/python", each.read_text()) for each in markers]

    def _probed(self, interpreter: Interpreter) -> Environment:
        if known := remembered(interpreter, self._home):
            return known
        self._say(f"Probing {interpreter.name}")
        with working_sandbox(self._config) as sandbox:
            return probe(interpreter, self._home, sandbox)

    def _usable(self, interpreter: Interpreter) -> Environment | None:
        try:
            return self._probed(interpreter)
        except BrokenEnvironmentError as error:
            if interpreter.source == "config":
                raise
            self._say(f"Leaving out {interpreter.name}. {error}")
            return None

    def all(self, requests: Sequence[str] = ()) -> list[Environment]:
        """Every working environment, oldest release first. ``requests`` spares the probing of others that we built."""
        own = self._own()
        if requests and not {"latest", "nightly"} & set(requests):
            own = [each for each in own if any(is_requested(each.name.split("-")[0], one) for one in requests)]
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            found = pool.map(self._usable, discover(self._config.environments) + own)
        return sorted(filter(None, found), key=lambda environment: Version(environment.release))

    def add(self, requests: Sequence[Request]) -> list[Environment]:
        """Builds each release that is not there yet, and adds the requested packages to it."""
        _check_packages([package for request in requests for package in request.packages])
        if sys.platform != "linux":
            raise UserError("Environments need Linux. Use a virtual machine or WSL 2, or sweep with --no-run.")
        self._remove_half_made()
        # Each probe keeps a core busy with the C++ compiler while the next release downloads.
        with conda.readable_by_all(), ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            return [each.result() for each in [pool.submit(self._probed, self._build(one)) for one in requests]]

    def _build(self, request: Request) -> Interpreter:
        suffix = "-cuda" if request.cuda else ""
        prefix = self._built / f"{request.release}{suffix}"
        if not (prefix / _COMPLETE).exists():  # an exact release that is here needs no index
            recipe = recipes.choose_recipe(request, self._config.environments.channel, self._home / "downloads")
            if request.release == "latest" and not request.index:
                history.remember_latest(self._home, recipe.version)
            prefix = self._built / f"{recipe.version}{suffix}"
            with self._lock(prefix.name):
                if not (prefix / _COMPLETE).exists():
                    self._install(recipe, request, prefix)
        interpreter = Interpreter(prefix.name, prefix / "bin/python", (prefix / _COMPLETE).read_text())
        wanted = Source.PYPI if request.index else request.source
        if wanted not in (Source.AUTO, interpreter.source):
            raise UserError(
                f"{prefix.name} is already installed from {interpreter.source}. "
                f"To replace it, first run: torchscrub envs remove {prefix.name}"
            )
        self._install_packages(interpreter, request.packages)
        return interpreter

    def _install(self, recipe: recipes.Recipe, request: Request, prefix: Path) -> None:
        _discard(prefix)
        if prefix.exists():
            raise UserError(f"{prefix} is in the way, and torchscrub did not make it.")
        self._say(f"Installing torch {recipe.version} from {'the index' if request.index else recipe.source}")
        try:
            _unfinished(prefix).write_text(recipe.source)
            recipes.install(recipe, request, prefix, self._config.environments.channel, self._home / "downloads")
            _unfinished(prefix).rename(prefix / _COMPLETE)
        except OSError as error:
            raise UserError(f"Could not build {prefix}: {error}") from error
        finally:
            _discard(prefix)

    def add_packages(self, packages: Sequence[str]) -> list[Environment]:
        """Adds ``packages`` to every environment that we built. One that cannot have them is left as it is."""
        _check_packages(packages)
        own, refused = self._own(), 0
        if not own:
            raise UserError("torchscrub has built no environment, and it installs into no others. Name a release.")
        for interpreter in own:
            try:
                with conda.readable_by_all():
                    self._install_packages(interpreter, packages)
            except UserError as error:
                refused += 1
                self._say(f"{interpreter.name}: {error}")
        if refused == len(own):
            raise UserError(f"No environment could take {', '.join(packages)}.")
        return self.all()

    def _install_packages(self, interpreter: Interpreter, packages: Sequence[str]) -> None:
        if packages:
            self._say(f"Installing {', '.join(packages)} in {interpreter.name}")
            release = interpreter.name.split("-")[0]
            with self._lock(interpreter.name):
                pypi.install_beside_torch(interpreter.python, [*packages, *companions(release).packages])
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
                forget(Interpreter(name, prefix / "bin/python", ""), self._home)
                _discard(prefix)
        return names

    def prune(self) -> list[str]:
        """Removes every nightly but the newest of its kind, and the downloads. Returns the nightlies' names."""
        nightlies = [each.name for each in self._own() if _matches(each.name.split("-")[0], "nightly")]
        nightlies.sort(key=lambda name: Version(name.split("-")[0]))
        newest = {name.partition("-")[2]: name for name in nightlies}.values()
        removed = self.remove([name for name in nightlies if name not in newest])
        if any(self._built.glob(f"*{_UNFINISHED}")):
            self._say("Keeping the downloads, since a release is being installed.")
        else:  # they share their files with the environments, so removing one frees little until they go too
            shutil.rmtree(self._home / "downloads", ignore_errors=True)
        return removed

    def _names(self, request: str) -> list[str]:
        releases = {each.name: each.name.split("-")[0] for each in self._own()}
        if request in releases:
            return [request]
        wanted = check_request(request)
        if names := [name for name, release in releases.items() if wanted != "latest" and _matches(release, wanted)]:
            return names
        built = f"It built: {', '.join(releases) or 'none'}."
        raise UserError(f"torchscrub built no environment named {request}, and it removes no others. {built}")

    def probe_again(self, names: Sequence[str]) -> list[Environment]:
        """Tries anew what works in the environments of these names."""
        known = {each.name: each for each in discover(self._config.environments) + self._own()}
        if unknown := [name for name in names if name not in known]:
            raise UserError(f"There is no environment named {unknown[0]}. There are: {', '.join(known) or 'none'}.")
        for name in names:
            forget(known[name], self._home)
        return [self._probed(known[name]) for name in names]

    def for_sweep(self, releases: Sequence[str] = ()) -> list[Environment]:
        """`ladder`, and with `environments.follow_releases` also the newest release, which is built if it is new."""
        settings = self._config.environments
        if not settings.follow_releases or releases:
            return self.ladder(releases)
        try:
            self.add([Request("latest", cuda=bool(local_gpus()))])
        except UserError as error:  # an index that is down must not cost the sweep
            self._say(f"Could not look for a new release: {error}")
        return self.ladder([*settings.releases, "latest"] if settings.releases else ())

    def ladder(self, releases: Sequence[str] = ()) -> list[Environment]:
        """One environment for each of ``releases``, or for each installed release, oldest first."""
        requests = [check_request(each) for each in releases or self._config.environments.releases]
        installed = self.all(requests)
        if missing := [request for request in requests if not _best(request, installed)]:
            if not self._config.environments.build_missing or "nightly" in missing:
                raise UserError(
                    f"Not installed: torch {', '.join(missing)}. Run: torchscrub envs add {' '.join(missing)}"
                )
            installed += self.add([Request(request) for request in missing])
        chosen = [_best(request, installed) for request in requests or [each.release for each in installed]]
        if not chosen:
            raise UserError("No torch release is installed. Run, for example: torchscrub envs add 2.6 2.8 latest")
        ladder = {environment.release: environment for environment in chosen if environment}
        return sorted(ladder.values(), key=lambda environment: Version(environment.release))


def _check_packages(packages: Sequence[str]) -> None:
    for package in packages:
        try:
            Requirement(package)
        except InvalidRequirement as error:
            raise UserError(f"{package!r} is not a package name, such as einops or 'scipy<2'.") from error


def _unfinished(prefix: Path) -> Path:
    return prefix.with_name(prefix.name + _UNFINISHED)


def _discard(prefix: Path) -> None:
    """Removes an unfinished environment. Its marker goes last, so that this too can be interrupted."""
    if _unfinished(prefix).exists():
        shutil.rmtree(prefix, ignore_errors=True)
        if not prefix.exists():
            _unfinished(prefix).unlink()


def _matches(release: str, request: str) -> bool:
    if request in ("latest", "nightly"):
        return Version(release).is_prerelease == (request == "nightly")
    return is_requested(release, request)


def _best(request: str, installed: Sequence[Environment]) -> Environment | None:
    """The newest match. Among builds of one release, one that can use a GPU wins, then the one that can do most."""

    def merit(each: Environment) -> tuple[Version, bool, int]:
        return Version(each.release), Capability.CUDA in each.capabilities, len(each.capabilities)

    return max((each for each in installed if _matches(each.release, request)), key=merit, default=None)
