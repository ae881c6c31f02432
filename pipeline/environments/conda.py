"""Installs from conda-forge through py-rattler, which needs no conda program."""

import asyncio
import ctypes
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import rattler
from rattler import exceptions

from pipeline.environments.packages import UnavailableError
from pipeline.errors import UserError

_Solve = Callable[..., Awaitable[list[rattler.RepoDataRecord]]]

_UNSOLVABLE = 3
_TORCH = ("pytorch", "libtorch")
_SET_PARENT_DEATH_SIGNAL = 1
_FAILURES = (exceptions.GatewayError, exceptions.InstallerError, exceptions.FetchRepoDataError, exceptions.IoError)


@dataclass(frozen=True)
class _Order:
    """What the installing process is to do."""

    specs: Sequence[str]
    prefix: str
    channel: str
    cache: str
    cuda: bool = False
    later: Sequence[str] = ()  # not installed now, but they must go with what is
    base: str = ""  # a prefix whose packages are kept


@dataclass(frozen=True)
class TorchBuild:
    version: str
    name: str  # the build string, such as cuda126_mkl_py311_h1a2b3c4_300
    has_triton: bool


@contextmanager
def readable_by_all() -> Iterator[None]:
    """For the length of an installation. The sandbox's user may not be the one who installs."""
    before = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(before)


def torch_builds(channel: str, cache: Path) -> list[TorchBuild]:
    """Every pytorch package in the channel."""
    platforms = [rattler.Subdir.current()]
    try:
        found = asyncio.run(rattler.Gateway(cache_dir=cache).query([channel], platforms, ["pytorch"], recursive=False))
    except _FAILURES as error:
        raise UserError(f"Could not read the {channel} channel: {error}") from error
    return [
        TorchBuild(str(record.version), str(record.build), "triton" in map(_name_in, record.depends))
        for records in found
        for record in records
    ]


def install(
    specs: Sequence[str], prefix: Path, channel: str, cache: Path, *, cuda: bool = False, later: Sequence[str] = ()
) -> None:
    """Creates ``prefix`` with ``specs``, such that ``later`` can be added. No install script of any package runs."""
    _carry_out(_Order(specs, str(prefix), channel, str(cache), cuda, later))


def install_over(spec: str, base: Path, prefix: Path, channel: str, cache: Path) -> None:
    """Puts into ``prefix`` the build of ``spec`` for the torch in ``base``, with the libraries that ``base`` lacks.

    The two may be the same. Python packages that it needs are left to the caller.
    """
    cuda = any(base.glob("conda-meta/pytorch-*cuda*.json"))
    _carry_out(_Order([spec], str(prefix), channel, str(cache), cuda, base=str(base)))


def _carry_out(order: _Order) -> None:
    # In a process of its own, since after Ctrl-C rattler's threads would go on writing while we clear up.
    command = [sys.executable, "-P", "-m", __name__, json.dumps(asdict(order))]
    path = os.pathsep.join(filter(None, (str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH"))))
    variables = {**os.environ, "PYTHONPATH": path}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        try:
            said = child.communicate()[0].strip()
        finally:
            child.kill()
            child.wait()
    if child.returncode == _UNSOLVABLE:
        raise UnavailableError(f"{order.channel} cannot supply {', '.join([*order.specs, *order.later])}: {said}")
    if child.returncode:
        raise UserError(f"Could not install {', '.join(order.specs)} from {order.channel}: {said or 'it was killed'}")


def _main() -> int:
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    try:
        asyncio.run(_install(_Order(**json.loads(sys.argv[1]))))
    except (exceptions.SolverError, UnavailableError, *_FAILURES) as error:
        print(error, flush=True)
        return 1 if isinstance(error, _FAILURES) else _UNSOLVABLE
    return 0


def _virtual_packages(cuda: bool) -> list[rattler.GenericVirtualPackage]:
    virtual = [package.into_generic() for package in rattler.VirtualPackage.detect()]
    if cuda and not any(package.name.normalized == "__cuda" for package in virtual):
        # A CUDA environment may be built on a machine without a driver, such as an image builder.
        driver = rattler.PackageName("__cuda"), rattler.Version("12.9"), rattler.BuildString("0")
        virtual.append(rattler.GenericVirtualPackage(*driver))
    return virtual


def _records_in(prefix: str) -> dict[str, rattler.RepoDataRecord]:
    records = map(rattler.PrefixRecord.from_path, Path(prefix).glob("conda-meta/*.json"))
    return {record.name.normalized: record for record in records}


async def _install(order: _Order) -> None:
    gateway, virtual = rattler.Gateway(cache_dir=Path(order.cache)), _virtual_packages(order.cuda)
    solve = partial(rattler.solve, [order.channel], gateway=gateway, virtual_packages=virtual)
    if not order.base:
        together = await solve([*order.specs, *order.later]) if order.later else []
        records = await solve(order.specs, locked_packages=together)
    else:
        try:
            records = await (_for_base if order.prefix == order.base else _for_layer)(order, solve)
        except exceptions.SolverError as error:  # its account is pages long, and mostly about other releases
            raise UnavailableError("it has no build for this torch and its Python") from error
    await rattler.install(
        records, order.prefix, cache_dir=Path(order.cache, "packages"), show_progress=False, execute_link_scripts=False
    )


async def _for_base(order: _Order, solve: _Solve) -> list[rattler.RepoDataRecord]:
    """All that the base is to hold. Its libraries may change. Its torch, and so its Python's series, stay."""
    present = _records_in(order.base)
    pinned = [record for name, record in present.items() if name in _TORCH]
    locked = [record for name, record in present.items() if name not in _TORCH]
    kept = [name for name, record in present.items() if _is_python(record)]
    solved = await solve([*order.specs, *kept], pinned_packages=pinned, locked_packages=locked)
    wanted = {*kept, *map(_name_in, order.specs)}
    return [record for record in solved if record.name.normalized in wanted or not _is_python(record)]


async def _for_layer(order: _Order, solve: _Solve) -> list[rattler.RepoDataRecord]:
    """All that the layer is to hold. It may have older libraries than its base, so only torch is pinned."""
    present = _records_in(order.base)
    pinned = [record for name, record in present.items() if name in _TORCH]
    locked = [record for name, record in present.items() if name not in _TORCH]
    solution = await solve([*order.specs, "pytorch"], pinned_packages=pinned, locked_packages=locked)
    solved = {record.name.normalized: record for record in solution}
    files = {record.file_name for record in present.values()}
    lacking = {name for name, record in solved.items() if record.file_name not in files and not _is_python(record)}
    chosen: dict[str, rattler.RepoDataRecord] = {}
    waiting = {_name_in(spec) for spec in order.specs}
    while waiting:
        name = waiting.pop()
        chosen[name] = solved[name]
        waiting |= {_name_in(need) for need in solved[name].depends} & (lacking - chosen.keys())
    return list((_records_in(order.prefix) | chosen).values())


def _is_python(record: rattler.RepoDataRecord) -> bool:
    """As opposed to a native library."""
    return bool({"python", "pytorch"} & {record.name.normalized, *map(_name_in, record.depends)})


def _name_in(spec: str) -> str:
    return re.split(r"[ <>=!\[]", spec, maxsplit=1)[0]


if __name__ == "__main__":
    os._exit(_main())  # without waiting for rattler's threads
