"""Reads the Python side of PyTorch's sources from a folder or a commit. None of it runs, and no link is followed."""

import io
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pipeline.errors import UserError

PACKAGES = ("torch", "torchgen", "functorch")
# Native code, and what a build makes of it.
NATIVE_FOLDERS = tuple(f"torch/{name}" for name in ("bin", "cmake", "csrc", "include", "lib", "lib64", "share", "test"))
# Python files that a build writes or copies in. A tree that lacks one has not deleted it.
GENERATED = (
    "torch/version.py",
    "torch/_rocm_init.py",
    "torch/testing/_internal/generated/annotated_fn_args.py",
    "torchgen/packaged",
)
# Python, and what it reads as it runs, such as Inductor's templates and Dynamo's list of graph breaks.
_SUFFIXES = (".py", ".jinja", ".json", ".yaml", ".txt")
# Here Python compiles C++ as it runs. Anywhere else, as in torch/headeronly, C++ goes into the build.
_RUNTIME_CPP = ("torch/_inductor", "torch/utils")
_MOST_MB = 500  # ten times what PyTorch has
_GIT_LINK = b"120000"  # the mode of a symbolic link


@dataclass(frozen=True)
class SourceTree:
    name: str  # for people: the folder or the commit
    files: Mapping[str, bytes]  # by path from the root, such as torch/nn/functional.py

    def __post_init__(self) -> None:
        if "torch/__init__.py" not in self.files:
            raise UserError(f"{self.name} does not hold PyTorch's sources: it has no torch/__init__.py.")


def is_within(path: str, places: Sequence[str]) -> bool:
    """Whether ``path`` is one of ``places``, or lies below one."""
    return any(path == place or path.startswith(f"{place}/") for place in places)


def is_source(path: str) -> bool:
    """Whether an overlay takes this file from the tree. A change to any other does not show in an overlay."""
    is_data = path.endswith(_SUFFIXES) and not path.endswith("/CMakeLists.txt")
    is_runtime_cpp = path.endswith((".h", ".cpp")) and is_within(path, _RUNTIME_CPP)
    return (is_data or is_runtime_cpp) and _may_hold_sources(path)


def _may_hold_sources(path: str) -> bool:
    parts = path.split("/")
    # This also keeps out "..", which a forged commit can have in a path.
    is_hidden = any(not part or part.startswith(".") or part == "__pycache__" for part in parts)
    return parts[0] in PACKAGES and not is_hidden and not is_within(path, NATIVE_FOLDERS + GENERATED)


def read_folder(folder: str | Path) -> SourceTree:
    """The files as they are on disk, committed or not."""
    root = Path(folder).expanduser()
    try:
        entries = dict(_sources_below(root, PurePosixPath()))
        _refuse_links(str(folder), [path for path, entry in entries.items() if entry.is_symlink()])
        files = {path: entry for path, entry in entries.items() if entry.is_file(follow_symlinks=False)}
        _refuse_too_much(str(folder), sum(entry.stat().st_size for entry in files.values()))
        return SourceTree(str(folder), {path: Path(entry).read_bytes() for path, entry in files.items()})
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or folder}: {error.strerror}.") from error


def _sources_below(root: Path, folder: PurePosixPath) -> Iterator[tuple[str, os.DirEntry[str]]]:
    for entry in list(os.scandir(root / folder)):
        path = folder / entry.name
        if entry.is_dir(follow_symlinks=False):
            if _may_hold_sources(str(path)):
                yield from _sources_below(root, path)
        elif is_source(str(path)) or str(path) in PACKAGES:
            yield str(path), entry


def read_commit(clone: str | Path, commit: str) -> SourceTree:
    """The files of ``commit``, straight from git's objects. The clone's working tree is neither read nor changed."""
    name = f"commit {commit[:12]}"
    listing = _git(clone, "ls-tree", "-r", "-z", "--long", "--full-tree", "--end-of-options", commit, *PACKAGES)
    blobs, links, size = {}, [], 0
    for line in listing.split(b"\0")[:-1]:
        facts, _, raw_path = line.partition(b"\t")
        mode, kind, blob, length = facts.split()
        if kind != b"blob" or not is_source(path := os.fsdecode(raw_path)):
            continue
        if not length.isdigit():
            raise UserError(f"{clone} lacks the contents of {path} in {name}. Is it a partial clone?")
        if mode == _GIT_LINK:
            links.append(path)
        else:
            blobs[path] = blob
            size += int(length)
    _refuse_links(name, links)
    _refuse_too_much(name, size)
    contents = io.BytesIO(_git(clone, "cat-file", "--batch=%(objectsize)", given=b"\n".join(blobs.values())))
    files = {}
    for path in blobs:
        files[path] = contents.read(int(contents.readline()))
        contents.readline()
    return SourceTree(name, files)


def _git(clone: str | Path, *arguments: str, given: bytes = b"") -> bytes:
    """Only for commands that read objects: they start no hook, filter or monitor that the clone's settings name."""
    # A partial clone would fetch what it lacks, through any program that those settings name. No protocol is allowed.
    variables = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    variables |= {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_REPLACE_OBJECTS": "1"}
    command = ["git", "-C", str(Path(clone).expanduser()), *arguments]
    try:
        done = subprocess.run(command, input=given, capture_output=True, env=variables, check=False)
    except OSError as error:
        raise UserError(f"Cannot run git: {error.strerror}.") from error
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        hint = " It is a partial clone, and torchscrub does not fetch what it lacks." if "promisor" in said else ""
        raise UserError(f"git cannot read from {clone}: {said[-300:]}.{hint}")
    return done.stdout


def _refuse_links(name: str, links: Sequence[str]) -> None:
    """One could lead to any file of the user's. To leave out a module without a word would test other code."""
    if modules := [path for path in links if path.endswith(".py") or path in PACKAGES]:
        raise UserError(f"{modules[0]} in {name} is a symbolic link, and none is followed. Put a copy in its place.")


def _refuse_too_much(name: str, size: int) -> None:
    if size > _MOST_MB << 20:
        raise UserError(f"{name} has {size >> 20:,} MB of Python and data files, and the limit is {_MOST_MB} MB.")
