"""A build of torch with the Python files of a source tree in place of its own. It takes no compiler.

The sandbox shows an overlay's folders at the very paths of the base's packages. So native libraries find each other,
the base's Inductor cache stays warm, and outside the sandbox no Python can import the tree's code.
What a tree leaves as it is, the overlay has as a hard link to the base's file, with its bytecode.
"""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.config import Config
from pipeline.environments.source_trees import GENERATED, NATIVE_FOLDERS, PACKAGES, SourceTree, is_within
from pipeline.environments.versions import name_of_overlay
from pipeline.errors import UserError
from store.issues import digest
from store.runs import Environment

_ASK = f"""
import importlib.util, json, os, sys
specs = [spec for spec in map(importlib.util.find_spec, {PACKAGES}) if spec and spec.origin]
print(json.dumps([sys.implementation.cache_tag, {{spec.name: os.path.dirname(spec.origin) for spec in specs}}]))
"""


@dataclass(frozen=True)
class Overlay:
    """Its ``environment`` runs in this machine's sandbox only. It is not probed, and has the base's capabilities."""

    environment: Environment
    changed: tuple[str, ...]  # the paths that the tree adds or has with other contents
    deleted: tuple[str, ...]


@contextmanager
def open_overlays(config: Config, base: Environment) -> Iterator["Overlays"]:
    """Overlays of ``base``, which last until the block ends."""
    if not config.sandbox.enabled:
        raise UserError("The code of a checkout or a commit runs only in the sandbox, and sandbox.enabled is false.")
    home = config.environments.folder / "overlays"  # beside the environments, since a hard link stays on one disk
    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "lock"):
            _remove_abandoned(home)
            folder = Path(tempfile.mkdtemp(dir=home))
            lease = FileLock(folder / "lease", thread_local=False)
            lease.acquire()
    except OSError as error:
        raise UserError(f"Cannot keep overlays in {home}: {error.strerror}.") from error
    try:
        folder.chmod(0o755)  # the sandbox's user may not be the owner
        yield Overlays(base, folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lease.release()


def _remove_abandoned(home: Path) -> None:
    """Clears up after a process that was killed outright."""
    for folder in filter(Path.is_dir, home.iterdir()):
        with suppress(Timeout, OSError), FileLock(folder / "lease", timeout=0):
            shutil.rmtree(folder)


class Overlays:
    """For one thread. A file is written and compiled once, however many overlays have it."""

    def __init__(self, base: Environment, folder: Path) -> None:
        self._base, self._folder = base, folder
        self._pool = folder / "pool"  # the changed files, each named by its contents
        self._laid: dict[str, Overlay] = {}
        self._cache_tag, self._packages = _packages_of(base)
        self._base_files = {
            path: file for package, place in self._packages.items() for path, file in _files_below(place, package)
        }

    def lay(self, tree: SourceTree) -> Overlay:
        """Trees that differ from the base in the same way give the same overlay, and so share their runs."""
        try:
            packages = [package for package in self._packages if f"{package}/__init__.py" in tree.files]
            changed = {
                path: _name_by_contents(path, contents)
                for path, contents in sorted(tree.files.items())
                if is_within(path, packages) and not self._base_has(path, contents)
            }
            deleted = tuple(sorted(path for path in self._base_files if _is_deleted(path, packages, tree)))
            identity = digest(self._base.base_id, changed, deleted)
            if identity not in self._laid:
                self._fill_pool({name: tree.files[path] for path, name in changed.items()})
                mounts = self._fill(self._folder / identity, tree, packages, changed, deleted)
                self._laid[identity] = Overlay(self._environment(identity, tree, mounts), tuple(changed), deleted)
        except OSError as error:
            raise UserError(f"Cannot lay {tree.name} over torch {self._base.name}: {error}") from error
        return self._laid[identity]

    def _base_has(self, path: str, contents: bytes) -> bool:
        file = self._base_files.get(path)
        return file is not None and file.is_file() and file.read_bytes() == contents

    def _fill_pool(self, files: Mapping[str, bytes]) -> None:
        """The sandbox shows an overlay read-only, so a module without bytecode would be compiled in every run."""
        self._pool.mkdir(exist_ok=True)
        new = [name for name in files if not (self._pool / name).exists()]
        for name in new:
            (self._pool / name).write_bytes(files[name])
            (self._pool / name).chmod(0o644)
        # Compiling runs none of the code. A file that does not compile fails when a run imports it.
        if modules := [name for name in new if name.endswith(".py")]:
            command = [self._base.python, "-I", "-S", "-m", "compileall", "-qq", "-i", "-"]
            listed = "\n".join(modules)
            subprocess.run(
                command, input=listed, text=True, capture_output=True, cwd=self._pool, umask=0o022, check=False
            )

    def _fill(
        self, folder: Path, tree: SourceTree, packages: list[str], changed: Mapping[str, str], deleted: tuple[str, ...]
    ) -> tuple[tuple[str, str], ...]:
        """Returns what the sandbox must show where, outer folders first."""
        # Any folder left of a deleted package could still be imported, as an empty one.
        gone = [os.path.dirname(path) for path in deleted if path.endswith("/__init__.py")]
        gone = [package for package in gone if not any(path.startswith(f"{package}/") for path in tree.files)]
        stale = {*deleted, *changed, *(self._bytecode_of(path) for path in (*deleted, *changed))}
        files = {
            path: file
            for path, file in self._base_files.items()
            if is_within(path, packages) and path not in stale and not is_within(path, gone)
        }
        for path, name in changed.items():
            files[path] = self._pool / name
            if path.endswith(".py") and (bytecode := self._pool / self._bytecode_of(name)).exists():
                files[self._bytecode_of(path)] = bytecode
        mounts = [(str(folder / package), self._packages[package]) for package in packages]
        for parent in {os.path.dirname(path) for path in files}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for path, file in files.items():
            if path in NATIVE_FOLDERS and not file.is_symlink():  # gigabytes, which the base shows itself
                (folder / path).mkdir()
                mounts.append((str(file), str(file)))
            else:
                _link(file, folder / path)
        for parent, _, _ in os.walk(folder):
            os.chmod(parent, 0o755)
        return tuple(mounts)

    def _bytecode_of(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(folder, "__pycache__", f"{name.removesuffix('.py')}.{self._cache_tag}.pyc")

    def _environment(self, identity: str, tree: SourceTree, mounts: tuple[tuple[str, str], ...]) -> Environment:
        base = self._base
        return replace(
            base,
            id=identity + base.id.removeprefix(base.base_id),
            name=f"{tree.name} over {base.name}",
            release=name_of_overlay(base.release, identity),
            build=f"{base.build} with the Python files of {tree.name}",
            source="overlay",
            made_here=True,
            mounts=mounts,
        )


def _packages_of(base: Environment) -> tuple[str, dict[str, str]]:
    """How its Python names bytecode, and the folder of each of PyTorch's packages that it has."""
    command = [base.python, "-E", "-s", "-c", _ASK]
    done = subprocess.run(command, capture_output=True, text=True, input="", cwd="/", check=False)
    if done.returncode:
        raise UserError(f"Cannot run {base.python}: {done.stderr.strip()[-300:]}")
    cache_tag, packages = json.loads(done.stdout.splitlines()[-1])
    return cache_tag, packages


def _files_below(place: str, path: str) -> Iterator[tuple[str, Path]]:
    """Each by its path in a source tree. A link and a native folder each count as one file."""
    for entry in list(os.scandir(place)):
        inner = f"{path}/{entry.name}"
        if entry.is_dir(follow_symlinks=False) and inner not in NATIVE_FOLDERS:
            yield from _files_below(entry.path, inner)
        else:
            yield inner, Path(entry)


def _is_deleted(path: str, packages: list[str], tree: SourceTree) -> bool:
    """Only a module can be. A data file that the tree lacks may be one that the build copies in."""
    is_lacking = path.endswith(".py") and path not in tree.files
    return is_lacking and is_within(path, packages) and not is_within(path, GENERATED)


def _name_by_contents(path: str, contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest() + os.path.splitext(path)[1]


def _link(file: Path, target: Path) -> None:
    """Either way the time of change is kept, by which Python tells that bytecode is current."""
    try:
        os.link(file, target, follow_symlinks=False)
    except FileExistsError:
        raise  # to copy would write through a link into the base
    except OSError:  # another disk, or another user's file
        shutil.copy2(file, target, follow_symlinks=False)
