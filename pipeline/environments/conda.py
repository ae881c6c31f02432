"""Installs from conda-forge through py-rattler, which needs no conda program."""

import asyncio
import ctypes
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import rattler
from rattler import exceptions

from pipeline.errors import UserError

_UNSOLVABLE = 3
_SET_PARENT_DEATH_SIGNAL = 1
_FAILURES = (exceptions.GatewayError, exceptions.InstallerError, exceptions.FetchRepoDataError, exceptions.IoError)


class UnsolvableError(Exception):
    """The channel has no set of packages that meets the request."""


@contextmanager
def readable_by_all() -> Iterator[None]:
    """For the length of an installation. The sandbox's user may not be the one who installs."""
    before = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(before)


def torch_builds(channel: str, cache: Path) -> list[tuple[str, str]]:
    """The version and build string of every pytorch package in the channel."""
    platforms = [rattler.Subdir.current()]
    try:
        found = asyncio.run(rattler.Gateway(cache_dir=cache).query([channel], platforms, ["pytorch"], recursive=False))
    except _FAILURES as error:
        raise UserError(f"Could not read the {channel} channel: {error}") from error
    return [(str(record.version), str(record.build)) for records in found for record in records]


def install(specs: Sequence[str], prefix: Path, channel: str, cache: Path, *, cuda: bool = False) -> None:
    """Creates ``prefix`` with ``specs``. No install script of any package runs."""
    # In a process of its own, since after Ctrl-C rattler's threads would go on writing while we clear up.
    command = [sys.executable, "-P", "-m", __name__, json.dumps([specs, str(prefix), channel, str(cache), cuda])]
    path = os.pathsep.join(filter(None, (str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH"))))
    variables = {**os.environ, "PYTHONPATH": path}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        try:
            said = child.communicate()[0].strip()
        finally:
            child.kill()
            child.wait()
    if child.returncode == _UNSOLVABLE:
        raise UnsolvableError(said)
    if child.returncode:
        raise UserError(f"Could not install {', '.join(specs)} from {channel}: {said or 'the installer was killed'}")


def _main() -> int:
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    specs, prefix, channel, cache, cuda = json.loads(sys.argv[1])
    try:
        asyncio.run(_install(specs, Path(prefix), channel, Path(cache), cuda))
    except (exceptions.SolverError, *_FAILURES) as error:
        print(error, flush=True)
        return _UNSOLVABLE if isinstance(error, exceptions.SolverError) else 1
    return 0


async def _install(specs: Sequence[str], prefix: Path, channel: str, cache: Path, cuda: bool) -> None:
    virtual = [package.into_generic() for package in rattler.VirtualPackage.detect()]
    if cuda and not any(package.name.normalized == "__cuda" for package in virtual):
        # A CUDA environment may be built on a machine without a driver, such as an image builder.
        driver = rattler.PackageName("__cuda"), rattler.Version("12.9"), rattler.BuildString("0")
        virtual.append(rattler.GenericVirtualPackage(*driver))
    records = await rattler.solve([channel], specs, gateway=rattler.Gateway(cache_dir=cache), virtual_packages=virtual)
    await rattler.install(
        records, prefix, cache_dir=cache / "packages", show_progress=False, execute_link_scripts=False
    )


if __name__ == "__main__":
    os._exit(_main())  # without waiting for rattler's threads
