"""The ladder and the sandbox of this machine, with no Ray. A few runs are over before Ray would have started."""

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
from pipeline.execution.environments import Environments, keeping
from pipeline.execution.layers import Layers
from pipeline.execution.probe import is_probed
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.gpus import common_cuda, local_gpus
from pipeline.sandbox.sandbox import Sandbox
from store.issues import digest
from store.runs import Capability, Environment

if TYPE_CHECKING:
    from pipeline.execution.dispatch import Dispatcher


class Machine:
    """It opens the sandbox only when that is first needed, so that a command with nothing to run is quick."""

    def __init__(self, config: Config, hidden: Sequence[Path], stack: ExitStack, *, lingers: bool = False) -> None:
        self._config, self._hidden, self._stack, self._lingers = config, hidden, stack, lingers
        self._sandbox: Sandbox | None = None
        self._say: Callable[[str], None] = lambda _: None
        self._opening = threading.Lock()
        self._ladders: dict[tuple[str, ...], Sequence[Environment]] = {}  # by the modules that they add
        self._building: dict[tuple[str, ...], threading.Lock] = {}
        self._probes: dict[str, Future[Environment]] = {}  # by the id of an environment that was taken early
        self._gpus_present = 0
        self.ladder: Sequence[Environment] = ()
        self.gpus = 0  # the most that one script can have

    def choose(self, releases: Sequence[str], say: Callable[[str], None], *, early: bool = False) -> None:
        """Finds or builds the ladder. If ``early``, the compiler of a new environment is not probed yet."""
        self._say = say
        _ = self._allowance  # read now, so that a mistake in it is the user's and no issue's error
        self.use(self._find_ladder(releases, early))
        without = [environment for environment in self.ladder if Capability.CUDA not in environment.capabilities]
        if self._gpus_present and without:
            lacking, names = [build.release for build in without], [build.name for build in without]
            advice = remedies(lacking, names, common_cuda(local_gpus()))
            say(" ".join([f"No script runs on a GPU with {' '.join(lacking)}.", *advice]))

    def _find_ladder(self, releases: Sequence[str], early: bool) -> Sequence[Environment]:
        self._gpus_present = len(local_gpus())
        ladder = Environments(self._config, self._say, early=early).for_sweep(releases)
        self._stack.enter_context(keeping(ladder, self._config))
        return ladder

    def use(self, ladder: Sequence[Environment]) -> None:
        """Goes on with this part of the ladder that was chosen. No investigation may be under way."""
        self.ladder, self._ladders = ladder, {}
        self.__dict__.pop("_unsettled", None)
        self.gpus = self._gpus_present if any(Capability.CUDA in build.capabilities for build in ladder) else 0

    def start_probing(self) -> None:
        """Probes in the background what was taken early, while scripts that compile nothing already run."""
        pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
        self._stack.callback(pool.shutdown, cancel_futures=True)
        finish = Environments(self._config, self._say).fully_probed
        self._probes = {each.id: pool.submit(finish, each) for each in reversed(self.ladder) if not is_probed(each)}

    @property
    def is_probing(self) -> bool:
        return not all(probing.done() for probing in self._probes.values())

    def probed(self, ladder: Sequence[Environment]) -> list[Environment]:
        """It waits for the probes that are under way."""
        return [self._probes[each.id].result() if each.id in self._probes else each for each in ladder]

    @cached_property
    def _allowance(self) -> Allowance:
        return load_allowance(self._config.environments)

    def ladder_with(self, modules: Collection[str]) -> Sequence[Environment]:
        """The ladder with the allowed packages behind these top-level import names, on each release that can have them.

        Any thread may ask. It waits for probes, and the first to ask for a package until its layers are built.
        """
        packages = self._allowance.for_modules(modules)
        key = tuple(packages)
        with self._building.setdefault(key, threading.Lock()):
            if key not in self._ladders:
                self._ladders[key] = self._build_ladder(packages) if packages else self.probed(self.ladder)
            return self._ladders[key]

    def adds_packages(self, modules: Collection[str]) -> bool:
        return bool(self._allowance.for_modules(modules))

    def _build_ladder(self, packages: Mapping[str, str]) -> Sequence[Environment]:
        layers = Layers(self._config, lambda: nullcontext(self.local_sandbox()), self._say)
        return layers.over_each(self.probed(self.ladder), packages)

    def allowed_digest(self, modules: Collection[str]) -> str:
        """Changes when the allowance for these modules does, and when a layer of theirs is worth another try."""
        packages = self._allowance.for_modules(modules)
        names = {name_of(requirement) for requirement in packages.values()}
        return digest(packages, [(layer.key, layer.made_at) for layer in self._unsettled if layer.is_for(names)])

    @cached_property
    def _unsettled(self) -> list[Layer]:
        """The layers that earlier sweeps went without, for a reason that may have passed."""
        pythons = {environment.python for environment in self.ladder}
        records = LayerRecords(self._config.environments).all()
        return [layer for layer in records if not layer.lasting and layer.python in pythons]

    def local_sandbox(self) -> Sandbox:
        with self._opening:
            if not self._sandbox:
                opening = working_sandbox(self._config, self._hidden, lingers=self._lingers)
                self._sandbox = self._stack.enter_context(opening)
            return self._sandbox

    def dispatcher(self) -> "Dispatcher":
        raise NotImplementedError("Without Ray, runs are made by a LocalRunner.")


@contextmanager
def open_machine(config: Config, hidden: Sequence[Path] = (), *, lingers: bool = False) -> Iterator[Machine]:
    """If it ``lingers``, its warm servers stay for the next such command."""
    with ExitStack() as stack:
        yield Machine(config, hidden, stack, lingers=lingers)
