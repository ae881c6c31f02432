"""What this machine has and lacks for a sweep, with the way to get each missing thing. It installs nothing."""

import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from pathlib import Path

from pipeline.config import Config
from pipeline.environments.allowance import load_allowance
from pipeline.environments.cuda import remedies
from pipeline.environments.history import newer_than
from pipeline.environments.versions import series
from pipeline.errors import UserError
from pipeline.execution.environments import Environments
from pipeline.sandbox import bubblewrap, memory
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.gpus import common_cuda, describe, local_gpus
from store.database import Database, StoreError
from store.runs import Capability, Environment
from store.store import Store

# One CUDA build, or the four CPU builds of the demo.
_ROOM_GB = 6

_COMPILING = (Capability.DYNAMO, Capability.INDUCTOR)
_NEEDS = {
    Capability.VECTORS: Capability.INDUCTOR,
    Capability.TRITON: Capability.CUDA,
    Capability.GPU_COMPARISON: Capability.CUDA,
    Capability.GRAPH_BREAKS: Capability.DYNAMO,
    Capability.RECOMPILES: Capability.DYNAMO,
}
_REMEDIES = {
    Capability.VECTORS: "Bugs of the vectorizer do not show here. A build from PyPI may do better.",
    Capability.WARM: "Every run on this release starts a new process, which takes seconds.",
}


class CheckState(StrEnum):
    OK = "ok"
    OPTIONAL = "optional"  # sweeps work without it, but decide less
    MISSING = "missing"


@dataclass(frozen=True)
class DoctorCheck:
    state: CheckState
    subject: str
    found: str
    remedy: str = ""


def examine(config: Config, store: Path | None, today: date, say: Callable[[str], None]) -> Iterator[DoctorCheck]:
    """Each check as soon as it is made, since probing a new environment takes a while."""
    sandbox = _sandbox(config)
    yield sandbox
    if sandbox.state != CheckState.MISSING:
        yield _memory_cap(config)
        yield from _releases(config, today, say)
    yield _packages(config)
    yield _compiler()
    yield _room(config.environments.folder)
    yield _store((store or Path(config.store.path)).expanduser())
    yield _token()


def _sandbox(config: Config) -> DoctorCheck:
    if not config.sandbox.enabled:
        found = "off, so only collaborators' and allowed scripts run, with no isolation"
        return DoctorCheck(CheckState.OPTIONAL, "Sandbox", found, "Set sandbox.enabled = true.")
    try:
        program = bubblewrap.installed(config)
        if program is None and sys.platform == "linux":
            remedy = "Install the system's bubblewrap package, or run torchscrub envs add, which fetches conda-forge's."
            return DoctorCheck(CheckState.MISSING, "Sandbox", "bubblewrap is not installed", remedy)
        with working_sandbox(config):
            return DoctorCheck(CheckState.OK, "Sandbox", f"works, with {program} on Linux {platform.release()}")
    except UserError as error:
        return DoctorCheck(CheckState.MISSING, "Sandbox", str(error))


def _memory_cap(config: Config) -> DoctorCheck:
    if cgroup := memory.usable_cgroup(config.sandbox.cgroup):
        return DoctorCheck(CheckState.OK, "Memory cap", f"the kernel's, below {cgroup}")
    found = "by a limit on each process and a watchdog, which several processes can briefly overshoot"
    remedy = "For a hard cap, set sandbox.cgroup to a cgroup that you may write and that has the memory controller."
    return DoctorCheck(CheckState.OPTIONAL, "Memory cap", found, remedy)


def _releases(config: Config, today: date, say: Callable[[str], None]) -> Iterator[DoctorCheck]:
    try:
        environments = Environments(config, say).all()
    except UserError as error:
        yield DoctorCheck(CheckState.MISSING, "Releases", str(error))
        return
    releases = list(dict.fromkeys(environment.release for environment in environments))
    if not releases:
        yield DoctorCheck(
            CheckState.MISSING, "Releases", "none", "Run, for example: torchscrub envs add 2.6 2.8 latest"
        )
        return
    if len(releases) == 1:
        found = f"only {releases[0]}, and no issue can be called fixed without an older one"
        yield DoctorCheck(CheckState.OPTIONAL, "Releases", found, "Run, for example: torchscrub envs add 2.4 2.6")
    else:
        yield DoctorCheck(CheckState.OK, "Releases", ", ".join(releases))
    if newer := newer_than(releases[-1], config.environments.folder, today):
        found = f"{releases[-1]}, but {newer} is out"
        yield DoctorCheck(CheckState.OPTIONAL, "Current release", found, "Run: torchscrub envs add latest")
    for environment in environments:
        for part, problem in environment.problems:
            too_old = part in _COMPILING and series(environment.release) < (2, 0)
            follows = part in _NEEDS and _NEEDS[part] not in environment.capabilities
            if part != Capability.CUDA and not too_old and not follows:
                remedy = _REMEDIES.get(part, "Scripts that need it step over this release.")
                yield DoctorCheck(CheckState.OPTIONAL, environment.name, f"{part} does not work: {problem}", remedy)
    yield _gpu(environments)


def _packages(config: Config) -> DoctorCheck:
    try:
        allowed = sorted(load_allowance(config.environments).requirements.values())
    except UserError as error:
        return DoctorCheck(CheckState.MISSING, "Packages", str(error))
    if allowed:
        return DoctorCheck(CheckState.OK, "Packages", f"allowed: {', '.join(allowed)}")
    found = "none is allowed, so a script that imports one is needs_packages"
    return DoctorCheck(CheckState.OPTIONAL, "Packages", found, "Run: torchscrub envs allow --suggested")


def _gpu(environments: list[Environment]) -> DoctorCheck:
    gpus = local_gpus()
    if not gpus:
        remedy = "Scripts that cannot do without one are needs_hardware. Sweep on a cluster with --address to run them."
        return DoctorCheck(CheckState.OPTIONAL, "GPU", "none", remedy)
    usable = {
        environment.release: environment.name
        for environment in environments
        if Capability.CUDA in environment.capabilities
    }
    found = f"{len(gpus)} ({describe(gpus)}), which {', '.join(usable.values()) or 'no environment'} can use"
    without = [environment.release for environment in environments if environment.release not in usable]
    advice = remedies(without, [environment.name for environment in environments], common_cuda(gpus))
    remedy = "\n".join(advice) if environments else "Run: torchscrub envs add --cuda latest"
    return DoctorCheck(CheckState.OK if usable and not remedy else CheckState.OPTIONAL, "GPU", found, remedy)


def _compiler() -> DoctorCheck:
    # The sandbox shows /usr, and no compiler that is installed elsewhere.
    if compiler := shutil.which("g++", path="/usr/local/bin:/usr/bin:/bin"):
        return DoctorCheck(CheckState.OK, "C++ compiler", compiler)
    remedy = "Install the system's g++ package (gcc-c++ on Fedora)."
    return DoctorCheck(CheckState.OPTIONAL, "C++ compiler", "none, so no script that uses Inductor can run", remedy)


def _nearest(folder: Path) -> Path:
    """``folder``, or the one in which it would be made."""
    return next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.exists(path))


def _writable(folder: Path) -> bool:
    return _nearest(folder).is_dir() and os.access(_nearest(folder), os.W_OK)


def _room(home: Path) -> DoctorCheck:
    remedy = "Set environments.home or TORCHSCRUB_HOME to another folder."
    if not _writable(home):
        return DoctorCheck(CheckState.OPTIONAL, "Room for environments", f"{home} cannot be written", remedy)
    free = shutil.disk_usage(_nearest(home)).free >> 30
    found = f"{free} GB free in {home}"
    if free < _ROOM_GB:
        return DoctorCheck(
            CheckState.OPTIONAL, "Room for environments", found, f"A release takes 1.5 to 6 GB. {remedy}"
        )
    return DoctorCheck(CheckState.OK, "Room for environments", found)


def _store(folder: Path) -> DoctorCheck:
    if not _writable(folder):
        return DoctorCheck(
            CheckState.MISSING, "Store", f"{folder} cannot be written", "Name another folder with --store."
        )
    if not Database(folder).file.exists():
        return DoctorCheck(CheckState.OK, "Store", f"none in {folder} yet; the first sweep makes it")
    try:
        return DoctorCheck(
            CheckState.OK, "Store", f"{folder}, with findings for {len(Store(folder).findings.keys()):,} issues"
        )
    except StoreError as error:
        return DoctorCheck(CheckState.MISSING, "Store", str(error))


def _token() -> DoctorCheck:
    if name := next((name for name in ("GITHUB_TOKEN", "GH_TOKEN") if os.environ.get(name)), None):
        return DoctorCheck(CheckState.OK, "GitHub token", f"{name} is set")
    found = "none, which sweep --repo and post need"
    return DoctorCheck(CheckState.OPTIONAL, "GitHub token", found, "Run: export GITHUB_TOKEN=$(gh auth token)")
