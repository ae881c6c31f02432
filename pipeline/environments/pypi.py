"""Installs from PyPI, or an index that the user names, through uv."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from pipeline.errors import UserError


def newest_torch(constraint: str, python: str, index: str | None, *, nightly: bool = False) -> str | None:
    """The newest torch that meets ``constraint`` and has a wheel for ``python``, with its local tag."""
    options = ["--no-deps", "--only-binary", ":all:", "--python-version", python, "--no-header", "--no-annotate"]
    # The index alone: with PyPI behind it, a mistyped address would quietly give PyPI's torch.
    options += _options("--default-index", index, nightly)
    done = _uv(["compile", "-", *options], stdin=f"torch{constraint}")
    if done.returncode and "No solution found" not in done.stderr:
        raise UserError(f"Could not ask {'the index' if index else 'PyPI'} for torch: {done.stderr.strip()}")
    found = re.search(r"^torch==(\S+)", done.stdout, re.MULTILINE)
    return found[1] if found else None


def install(python: Path, requirements: Sequence[str], index: str | None = None, *, nightly: bool = False) -> None:
    """Adds ``requirements`` to the environment of ``python``."""
    options = ["--python", str(python), "--system", "--break-system-packages", *_options("--index", index, nightly)]
    done = _uv(["install", *options, "--", *requirements])
    if done.returncode:
        raise UserError(f"Could not install {', '.join(requirements)}: {done.stderr.strip()}")


def install_beside_torch(python: Path, requirements: Sequence[str]) -> None:
    """Like `install`, but fails rather than replace the torch that is there, as a package's own pin would."""
    shown = re.search(r"^Version: (\S+)", _uv(["show", "--python", str(python), "torch"]).stdout, re.MULTILINE)
    if not shown:
        raise UserError(f"Cannot tell which torch {python} has.")
    install(python, [*requirements, f"torch=={shown[1]}"])


def _options(index_option: str, index: str | None, nightly: bool) -> list[str]:
    if index and os.path.isdir(index):
        index = Path(index).resolve().as_uri()
    return ([f"{index_option}={index}"] if index else []) + (["--prerelease", "allow"] if nightly else [])


def _uv(arguments: Sequence[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
    # Left alone, uv would fetch a Python of its own.
    variables = {**os.environ, "UV_PYTHON_DOWNLOADS": "never"}
    command = [find_uv_bin(), "pip", *arguments]
    # From the root folder, or the settings of whatever project the user stands in would apply.
    return subprocess.run(command, input=stdin, capture_output=True, text=True, env=variables, cwd="/", check=False)
