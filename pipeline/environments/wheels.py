"""Single wheels of torch as environments: the nightlies of a bisection, a user's own wheel, and built commits.

Each is a virtual environment on the Python of an installed release. That takes seconds to make, and a change of Python
cannot pass for a change in torch. They are kept under a cap, and the one that was used longest ago goes first.
"""

import os
import platform
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests
from filelock import FileLock
from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from pipeline.config import Config
from pipeline.environments import leases, pypi, recipes
from pipeline.environments.contents import distributions_in, read_base
from pipeline.environments.versions import companions, plain
from pipeline.errors import UserError
from store.issues import digest
from store.runs import Environment

_COMPLETE = "torchscrub-bytes"  # written last. It holds the folder's size
_COMPILED = "torchscrub-compiled"
_SECONDS = 60  # of silence, in a download


@dataclass(frozen=True)
class Wheel:
    name: str  # the file's
    place: str  # its address or path
    index: str | None = None  # where its dependencies are, if not on PyPI
    stamp: str = ""  # tells apart local files of one name

    @property
    def version(self) -> Version:
        return parse_wheel_filename(self.name)[1]

    @property
    def tags(self) -> frozenset[Tag]:
        return parse_wheel_filename(self.name)[3]

    def suits(self, python_version: str) -> bool:
        """Whether this machine can install it for that Python."""
        major, minor = map(int, python_version.split(".")[:2])
        python = f"cp{major}{minor}"
        return not self.tags.isdisjoint({*cpython_tags((major, minor), [python]), *compatible_tags((major, minor))})

    @property
    def made_for(self) -> str:
        tag = min(self.tags, key=str)
        return (
            f"Python {tag.interpreter[2]}.{tag.interpreter[3:] or 'x'}{'t' * tag.abi.endswith('t')} on {tag.platform}"
        )


def read_wheel(file: Path) -> Wheel:
    try:
        facts = file.stat()
        package = parse_wheel_filename(file.name)[0]
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from error
    except InvalidWheelFilename:
        example = "torch-2.9.0a0-cp311-cp311-linux_x86_64.whl"
        raise UserError(f"{file} is not named as a wheel is, such as {example}. Keep the name it came with.") from None
    if package != "torch":
        raise UserError(f"{file} is a wheel of {package}, not of torch.")
    if not zipfile.is_zipfile(file):
        raise UserError(f"{file} is no zip archive, as a wheel is. Was its download cut short?")
    return Wheel(file.name, str(file.absolute()), stamp=digest(str(file.absolute()), facts.st_size, facts.st_mtime_ns))


def host_for(wheel: Wheel, installed: Sequence[Environment]) -> Environment:
    """The newest of ``installed`` whose Python suits the wheel."""
    for environment in reversed(installed):
        if wheel.suits(environment.python_version):
            return environment
    pythons = sorted({environment.python_version.rpartition(".")[0] for environment in installed}, key=Version)
    raise UserError(
        f"{wheel.name} is for {wheel.made_for}, and the installed releases have Python {', '.join(pythons) or 'none'} "
        f"on {platform.machine()}. Build it for one of those, or install it yourself and pass --python."
    )


class Wheels:
    def __init__(self, config: Config) -> None:
        self._home = config.environments.folder / "wheels"
        self._cap = config.history.disk_gb * 1e9

    def prefix(self, wheel: Wheel, host: Environment) -> Path:
        """A wheel's name holds its CUDA version, so the CPU and CUDA nightly of one day never share a folder."""
        return self._home / f"{wheel.version}-{digest(wheel.name, wheel.stamp, host.python)[:8]}"

    @contextmanager
    def installed(self, wheel: Wheel, host: Environment, *, bytecode: bool) -> Iterator[Path]:
        """Its Python, which stays until the block ends. ``bytecode`` pays off from a few imports of torch on."""
        prefix = self.prefix(wheel, host)
        try:
            self._home.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Cannot keep wheels in {self._home}: {error.strerror}.") from error
        with leases.using(prefix):
            with FileLock(prefix.with_name(f"{prefix.name}.lock")):
                if not (prefix / _COMPLETE).exists():
                    self._make_room()
                    _install(wheel, host, prefix)
                if bytecode and not (prefix / _COMPILED).exists():
                    recipes.compile_bytecode(prefix / "bin/python")
                    (prefix / _COMPILED).touch()
            yield prefix / "bin/python"

    def _sizes(self) -> dict[Path, int]:
        """By folder, the one that was used longest ago first. What a killed install left has no size."""
        folders = sorted(filter(Path.is_dir, self._home.glob("*")), key=leases.last_used)
        return {
            folder: int((folder / _COMPLETE).read_text()) if (folder / _COMPLETE).exists() else 0 for folder in folders
        }

    def _make_room(self) -> None:
        """For one more that is as large as the largest."""
        sizes = self._sizes()
        needed = sum(sizes.values()) + max(sizes.values(), default=0)
        for folder, size in sizes.items():
            if (needed > self._cap or not size) and _remove(folder):
                needed -= size

    def prune(self) -> list[Path]:
        """Removes all that are not in use, and returns their folders."""
        return [folder for folder in self._sizes() if _remove(folder)]


def _remove(prefix: Path) -> bool:
    with leases.if_unused(prefix) as unused:
        if unused:
            (prefix / _COMPLETE).unlink(missing_ok=True)
            shutil.rmtree(prefix, ignore_errors=True)
        return unused


def _install(wheel: Wheel, host: Environment, prefix: Path) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    python = prefix / "bin/python"
    try:
        pypi.make_venv(Path(host.python), prefix)
        with tempfile.TemporaryDirectory(dir=prefix) as scratch:
            is_remote = wheel.place.startswith(("http://", "https://"))
            pypi.install_alone(python, _download(wheel, Path(scratch)) if is_remote else wheel.place)
        base = read_base(python)
        needs = base.needs(distributions_in([prefix / base.site_packages])["torch"])
        pypi.install(python, ["expecttest", *companions(plain(str(wheel.version))).packages])
        # Only a pinned one, such as Triton, may be missing from PyPI.
        pins_any = any("==" in str(need.specifier) for need in needs)
        pypi.install(python, ["expecttest", *map(str, needs)], wheel.index if pins_any else None)
        files = [Path(folder, name) for folder, _, names in os.walk(prefix) for name in names]
        draft = prefix / f"{_COMPLETE}.part"
        draft.write_text(str(sum(file.lstat().st_size for file in files)))
        draft.replace(prefix / _COMPLETE)
    finally:
        if not (prefix / _COMPLETE).exists():
            shutil.rmtree(prefix, ignore_errors=True)


def _download(wheel: Wheel, folder: Path) -> str:
    """uv would ask for the file twice, once for its metadata."""
    try:
        with (
            requests.get(wheel.place, stream=True, timeout=_SECONDS) as answer,
            (folder / wheel.name).open("wb") as file,
        ):
            answer.raise_for_status()
            file.writelines(answer.iter_content(1 << 20))
    except OSError as error:
        raise UserError(f"Could not download {wheel.name}: {error}") from error
    return str(folder / wheel.name)
