"""Finds bubblewrap, and writes the command line that decides what a server can see."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.sandbox.gpus import Gpu, device_files, driver_folders
from pipeline.sandbox.inside.cell import WARM_CACHE
from store.runs import Environment

CODE = "/opt/torchscrub"
LAYERS = "/opt/torchscrub-layers"
USER = "scrub"
_START_CUDA = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).cuInit(0)"
_ID = "1000"

# Programs and libraries, for Inductor's C++ compiler, and the little of /etc and /sys that they and torch read.
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_SYSTEM_FACTS = ("/sys/devices/system/cpu", "/sys/devices/system/node")
ETC = {
    "hosts": "127.0.0.1 localhost\n::1 ip6-localhost\n",
    "passwd": f"{USER}:x:{_ID}:{_ID}::/tmp/work:/bin/sh\n",
    "group": f"{USER}:x:{_ID}:\n",
}


def installed(config: Config) -> Path | None:
    """The bubblewrap that is here now."""
    named = config.sandbox.bubblewrap
    found = shutil.which(os.path.expanduser(named or "bwrap"))
    if named and not found:
        raise UserError(f"sandbox.bubblewrap names {named}, which is not a program.")
    own = _own_prefix(config)
    return Path(found).resolve() if found else own / "bin/bwrap" if (own / "complete").exists() else None


def ensure(config: Config) -> Path:
    """The system's bubblewrap, or else conda-forge's."""
    if found := installed(config):
        return found
    from pipeline.environments import conda  # slow to import, and rarely needed

    prefix = _own_prefix(config)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot install bubblewrap in {prefix}: {error.strerror}.") from error
    with FileLock(prefix.with_suffix(".lock")), conda.readable_by_all():
        if not (prefix / "complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            conda.install(["bubblewrap"], prefix, config.environments.channel, config.environments.folder / "downloads")
            (prefix / "complete").touch()
    return prefix / "bin/bwrap"


def _own_prefix(config: Config) -> Path:
    return config.environments.folder / "tools" / "bubblewrap"


def gpu_devices(gpus: Sequence[Gpu]) -> list[str]:
    """The driver makes some of them at the first use of CUDA after a boot, with a setuid helper. No sandbox can."""
    if gpus and not os.path.exists("/dev/nvidia-uvm"):
        library = os.path.join(*driver_folders()[:1], "libcuda.so.1")
        with suppress(subprocess.TimeoutExpired):
            subprocess.run([sys.executable, "-c", _START_CUDA, library], capture_output=True, timeout=60, check=False)
    return [path for path in device_files(gpus) if os.path.exists(path)]


def command(
    program: Path,
    environment: Environment,
    servers_folder: Path,
    layers: Path,
    hidden: Sequence[Path],
    gpus: Sequence[Gpu],
) -> list[str]:
    """Everything is absent unless it is named here, and what is named is read-only."""
    words = [str(program), "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"]
    words += ["--uid", _ID, "--gid", _ID, "--hostname", "localhost"]
    words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm", "--tmpfs", "/tmp"]
    for device in gpu_devices(gpus):
        words += ["--dev-bind", device, device]
    shown = []
    for path in (*_SYSTEM, *_SYSTEM_FACTS, *(["/sys/module", "/sys/bus/pci", "/sys/devices"] if gpus else [])):
        if os.path.islink(path):
            words += ["--symlink", os.readlink(path), path]
        elif os.path.exists(path):
            shown.append(path)
    shown += [*environment.folders, *(driver_folders() if gpus else ())]
    secrets = {
        os.path.join(folder, os.path.relpath(secret.resolve(), os.path.realpath(folder)))
        for secret in hidden
        for folder in shown
        if secret.is_dir() and Path(folder).resolve() in secret.resolve().parents
    }
    # Outer folders first, so that an environment in a hidden home shows, and a store in an environment does not.
    for path in sorted({*shown, *secrets}):
        words += ["--tmpfs", path] if path in secrets else ["--ro-bind", path, path]
    for folder, path in environment.mounts:
        words += ["--ro-bind", folder, path]
    if environment.cache:
        words += ["--ro-bind", environment.cache, WARM_CACHE]
    if layers.is_dir():  # all of them, so that one server can serve any, even those that are built later
        words += ["--ro-bind", str(layers), LAYERS]
    words += ["--ro-bind", str(servers_folder / "code"), CODE]
    for name in ETC:
        words += ["--ro-bind", str(servers_folder / "etc" / name), f"/etc/{name}"]
    for path in (*sorted(secrets), "/dev", "/"):
        words += ["--remount-ro", path]
    return [*words, "--chdir", CODE, "--"]
