"""The environments of this machine, probed and ready, and the choice of a ladder from them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from packaging.version import Version

from pipeline.config import Config
from pipeline.environments import conda
from pipeline.environments.discover import discover
from pipeline.environments.installer import Installer, Say, release_of
from pipeline.environments.interpreters import Interpreter
from pipeline.environments.requests import Request
from pipeline.environments.versions import check_request, is_requested, matches
from pipeline.errors import UserError
from pipeline.execution.probe import BrokenEnvironmentError, forget, probe, remembered
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.gpus import local_gpus
from store.runs import Capability, Environment


class Environments:
    def __init__(self, config: Config, say: Say = lambda _: None) -> None:
        self._config, self._say = config, say
        self._home = config.environments.folder
        self._installer = Installer(config, say)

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
        own = self._installer.installed()
        if requests and not {"latest", "nightly"} & set(requests):
            own = [built for built in own if any(is_requested(release_of(built.name), wanted) for wanted in requests)]
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            found = pool.map(self._usable, discover(self._config.environments) + own)
        return sorted(filter(None, found), key=lambda environment: Version(environment.release))

    def add(self, requests: Sequence[Request]) -> list[Environment]:
        """Builds each release that is not there yet, and adds the requested packages to it."""
        self._installer.prepare(requests)
        # Each probe keeps a core busy with the C++ compiler while the next release downloads.
        with conda.readable_by_all(), ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            probes = [pool.submit(self._probed, self._installer.build(request)) for request in requests]
            return [probing.result() for probing in probes]

    def add_packages(self, packages: Sequence[str]) -> list[Environment]:
        """Adds ``packages`` to every environment that we built and that can have them."""
        self._installer.add_packages(packages)
        return self.all()

    def remove(self, requests: Sequence[str]) -> list[str]:
        """Removes what we built for ``requests``, each a release or an environment's name, and returns the names."""
        return self._removing(lambda: self._installer.remove(requests))

    def prune(self) -> list[str]:
        """Removes every nightly but the newest of its kind, and the downloads. Returns the nightlies' names."""
        return self._removing(self._installer.prune)

    def _removing(self, remove: Callable[[], list[str]]) -> list[str]:
        before = self._installer.installed()
        names = remove()
        for interpreter in before:
            if interpreter.name in names:
                forget(interpreter, self._home)
        return names

    def probe_again(self, names: Sequence[str]) -> list[Environment]:
        """Tries anew what works in the environments of these names."""
        known = {each.name: each for each in discover(self._config.environments) + self._installer.installed()}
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


def _best(request: str, installed: Sequence[Environment]) -> Environment | None:
    """The newest match. Among builds of one release, one that can use a GPU wins, then the one that can do most."""

    def merit(each: Environment) -> tuple[Version, bool, int]:
        return Version(each.release), Capability.CUDA in each.capabilities, len(each.capabilities)

    return max((each for each in installed if matches(each.release, request)), key=merit, default=None)
