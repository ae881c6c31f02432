"""Starts, finds and evicts the fork servers of one machine.

They share a temporary folder and are coordinated by file locks alone, so that any
process can start or use one, and any can die.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pipeline.sandbox import bubblewrap, memory, variables
from pipeline.sandbox.gpus import Gpu
from pipeline.sandbox.procfs import is_proc_covered
from store.issues import digest
from store.locks import locked
from store.runs import Environment

INSIDE = Path(__file__).parent / "inside"
_locked = partial(locked, mode=0o600)  # the folder of servers can be read by every user
_PREFIX = "torchscrub-servers-"


@dataclass(frozen=True)
class Server:
    environment: Environment
    backends: tuple[str, ...] | None  # to warm up beside torch itself; None imports nothing, for cold runs
    gpus: tuple[Gpu, ...] = ()

    @property
    def name(self) -> str:
        """The same with and without layers, unless they replace something that the server imports."""
        environment = self.environment
        build = (environment.base_id, environment.python, environment.cache, environment.early_layers)
        return digest(build, environment.mounts, self.backends, self.gpus)


@contextmanager
def new_folder() -> Iterator[tuple[Path, int]]:
    """A folder for servers, and its lease. They end, and remove it, when no process has that descriptor any more."""
    _remove_abandoned_folders()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    with _locked(folder / "lease") as lease:
        (folder / "servers").mkdir(mode=0o700)
        (folder / "kernels").mkdir(mode=0o700)
        (folder / "etc").mkdir()
        for name, text in bubblewrap.ETC.items():
            (folder / "etc" / name).write_text(text)
        # A copy, since the sandbox's user may not be able to read the installed files.
        shutil.copytree(INSIDE, folder / "code/inside", ignore=shutil.ignore_patterns("*.pyc"))
        for path in (folder, folder / "code", folder / "etc", *folder.glob("code/**/*"), *folder.glob("etc/*")):
            path.chmod(0o755)
        yield folder, lease


@contextmanager
def open_folder() -> Iterator[Path]:
    """A new folder for servers. On leaving, or when this process dies, its servers end and it is removed."""
    with new_folder() as (folder, _):
        try:
            yield folder
        finally:
            for alive in folder.glob("servers/*.alive"):
                _stop(alive)
            shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned_folders() -> None:
    """A folder whose owner was killed is removed by its launchers, unless it had none."""
    for code in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/code"):
        with suppress(OSError):
            if code.parent.lstat().st_uid == os.getuid():  # anybody can make such a name in the temporary folder
                with _locked(code.parent / "lease", shared=True, wait=False):
                    shutil.rmtree(code.parent)


def _stop(alive: Path) -> None:
    """Ends a server and waits for that. Its launcher holds the lock on ``alive``, and has written its id there."""
    try:
        with _locked(alive, wait=False):
            pass
    except BlockingIOError:
        with suppress(ProcessLookupError, ValueError):
            os.kill(int(alive.read_text()), signal.SIGTERM)
            with _locked(alive):
                pass
    alive.unlink(missing_ok=True)


@dataclass(frozen=True)
class Servers:
    folder: Path
    program: Path | None  # bubblewrap; None runs without isolation
    hidden: tuple[Path, ...]
    reserve_mb: int
    layers: Path  # the folder of all layers

    def import_path(self, layers: Sequence[str]) -> list[str]:
        """Where a script finds these layers."""
        return [os.path.join(bubblewrap.LAYERS if self.program else self.layers, layer) for layer in layers]

    def _file(self, server: Server, suffix: str) -> Path:
        return self.folder / "servers" / f"{server.name}.{suffix}"

    def has_started(self, server: Server) -> bool:
        return self._file(server, "socket").exists()

    def log(self, server: Server) -> str:
        """The end of what a server printed, which says why it did not start."""
        path = self._file(server, "log")
        return path.read_text(errors="replace").strip()[-2000:] if path.exists() else ""

    @contextmanager
    def connect(self, server: Server) -> Iterator[socket.socket]:
        """A connection to ``server``, which is started if need be and not evicted meanwhile."""
        with ExitStack() as stack:
            os.utime(stack.enter_context(_locked(self._file(server, "busy"), shared=True)))
            # A socket's path is limited to 108 bytes, and the temporary folder's may be longer.
            sockets = os.open(self.folder / "servers", os.O_PATH)
            stack.callback(os.close, sockets)
            address = f"/proc/self/fd/{sockets}/{server.name}.socket"
            connection = stack.enter_context(socket.socket(socket.AF_UNIX))
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            with _locked(self._file(server, "start")):
                if connection.connect_ex(address) != 0:
                    _stop(self._file(server, "alive"))
                    self._make_room()
                    self._file(server, "socket").unlink(missing_ok=True)
                    with socket.socket(socket.AF_UNIX) as listener:
                        listener.bind(address)
                        listener.listen(socket.SOMAXCONN)
                        connection.connect(address)
                        self._start(server, listener)
            yield connection

    def _make_room(self) -> None:
        """Stops idle servers, the least recently used first, until enough memory is available."""
        busy = [alive.with_suffix(".busy") for alive in self.folder.glob("servers/*.alive")]
        for path in sorted(busy, key=os.path.getmtime):
            if memory.available_mb() >= self.reserve_mb:
                return
            with suppress(BlockingIOError), _locked(path, wait=False):
                path.with_suffix(".socket").unlink(missing_ok=True)
                _stop(path.with_suffix(".alive"))

    def _start(self, server: Server, listener: socket.socket) -> None:
        environment = server.environment
        command = [environment.python, "-s", "-m", "inside.server", str(listener.fileno()), json.dumps(server.backends)]
        if self.program:
            isolation = bubblewrap.command(
                self.program, environment, self.folder, self.layers, self.hidden, server.gpus
            )
            command = isolation + command
        with _locked(self._file(server, "alive")) as alive, self._file(server, "log").open("w") as log:
            plan = {
                "command": command,
                "variables": self._variables(server),
                "isolated": self.program is not None,
                "groups": sorted({os.stat(device).st_gid for device in bubblewrap.gpu_devices(server.gpus)} - {0}),
                "needs_proc": bool(self.program) and is_proc_covered(),
                "lease": str(self.folder / "lease"),
                "listener": listener.fileno(),
                "alive": alive,
            }
            subprocess.run(
                [sys.executable, "-S", "-m", "inside.launcher", json.dumps(plan)],
                cwd=self.folder / "code",
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno(), alive],
                check=False,
            )

    def _variables(self, server: Server) -> dict[str, str]:
        temporary = "/tmp" if self.program else str(self.folder / "servers")
        early = {"PYTHONPATH": os.pathsep.join(self.import_path(server.environment.early_layers))}
        for_gpus = variables.for_gpus(server.gpus, isolated=self.program is not None)
        return variables.of_server(Path(server.environment.python), temporary) | for_gpus | early
