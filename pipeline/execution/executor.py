"""The object that every command opens to run scripts. It owns the ladder, the run cache and the sandbox.

Jobs run in this machine's sandbox, or as Ray tasks. Each part is opened when it is first needed: a few warm runs are
over before Ray would have started, and a command that finds every run in the store opens no sandbox.
"""

import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.config import Config
from pipeline.environments.allowance import Allowance, load_allowance
from pipeline.environments.cuda import remedies
from pipeline.environments.layer_records import Layer, LayerRecords
from pipeline.environments.packages import name_of
from pipeline.execution.cache import CachedRunner, NewRun, RunCache
from pipeline.execution.environments import Environments, keeping
from pipeline.execution.layers import Layers
from pipeline.execution.probe import is_probed
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.gpus import common_cuda, local_gpus
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import Sandbox
from store.issues import digest
from store.runs import Capability, Environment
from store.store import Store

if TYPE_CHECKING:  # Ray is slow to import
    from pipeline.execution.nodes import NodeSandbox
    from pipeline.execution.ray_backend import RayBackend
    from pipeline.execution.ray_runs import RayRunner


class Executor:
    """Use `open_executor`."""

    def __init__(
        self,
        config: Config,
        store: Store | None,
        say: Callable[[str], None],
        address: str | None,
        open_sandbox: Callable[[], Sandbox],
        stack: ExitStack,
    ) -> None:
        self.config, self.say, self.is_cluster = config, say, bool(address)
        self._store, self._address, self._open_sandbox, self._stack = store, address, open_sandbox, stack
        self._opening = threading.Lock()
        self._sandbox: Sandbox | None = None
        self._node_sandbox: NodeSandbox | None = None
        self._ladders: dict[tuple[str, ...], Sequence[Environment]] = {}  # by the modules that they add
        self._building: dict[tuple[str, ...], threading.Lock] = {}
        self._probes: dict[str, Future[Environment]] = {}  # by environment id
        self._gpus_present = 0
        self.ladder: Sequence[Environment] = ()
        self.gpus = 0  # the most that one script can have
        self.cache = RunCache(config.sandbox, set(), lambda script: self.store.runs.of_script(script))
        self.saved_runs: set[str] = set()  # their ids
        if store:
            self.refresh_cache()

    # The ladder.

    def choose(self, releases: Sequence[str], *, early: bool = False) -> None:
        """Finds or builds the ladder. If ``early``, the compiler of a new environment is not probed yet."""
        allowance = self._allowance  # read now, so that a mistake in it stops the command and blames no issue
        if self.is_cluster:
            self._node_sandbox = self.backend.set_up_nodes(releases).sandbox(allowance)
            self.backend.refresh()
            ladder, self._gpus_present = list(self._node_sandbox.ladder), self.backend.capacity.most_gpus
        else:
            ladder = Environments(self.config, self.say, early=early).for_sweep(releases)
            self._stack.enter_context(keeping(ladder, self.config))
            self._gpus_present = len(local_gpus())
        self.use(ladder)
        without = [environment for environment in ladder if Capability.CUDA not in environment.capabilities]
        if self._gpus_present and without:
            lacking, names = [build.release for build in without], [build.name for build in without]
            advice = remedies(lacking, names, common_cuda(local_gpus()))
            self.say(" ".join([f"No script runs on a GPU with {' '.join(lacking)}.", *advice]))

    def use(self, ladder: Sequence[Environment]) -> None:
        """Goes on with this part of the chosen ladder. No investigation may be under way."""
        self.ladder, self._ladders = ladder, {}
        self.__dict__.pop("_layers_to_retry", None)
        usable = self._gpus_present if any(Capability.CUDA in build.capabilities for build in ladder) else 0
        self.gpus = max(usable, self.config.sweep.gpus if self.is_cluster else 0)

    def start_probing(self) -> None:
        """Finishes the probes of an early ladder in the background, while scripts that compile nothing already run."""
        pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
        self._stack.callback(pool.shutdown, cancel_futures=True)
        finish = Environments(self.config, self.say).fully_probed
        unprobed = [environment for environment in reversed(self.ladder) if not is_probed(environment)]
        self._probes = {environment.id: pool.submit(finish, environment) for environment in unprobed}

    @property
    def is_probing(self) -> bool:
        return not all(probe.done() for probe in self._probes.values())

    def probed(self, ladder: Sequence[Environment]) -> list[Environment]:
        """It waits for the probes that are under way."""
        return [self._probes[build.id].result() if build.id in self._probes else build for build in ladder]

    # Allowed packages.

    @cached_property
    def _allowance(self) -> Allowance:
        return load_allowance(self.config.environments)

    def adds_packages(self, modules: Collection[str]) -> bool:
        return bool(self._allowance.for_modules(modules))

    def with_packages(self, environment: Environment, modules: Collection[str]) -> Environment:
        """``environment`` on this machine, with the allowed packages behind these top-level import names."""
        return self._layers.over(environment, self._allowance.for_modules(modules))

    def ladder_with(self, modules: Collection[str]) -> Sequence[Environment]:
        """The ladder with those packages, on each release that can have them.

        Any thread may ask. It waits for probes, and the first to ask for a package waits until its layers are built.
        """
        packages = self._allowance.for_modules(modules)
        key = tuple(packages)
        with self._building.setdefault(key, threading.Lock()):
            if key not in self._ladders:
                self._ladders[key] = self._build_ladder(packages) if packages else self.probed(self.ladder)
            return self._ladders[key]

    def _build_ladder(self, packages: Mapping[str, str]) -> Sequence[Environment]:
        if self._node_sandbox and self.backend.nodes:
            in_use = {environment.release for environment in self.ladder}
            layered = self.backend.nodes.ladder_with(self._node_sandbox, packages)
            return [environment for environment in layered if environment.release in in_use]
        return self._layers.over_each(self.probed(self.ladder), packages)

    @cached_property
    def _layers(self) -> Layers:
        return Layers(self.config, lambda: nullcontext(self.sandbox), self.say)

    def allowed_digest(self, modules: Collection[str]) -> str:
        """Changes when the allowance for these modules does, and when a layer of theirs is worth another try."""
        packages = self._allowance.for_modules(modules)
        names = {name_of(requirement) for requirement in packages.values()}
        return digest(packages, [(layer.key, layer.made_at) for layer in self._layers_to_retry if layer.is_for(names)])

    @cached_property
    def _layers_to_retry(self) -> list[Layer]:
        """Those that earlier sweeps could not build, for a reason that may have passed."""
        pythons = {environment.python for environment in self.ladder}
        records = LayerRecords(self.config.environments).all()
        return [layer for layer in records if not layer.lasting and layer.python in pythons]

    # The run cache.

    @property
    def store(self) -> Store:
        assert self._store, "This executor was opened without a store."
        return self._store

    def refresh_cache(self) -> None:
        """Takes in the runs that other processes have stored."""
        self.cache.stored_scripts |= self.store.runs.script_digests()

    def save_runs(self, sweep: int | None = None) -> None:
        """Only the driver's main thread calls this."""
        batch = self.cache.take_unsaved()
        if environments := {unsaved.environment for unsaved in batch if unsaved.environment}:
            self.store.runs.save_environments(environments)
        self.store.runs.save([(unsaved.script, unsaved.run) for unsaved in batch], sweep)
        self.cache.stored_scripts |= {unsaved.run.key.script for unsaved in batch}
        self.saved_runs |= {unsaved.run.id for unsaved in batch}

    # Running jobs here.

    @property
    def sandbox(self) -> Sandbox:
        with self._opening:
            self._sandbox = self._sandbox or self._open_sandbox()
            return self._sandbox

    def run_here(self, jobs: Sequence[Job]) -> list[NewRun]:
        """Past the cache. In parallel, unless they would share a GPU."""
        threads = 1 if any(job.gpus for job in jobs) else (os.cpu_count() or 1) + 1
        with ThreadPoolExecutor(threads) as pool:
            runs = pool.map(self.sandbox, ([job] for job in jobs))
            return [NewRun(job, run, job.environment) for job, [run] in zip(jobs, runs, strict=True)]

    def runner(self) -> CachedRunner:
        return CachedRunner(self.cache, self.run_here)

    # Running jobs on Ray.

    @cached_property
    def backend(self) -> "RayBackend":
        from pipeline.execution.ray_backend import RayBackend

        return RayBackend(self.config, self._address, self._stack)

    @property
    def ray_runner(self) -> "RayRunner":
        """With a machine to ourselves, it makes one run more than there are cores, since some runs only wait."""
        from pipeline.execution.ray_runs import RayRunner

        sandbox, cpus = self._node_sandbox or self.sandbox, self.backend.cpus
        per_run = 1 if self.is_cluster or self.config.sweep.cpus else 1000 * cpus // (cpus + 1) / 1000
        return RayRunner(sandbox, self.config, per_run, self.backend.capacity)


@contextmanager
def open_executor(
    config: Config,
    store: Store | None = None,
    say: Callable[[str], None] = lambda _: None,
    *,
    address: str | None = None,
    hidden: Sequence[Path] = (),
    lingers: bool = False,
) -> Iterator[Executor]:
    """``address`` is that of a Ray cluster. No script can see the store or the folders in ``hidden``.

    If it ``lingers``, its warm servers stay for the next such command.
    """
    folders = [folder.expanduser().absolute() for folder in (*([store.folder] if store else []), *hidden)]
    with ExitStack() as stack:

        def open_sandbox() -> Sandbox:
            return stack.enter_context(working_sandbox(config, folders, lingers=lingers))

        yield Executor(config, store, say, address, open_sandbox, stack)
