"""The build that `check` is asked about: a release, an interpreter, a wheel or a checkout."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from pipeline.config import Config
from pipeline.environments.interpreters import Interpreter
from pipeline.environments.overlay import open_overlays
from pipeline.environments.source_trees import read_folder
from pipeline.environments.versions import is_release, plain, series
from pipeline.environments.wheels import Wheels, host_for, read_wheel
from pipeline.errors import UserError
from pipeline.execution.environments import Environments
from pipeline.quantities import counted
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import Sandbox
from pipeline.symptoms.failures import describe
from store.runs import Environment, Mode

_VERSION = re.compile(r"(?m)^(?:__version__ = ['\"])?(\d+\.\d+\.\d+)")


@dataclass(frozen=True)
class Target:
    name: str  # never a path, since it is pasted into pull requests
    environment: Environment
    beneath: Environment | None = None  # of a checkout: the release whose native code it runs on
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Targets:
    config: Config
    sandbox: Sandbox
    say: Callable[[str], None]

    @property
    def _environments(self) -> Environments:
        return Environments(self.config, self.say)

    def _releases(self) -> list[Environment]:
        if releases := [environment for environment in self._environments.all() if is_release(environment.release)]:
            return releases
        raise UserError("No torch release is installed. Run, for example: torchscrub envs add latest")

    def release(self, request: str) -> Target:
        [environment] = self._environments.ladder([request])
        return Target(environment.release, environment)

    def python(self, path: Path) -> Target:
        """``path`` is an interpreter, or the folder of its environment."""
        python = path.expanduser().absolute()
        python = python / "bin/python" if python.is_dir() else python
        environment = self._environments.of_interpreter(Interpreter(str(path), python, "config"))
        prefix = python.parents[1] if python.parent.name == "bin" else python.parent
        return Target(f"{environment.release} in the environment {prefix.resolve().name}", environment)

    @contextmanager
    def wheel(self, file: Path) -> Iterator[Target]:
        wheel = read_wheel(file.expanduser())
        host = host_for(wheel, self._releases())
        self.say(f"Installing {wheel.name} on the Python of torch {host.release}")
        with Wheels(self.config).installed(wheel, host, bytecode=True) as python:
            interpreter = Interpreter(wheel.name, python, "config")
            yield Target(wheel.name, self._environments.of_interpreter(interpreter, probes=python.parents[1]))

    @contextmanager
    def checkout(self, folder: Path, base: Target | None) -> Iterator[Target]:
        """Over the release nearest to the version that it states, or else over ``base`` or the newest."""
        tree, stated = read_folder(folder), _version_of(folder.expanduser())
        release = base.environment.release if base and not stated else _nearest(stated, self._releases())
        beneath = self.release(release).environment
        with open_overlays(self.config, beneath) as overlays:
            overlay = overlays.lay(tree)
            run = self.sandbox.run(Job("import torch", overlay.environment, Mode.COLD))
            if not run.succeeded:
                raise UserError(
                    f"The Python files of {folder} do not import over torch {beneath.release}: {describe(run)}. "
                    "If they need newer native code, build the checkout and pass --python."
                )
            differing = len(overlay.changed) + len(overlay.deleted)
            note = (
                f"The checkout's Python files were laid over torch {beneath.release}, and differ from it in "
                f"{counted(differing, 'file')}. A change to native code does not show."
            )
            yield Target(f"the checkout {folder.expanduser().resolve().name}", overlay.environment, beneath, (note,))


def _version_of(folder: Path) -> str | None:
    files = [file for file in (folder / "version.txt", folder / "torch/version.py") if file.is_file()]
    found = _VERSION.search("\n".join(file.read_text("utf-8-sig", errors="replace") for file in files))
    return plain(found[1]) if found else None


def _nearest(version: str | None, releases: list[Environment]) -> str:
    """That very one, or the newest of its series or an older one. ``releases`` is oldest first."""
    names = [environment.release for environment in releases]
    if not version or version in names:
        return version or names[-1]
    return max((name for name in names if series(name) <= series(version)), key=Version, default=names[0])
