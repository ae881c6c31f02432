"""The environments of this machine, probed and ready, and the choice of a ladder from them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from pipeline.config import Config
from pipeline.environments import backlog, conda, leases
from pipeline.environments.allowance import load_allowance
from pipeline.environments.discover import discover
from pipeline.environments.installer import Installer, Say, release_of
from pipeline.environments.interpreters import Interpreter
from pipeline.environments.layer_records import LayerRecords
from pipeline.environments.packages import check_package
from pipeline.environments.requests import ReleaseRequest
from pipeline.environments.versions import check_request, companions, is_release, is_requested, matches, name_of_build
from pipeline.environments.wheels import Wheels
from pipeline.errors import SandboxError, UserError
from pipeline.execution.layers import Layers
from pipeline.execution.probe import BrokenEnvironmentError, describe, forget, probe, probe_quickly, remembered
from pipeline.quantities import counted
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.gpus import local_gpus
from store.runs import Capability, Environment


class Environments:
    def __init__(self, config: Config, say: Say = lambda _: None, *, early: bool = False) -> None:
        """If ``early``, one that was never probed gets only the quick probe."""
        self._config, self._say, self._early = config, say, early
        self._home = config.environments.folder
        self._installer = Installer(config, say)
        self._records = LayerRecords(config.environments)
        self._layers = Layers(config, lambda: working_sandbox(config), say)

    def of_interpreter(self, interpreter: Interpreter, probes: Path | None = None) -> Environment:
        """One that is on no ladder. Its probe is kept below ``probes``, or else with the others."""
        return self._layers.with_expecttest(self._probed(interpreter, probes))

    def fully_probed(self, early: Environment) -> Environment:
        probed = self._probed(Interpreter(early.name, Path(early.python), early.source))
        return replace(early, capabilities=probed.capabilities, problems=probed.problems, cache=probed.cache)

    def _probed(self, interpreter: Interpreter, probes: Path | None = None) -> Environment:
        if not (environment := remembered(interpreter, probes or self._home)):
            with working_sandbox(self._config) as sandbox:
                if self._early:
                    environment = probe_quickly(interpreter, sandbox)
                else:
                    self._say(f"Probing {interpreter.name}")
                    environment = probe(interpreter, probes or self._home, sandbox)
        if interpreter.source not in ("config", "found"):  # we installed it, and know what it is
            return environment
        version = environment.build.partition(" ")[0]
        return replace(environment, release=name_of_build(version, made_here=environment.made_here))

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

    def add(self, requests: Sequence[ReleaseRequest]) -> list[Environment]:
        """Builds each release that is not there yet, and adds the requested packages to it."""
        self._installer.prepare(requests)
        # Each probe keeps a core busy with the C++ compiler while the next release downloads.
        with conda.readable_by_all(), ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            probes = [pool.submit(self._probed, self._build(request)) for request in requests]
            return [probing.result() for probing in probes]

    def _build(self, request: ReleaseRequest) -> Interpreter:
        interpreter = self._installer.build(request)
        if request.packages:
            self._add_packages(interpreter, request.packages)
        return interpreter

    def _add_packages(self, interpreter: Interpreter, packages: Sequence[str]) -> None:
        """They are tried in a layer first, so that one that does not work leaves the environment as it was."""
        release = release_of(interpreter.name)
        requirements = [*packages, *companions(release).packages]
        try:
            brought = self._layers.try_out(replace(describe(interpreter), release=release), requirements)
            self._installer.add_packages(interpreter, packages, brought)
        except UserError as error:
            raise UserError(f"{interpreter.name} cannot have {', '.join(packages)}: {error}") from error

    def add_packages(self, packages: Sequence[str]) -> list[Environment]:
        """Adds ``packages`` to every environment that we built. One that cannot have them is left as it is."""
        packages = [check_package(package) for package in packages]
        own, refused = self._installer.installed(), 0
        if not own:
            raise UserError("torchscrub has built no environment, and it installs into no others. Name a release.")
        for interpreter in own:
            try:
                with conda.readable_by_all():
                    self._add_packages(interpreter, packages)
            except UserError as error:
                refused += 1
                self._say(str(error))
        if refused == len(own):
            raise UserError(f"No environment could take {', '.join(packages)}.")
        return self.all()

    def add_for_backlog(
        self, waiting: Mapping[str, int], gigabytes: float | None, like: ReleaseRequest
    ) -> list[Environment]:
        """Builds those series of ``waiting`` that the most issues wait for per gigabyte, while there is room."""
        installed = [environment.release for environment in self.all()]
        missing = {}
        for release, issues in waiting.items():
            if any(is_requested(version, release) for version in installed):
                self._say(f"Skipping {release}: it is installed. Sweep with it to settle {counted(issues, 'issue')}.")
            else:
                missing[release] = issues
        room, built = backlog.room(self._config.environments, gigabytes), []
        for candidate in backlog.rank(missing, like, self._config.environments, self._say):
            release = candidate.request.release
            why = f"{counted(candidate.issues, 'issue')} for about {candidate.gigabytes:g} GB"
            if candidate.gigabytes > room:
                self._say(f"Skipping {release}: {why}, and only {room:.1f} GB are left to spend.")
                continue
            self._say(f"Choosing {release}: {why}, or {candidate.worth:.1f} per GB.")
            try:
                built += self._add_or_leave_nothing(candidate.request)
                room -= candidate.gigabytes
            except (UserError, SandboxError) as error:
                self._say(f"Skipping {release}: {error}")
        return built

    def _add_or_leave_nothing(self, request: ReleaseRequest) -> list[Environment]:
        before = self._installer.installed()
        try:
            return self.add([request])
        except (BrokenEnvironmentError, SandboxError):
            self.remove([built.name for built in self._installer.installed() if built not in before])
            raise

    def remove(self, requests: Sequence[str]) -> list[str]:
        """Removes what we built for ``requests``, each a release or an environment's name, and returns the names."""
        return self._removing(lambda: self._installer.remove(requests))

    def prune(self) -> list[str]:
        """Removes every nightly but the newest of its kind, single wheels, the downloads, and unusable layers.

        What is in use stays. Returns the names of the nightlies and wheels.
        """
        usable = {*load_allowance(self._config.environments).requirements.values(), "expecttest"}
        self._records.remove(
            lambda layer: not usable.issuperset(layer.requirements) or not os.path.exists(layer.python)
        )
        wheels = [release_of(folder.name) for folder in Wheels(self._config).prune()]
        return [*self._removing(self._installer.prune), *wheels]

    def _removing(self, remove: Callable[[], list[str]]) -> list[str]:
        before = self._installer.installed()
        names = remove()
        for interpreter in before:
            if interpreter.name in names:
                self._forget(interpreter)
        return names

    def _forget(self, interpreter: Interpreter) -> None:
        forget(interpreter, self._home)
        self._records.remove(lambda layer: layer.python == str(interpreter.python))

    def probe_again(self, names: Sequence[str]) -> list[Environment]:
        """Tries anew what works in the environments of these names."""
        known = {
            interpreter.name: interpreter
            for interpreter in discover(self._config.environments) + self._installer.installed()
        }
        if unknown := [name for name in names if name not in known]:
            raise UserError(f"There is no environment named {unknown[0]}. There are: {', '.join(known) or 'none'}.")
        for name in names:
            self._forget(known[name])
        return [self._probed(known[name]) for name in names]

    def for_sweep(self, releases: Sequence[str] = ()) -> list[Environment]:
        """`ladder`, and with `environments.follow_releases` also the newest release, which is built if it is new."""
        settings = self._config.environments
        if not settings.follow_releases or releases:
            return self.ladder(releases)
        try:
            self.add([ReleaseRequest("latest", cuda=bool(local_gpus()))])
        except UserError as error:  # an index that is down must not cost the sweep
            self._say(f"Could not look for a new release: {error}")
        return self.ladder([*settings.releases, "latest"] if settings.releases else ())

    def ladder(self, releases: Sequence[str] = ()) -> list[Environment]:
        """One environment for each of ``releases``, or for each installed release, oldest first."""
        requests = [check_request(release) for release in releases or self._config.environments.releases]
        requests = [name_of_build(request) if "+" in request else request for request in requests]
        installed = self.all(requests)
        if missing := [request for request in requests if not _best(request, installed)]:
            if own := [request for request in missing if "+" in request]:
                raise UserError(f"There is no build {own[0]}. Add its Python to the setting environments.interpreters.")
            if not self._config.environments.build_missing or "nightly" in missing:
                raise UserError(
                    f"Not installed: torch {', '.join(missing)}. Run: torchscrub envs add {' '.join(missing)}"
                )
            installed += self.add([ReleaseRequest(request, cuda=bool(local_gpus())) for request in missing])
        chosen = [
            _best(request, installed) for request in requests or [environment.release for environment in installed]
        ]
        if not chosen:
            raise UserError("No torch release is installed. Run, for example: torchscrub envs add 2.6 2.8 latest")
        ladder = {environment.release: environment for environment in chosen if environment}
        return [self._layers.with_expecttest(ladder[release]) for release in sorted(ladder, key=Version)]


@contextmanager
def keeping(ladder: Sequence[Environment], config: Config) -> Iterator[None]:
    """Until the block ends, `prune` spares the nightlies of ``ladder``."""
    with ExitStack() as stack:
        for environment in ladder:
            prefix = Path(environment.python).parents[1]
            if not is_release(environment.release) and prefix.is_relative_to(config.environments.folder):
                stack.enter_context(leases.using(prefix))
        yield


def _best(request: str, installed: Sequence[Environment]) -> Environment | None:
    """The newest match. Among builds of one release, one that can use a GPU wins, then the one that can do most."""

    def merit(build: Environment) -> tuple[Version, bool, int]:
        return Version(build.release), Capability.CUDA in build.capabilities, len(build.capabilities)

    return max(
        (environment for environment in installed if matches(environment.release, request)), key=merit, default=None
    )
