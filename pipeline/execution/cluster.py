"""Starts or joins Ray. An embedded Ray makes no connection outside loopback and sees no token."""

import logging
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from pipeline.errors import SandboxError, UserError
from pipeline.sandbox.gpus import local_gpus

# Left alone, Ray reports usage, and connects to a public address to learn its own.
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
os.environ.update({name: os.environ.get(name, value) for name, value in _QUIET.items()})

import ray  # noqa: E402 (it reads the variables above when it is imported)
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy  # noqa: E402

__all__ = ["at_node", "ray", "ray_session"]

_SECRET = re.compile(r"^(?!RAY_).*(TOKEN|SECRET|PASSWORD|CREDENTIAL|_KEY)", re.IGNORECASE)
_TOKEN = secrets.token_hex(32)  # keeps other users of this machine out; Ray reads it once in a process
_CLEANUP = str(Path(__file__).with_name("cleanup.py"))
_TRIES = 3  # on a busy machine the first start can time out, with Ray's files not yet in memory
_OBJECT_STORE_BYTES = 256 << 20  # only scripts and their logs pass through; the default is a third of the memory
_LONGEST_TEMPORARY_PATH = 16  # Ray puts sockets some 90 characters below it, and their paths end at 107


def at_node(node: str | None = None, *, soft: bool = False, spills: bool = False) -> NodeAffinitySchedulingStrategy:
    """On that node, or this one. If ``soft``, another will do when it has gone, and with ``spills`` when it is full."""
    return NodeAffinitySchedulingStrategy(node or ray.get_runtime_context().get_node_id(), soft, spills)


@contextmanager
def _variables(values: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(values)
    try:
        yield
    finally:
        added = {name: value for name, value in os.environ.items() if name not in values}
        os.environ.clear()
        os.environ.update(added | before)


@contextmanager
def ray_session(cpus: int = 0, address: str | None = None) -> Iterator[None]:
    """Ray for the length of the block: the caller's if it has one, the cluster at ``address``, or one of our own."""
    if ray.is_initialized():
        yield
        return
    short = len(tempfile.gettempdir()) <= _LONGEST_TEMPORARY_PATH
    folder = Path(tempfile.mkdtemp(prefix="ts-", dir=None if short else "/tmp"))
    command, nowhere = [sys.executable, "-I", "-S", _CLEANUP, str(folder)], subprocess.DEVNULL
    with subprocess.Popen(
        command, 0, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
    ) as cleanup:
        try:
            _join(address) if address else _embed(cpus, folder)
            if cleanup.stdin and sys.platform == "linux":
                cleanup.stdin.write("".join(f"{process.pid}\n" for process in _started_in(folder)).encode())
            yield
        finally:
            ray.shutdown()
            shutil.rmtree(folder, ignore_errors=True)


def _started_in(folder: Path) -> set[psutil.Process]:
    """Our children that Ray started with this folder, and theirs."""
    found: set[psutil.Process] = set()
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if _CLEANUP not in (words := child.cmdline()) and any(str(folder) in word for word in words):
                found |= {child, *child.children(recursive=True)}
    return found


def _embed(cpus: int, folder: Path) -> None:
    # Without this file in its home, Ray asks the cloud's metadata service which provider it runs on.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    visible = {name: value for name, value in os.environ.items() if not _SECRET.match(name)}
    user_base = os.environ.get("PYTHONUSERBASE") or os.path.expanduser("~/.local")  # where `pip --user` put us
    own = {"HOME": str(folder), "PYTHONUSERBASE": user_base, "RAY_AUTH_TOKEN": _TOKEN}
    if gpus := local_gpus():  # Ray then hands out just these, also the parts of a split card
        own["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.id for gpu in gpus)
    with _variables(visible | _QUIET | own):
        for tries_left in reversed(range(_TRIES)):
            try:
                _start(cpus, folder)
                return
            except Exception as error:  # Ray raises a plain Exception when it has waited 30 s for its own processes
                _end_half_started(folder)
                if not tries_left:
                    raise SandboxError(f"Ray did not start: {error}") from error


def _start(cpus: int, folder: Path) -> None:
    ray.init(
        address="local",
        num_cpus=cpus or None,
        num_gpus=len(local_gpus()),
        include_dashboard=False,
        object_store_memory=_OBJECT_STORE_BYTES,
        logging_level=logging.ERROR,
        log_to_driver=False,
        _node_ip_address="127.0.0.1",
        _temp_dir=str(folder / "ray"),  # Ray opens this one to every user, and the folder around it keeps them out
    )


def _end_half_started(folder: Path) -> None:
    """After a failed start, Ray has no handle on the processes that it did start."""
    ray.shutdown()
    for process in _started_in(folder):
        with suppress(psutil.Error):
            process.kill()


def _join(address: str) -> None:
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise UserError(f"Cannot reach Ray at {address}: {error}") from error
