"""The environments of this machine: building, listing and removing them, and choosing a ladder from them."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.releases import history, pypi, recipes
from pipeline.releases.discover import discover
from pipeline.releases.probe import Interpreter, probe, probe_folder, remembered
from pipeline.releases.recipes import Request
from pipeline.releases.versions import check_request, companions, is_requested
from pipeline.sandbox.check import working_sandbox
from store.runs import Capability, Environment

Say = Callable[[str], None]

# A conda prefix cannot be moved, so an environment is built in place. It exists only once this file does.
_COMPLETE = "torchscrub-source"


@contextmanager
def _readable_by_all() -> Iterator[None]:
    """The sandbox's user may not be the one who builds."""
    before = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(before)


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
        except UserError as error:
            if interpreter.source != "found":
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
        for package in {package for request in requests for package in request.packages}:
            try:
                Requirement(package)
            except InvalidRequirement as error:
                raise UserError(f"{package!r} is not a package name, such as einops or 'scipy<2'.") from error
        self._remove_half_made()
        # Each probe keeps a core busy with the C++ compiler while the next release downloads.
        with _readable_by_all(), ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            return [each.result() for each in [pool.submit(self._probed, self._build(one)) for one in requests]]

    def _build(self, request: Request) -> Interpreter:
        channel, downloads = self._config.environments.channel, self._home / "downloads"
        recipe = recipes.choose_recipe(request, channel, downloads)
        if request.release == "latest":
            history.remember_latest(self._home, recipe.version)
        name = recipe.version + ("-cuda" if request.cuda else "")
        prefix = self._built / name
        with self._lock(name):
            if not (prefix / _COMPLETE).exists():
                self._say(f"Installing torch {recipe.version} from {recipe.source}")
                shutil.rmtree(prefix, ignore_errors=True)
                try:
                    recipes.install(recipe, request, prefix, channel, downloads)
                    (prefix / _COMPLETE).write_text(recipe.source)
                except BaseException:
                    shutil.rmtree(prefix, ignore_errors=True)
                    raise
        interpreter = Interpreter(name, prefix / "bin/python", (prefix / _COMPLETE).read_text())
        self._install_packages(interpreter, request.packages)
        return interpreter

    def add_packages(self, packages: Sequence[str]) -> list[Environment]:
        """Adds ``packages`` to every environment that we built. One that cannot have them is left as it is."""
        for interpreter in self._own():
            try:
                with _readable_by_all():
                    self._install_packages(interpreter, packages)
            except UserError as error:
                self._say(f"{interpreter.name}: {error}")
        return self.all()

    def _install_packages(self, interpreter: Interpreter, packages: Sequence[str]) -> None:
        if packages:
            self._say(f"Installing {', '.join(packages)} in {interpreter.name}")
            release = interpreter.name.split("-")[0]
            with self._lock(interpreter.name):
                pypi.install_beside_torch(interpreter.python, [*packages, *companions(release).packages])

    def _remove_half_made(self) -> None:
        """Clears up after a build that was killed outright."""
        for prefix in self._built.glob("*/"):
            with suppress(Timeout), self._lock(prefix.name).acquire(blocking=False):
                if not (prefix / _COMPLETE).exists():
                    shutil.rmtree(prefix)

    def remove(self, request: str) -> list[str]:
        """Removes what we built for ``request``, a release or an environment's name, and returns the names."""
        names = [each.name for each in self._own()]
        if request not in names:
            wanted = check_request(request)
            names = [name for name in names if wanted[0].isdigit() and is_requested(name.split("-")[0], wanted)]
            if not names:
                raise UserError(f"torchscrub built no environment for {request}, and it removes no others.")
        else:
            names = [request]
        for name in names:
            with self._lock(name):
                (self._built / name / _COMPLETE).unlink()
                shutil.rmtree(self._built / name)
                shutil.rmtree(probe_folder(self._home, self._built / name / "bin/python"), ignore_errors=True)
        return names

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


def _best(request: str, installed: Sequence[Environment]) -> Environment | None:
    """The newest match. Among builds of one release, one that can use a GPU wins, then the one that can do most."""

    def matches(environment: Environment) -> bool:
        if request in ("latest", "nightly"):
            return Version(environment.release).is_prerelease == (request == "nightly")
        return is_requested(environment.release, request)

    def merit(each: Environment) -> tuple[Version, bool, int]:
        return Version(each.release), Capability.CUDA in each.capabilities, len(each.capabilities)

    return max(filter(matches, installed), key=merit, default=None)
