"""Runs scripts in isolation. This is the only way by which torchscrub runs an issue's code."""

import json
import os
import socket
import struct
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from pipeline.config import Config
from pipeline.config.sweeping import SandboxConfig
from pipeline.errors import SandboxError
from pipeline.sandbox import bubblewrap, memory
from pipeline.sandbox.faults import fault_of, lack_for, refused
from pipeline.sandbox.gpus import Gpu, describe, visible_gpus
from pipeline.sandbox.inside.clock import Clock
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.kernel_cache import KernelCache
from pipeline.sandbox.lingering import lingering_folder
from pipeline.sandbox.recording import blames_our_fork, record, with_comparisons_of
from pipeline.sandbox.servers import Server, Servers, open_folder
from pipeline.sandbox.watch import watch
from pipeline.scripts.demands import compiles, uses_inductor
from store.runs import Capability, Limit, Mode, Run

_START_SECONDS = 600  # importing a CUDA build from a network disk takes minutes
_DYING_SECONDS = 0.5  # a killed server still takes connections until the kernel has freed its memory
_IMPORT_MB = 1024  # what a cold run may map for torch itself, which a warm one inherits


def limit_value(limit: Limit, job: Job, config: SandboxConfig) -> float:
    """The setting behind ``limit``."""
    factor = config.gpu_factor if job.gpus else 1
    return {
        Limit.TIME: min(job.seconds or config.seconds * factor, job.patience),
        Limit.MEMORY: config.memory_mb * (factor + max(job.gpus - 1, 0)),
        Limit.PROCESSES: config.processes,
        Limit.DISK: config.disk_mb,
        Limit.OUTPUT: config.output_mb,
    }[limit] * 1.0


@dataclass(frozen=True)
class Sandbox:
    """A handle that any process on this machine can use, for as long as its `open_sandbox` lasts."""

    config: SandboxConfig
    servers: Servers
    cgroup: Path | None

    def __call__(self, jobs: list[Job], /) -> list[Run]:
        return [self.run(job, visible_gpus()[: job.gpus] if job.gpus else ()) for job in jobs]

    def run(self, job: Job, gpus: Sequence[Gpu] = (), export: IO[bytes] | None = None) -> Run:
        """Makes one run with these GPUs. A `SandboxError` means that the fault is ours."""
        if lack := lack_for(job, len(gpus)):
            return refused(job, lack)
        try:
            return self._run_and_compare(job, tuple(gpus), export)
        except (SandboxError, OSError):
            time.sleep(_DYING_SECONDS)  # most often a server was killed, and the second try starts a new one
        try:
            return self._run_and_compare(job, tuple(gpus), export)
        except OSError as error:
            raise SandboxError(f"the sandbox failed: {error}") from error

    def _run_and_compare(self, job: Job, gpus: tuple[Gpu, ...], export: IO[bytes] | None) -> Run:
        """The eager results come from forks of the script, or on a GPU from a second run (see inside/script.py)."""
        if job.observing and gpus:
            with tempfile.TemporaryFile() as recording:
                run = self._run(job, gpus, recording, "record")
                if not run.observed or not run.observed.twins or run.fault:
                    return run
                eager = self._run(job, gpus, recording, "replay")
            return with_comparisons_of(eager, run)
        reference = "fork" if job.observing else ""
        run = self._run(job, gpus, export, reference)
        return self._run(replace(job, mode=Mode.COLD), gpus, export, reference) if blames_our_fork(run) else run

    def _run(self, job: Job, gpus: tuple[Gpu, ...], export: IO[bytes] | None, reference: str) -> Run:
        isolated = self.servers.program is not None
        cold = job.is_cold or bool(gpus) or not isolated
        server = Server(job.environment, None if cold else _backends(job), gpus)
        # One that is ready for Inductor serves every script that compiles.
        fuller = replace(server, backends=_backends(job, with_inductor=True))
        server = fuller if server.backends and self.servers.has_started(fuller) else server
        config = self.config
        memory_mb = int(limit_value(Limit.MEMORY, job, config))
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(config.cold_threads))
        # A cold run confirms the others, so it takes nothing from them.
        reuses = job.reuses_kernels and "inductor" in (server.backends or ())
        kernel_cache = KernelCache(self.servers.folder / "kernels", job)
        kernels = kernel_cache.load() if reuses else None
        request = {
            "script": job.script,
            "seed": job.seed,
            "cold": cold,
            "observing": reference,
            "isolated": isolated,
            "compiles": compiles(job.script),
            "kernels": kernels,
            "variables": {"PYTHONHASHSEED": str(job.seed), **threads} if cold else {},
            "folders": job.environment.folders,
            "memory_mb": memory_mb,
            # CUDA maps all of a device's memory into the process.
            "headroom_mb": 1 << 22 if gpus else _IMPORT_MB if cold else 0,
            "processes": config.processes,
            "disk_mb": config.disk_mb,
        }
        with ExitStack() as stack:
            connection = stack.enter_context(self.servers.connect(server))
            supervisor = self._greet(connection, server)
            cap = stack.enter_context(memory.capped(supervisor, memory_mb, self.cgroup))
            stack.callback(connection.close)  # first, since that ends the run and empties its cgroup
            layers = self.servers.import_path(job.environment.layers)
            readers = _send(connection, request | {"layers": layers}, export, stack)
            clock = Clock(supervisor, config.cold_threads)
            watched = watch(connection, readers, cap, clock, limit_value(Limit.TIME, job, config), config)
        run = record(job, watched)
        if gpus:
            numbers, devices = tuple(gpu.minor for gpu in gpus), tuple(gpu.id for gpu in gpus)
            run = replace(run, gpus=numbers, devices=devices, hardware=describe(gpus), fault=fault_of(run, job.script))
        if not run.limit and (built := watched.answer.get("kernels")) and built != kernels:
            kernel_cache.save(built)
        return replace(run, limit_value=limit_value(run.limit, job, config)) if run.limit else run

    def _greet(self, connection: socket.socket, server: Server) -> int:
        """Waits for the server, and returns the id that our supervisor has on this side of the pid namespace."""
        connection.settimeout(_START_SECONDS)
        try:
            data, extras, _, _ = connection.recvmsg(1, socket.CMSG_SPACE(struct.calcsize("iII")))
        except (ConnectionResetError, TimeoutError):
            data = b""
        if data != b"R":
            reason = self.servers.log(server) or "it printed nothing"
            raise SandboxError(f"the fork server for {server.environment.name} did not start: {reason}")
        connection.settimeout(None)
        return int(struct.unpack("iII", extras[0][2])[0])


def _backends(job: Job, *, with_inductor: bool = False) -> tuple[str, ...]:
    if not compiles(job.script):
        return ()
    usable = {Capability.DYNAMO: "aot_eager"}
    if with_inductor or uses_inductor(job.script):
        usable[Capability.INDUCTOR] = "inductor"
    return tuple(backend for capability, backend in usable.items() if capability in job.environment.capabilities)


def _send(
    connection: socket.socket, request: dict[str, object], export: IO[bytes] | None, stack: ExitStack
) -> list[int]:
    """Sends the request with pipes for stdout, stderr and the report, and returns their reading ends."""
    readers, writers = [], []
    with ExitStack() as sent:
        for _ in range(3):
            reader, writer = os.pipe()
            stack.callback(os.close, reader)
            sent.callback(os.close, writer)
            os.fchmod(writer, 0o622)  # the script may be another user, and may open /dev/stdout
            readers.append(reader)
            writers.append(writer)
        data = json.dumps(request).encode() + b"\n"
        socket.send_fds(connection, [data[:1]], writers + ([export.fileno()] if export else []))
        connection.sendall(data[1:])
    return readers


@contextmanager
def open_sandbox(config: Config, hidden: Sequence[Path] = (), *, lingers: bool = False) -> Iterator[Sandbox]:
    """The home folder and ``hidden`` never show in it. Its servers end with the block, unless it ``lingers``."""
    program = bubblewrap.ensure(config) if config.sandbox.enabled else None
    cgroup = memory.usable_cgroup(config.sandbox.cgroup)
    layers = config.environments.layers_folder
    with suppress(OSError):  # a home that cannot be written gets no new layers
        layers.mkdir(parents=True, exist_ok=True)
        layers.chmod(0o755)
    home, seconds = config.environments.folder, config.sandbox.linger_seconds
    lingers = lingers and bool(seconds) and os.access(home, os.W_OK)
    try:
        with lingering_folder(home, seconds, (program, Path.home(), hidden)) if lingers else open_folder() as folder:
            servers = Servers(folder, program, (Path.home(), *hidden), config.sandbox.reserve_mb, layers)
            yield Sandbox(config.sandbox, servers, cgroup)
    finally:
        if cgroup:
            memory.remove_abandoned(cgroup)
