"""Installs from PyPI, or an index that the user names, through uv."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from uv import find_uv_bin

from pipeline.environments.packages import UnavailableError
from pipeline.errors import UserError

_WHEELS_ONLY = ("--only-binary", ":all:")  # building from source would run a package's code outside the sandbox


def newest_torch(constraint: str, python: str, index: str | None, *, nightly: bool = False) -> str | None:
    """The newest torch that meets ``constraint`` and has a wheel for ``python``, with its local tag."""
    options = ["--no-deps", *_WHEELS_ONLY, "--python-version", python, "--no-header", "--no-annotate"]
    # The index alone: with PyPI behind it, a mistyped address would quietly give PyPI's torch.
    options += _options("--default-index", index, nightly)
    done = _uv(["compile", "-", *options], stdin=f"torch{constraint}")
    if done.returncode and "No solution found" not in done.stderr:
        raise UserError(f"Could not ask {'the index' if index else 'PyPI'} for torch: {done.stderr.strip()}")
    found = re.search(r"^torch==(\S+)", done.stdout, re.MULTILINE)
    return found[1] if found else None


def install(python: Path, requirements: Sequence[str], index: str | None = None, *, nightly: bool = False) -> None:
    """Adds ``requirements`` to the environment of ``python``."""
    _install(python, requirements, ["--system", "--break-system-packages", *_options("--index", index, nightly)])


def make_venv(python: Path, prefix: Path) -> None:
    _check(_uv(["--no-project", "--python", str(python), str(prefix)], tool="venv"), f"Could not make {prefix}")


def install_alone(python: Path, wheel: str) -> None:
    """One wheel, from a file. uv's cache would keep a second copy, beyond the reach of our cap."""
    _install(python, [wheel], ["--no-deps", "--no-cache"])


def install_into(folder: Path, python: Path, pins: Sequence[str], index: str | None = None) -> None:
    """Puts exactly ``pins`` into ``folder``, for ``python``."""
    if pins:
        _install(python, pins, ["--target", str(folder), "--no-deps", *_options("--index", index, nightly=False)])


def _install(python: Path, requirements: Sequence[str], options: Sequence[str]) -> None:
    done = _uv(["install", "--python", str(python), *_WHEELS_ONLY, *options, "--", *requirements])
    _check(done, f"Could not install {', '.join(requirements)}")


def resolve(
    python: Path,
    requirements: Sequence[str],
    *,
    until: date | None = None,
    without: Sequence[str] = (),
    index: str | None = None,
    nightly: bool = False,
) -> dict[str, str]:
    """By name, the version of all that ``requirements`` need, as of ``until``. ``without`` are left out of that."""
    options = ["--python", str(python), *_WHEELS_ONLY, "--no-header", "--no-annotate"]
    options += _options("--index", index, nightly) + (["--exclude-newer", until.isoformat()] if until else [])
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as overrides:
        overrides.write("".join(f"{name}; sys_platform == 'never'\n" for name in without))
        overrides.flush()
        done = _uv(["compile", "-", *options, "--overrides", overrides.name], stdin="\n".join(requirements))
    _check(done, f"Could not find wheels for {', '.join(requirements)}")
    return dict(re.findall(r"^([\w.-]+)==([^\s;]+)", done.stdout, re.MULTILINE))


def _check(done: subprocess.CompletedProcess[str], what: str) -> None:
    if done.returncode:
        # Under an index that refuses us, or with none to ask, uv finds no solution either. That may pass.
        is_final = "No solution found" in done.stderr and not any(
            cause in done.stderr for cause in ("401 ", "403 ", "network was disabled")
        )
        said = [line for line in done.stderr.splitlines() if not line.startswith(("warning:", "Using "))]
        raise (UnavailableError if is_final else UserError)(f"{what}: {' '.join(' '.join(said).split())}")


def _options(index_option: str, index: str | None, nightly: bool) -> list[str]:
    if index and os.path.isdir(index):
        index = Path(index).resolve().as_uri()
    return ([f"{index_option}={index}"] if index else []) + (["--prerelease", "allow"] if nightly else [])


def _uv(arguments: Sequence[str], stdin: str = "", tool: str = "pip") -> subprocess.CompletedProcess[str]:
    # Left alone, uv would fetch a Python of its own.
    variables = {**os.environ, "UV_PYTHON_DOWNLOADS": "never"}
    command = [find_uv_bin(), tool, *arguments]
    # From the root folder, or the settings of whatever project the user stands in would apply.
    # The sandbox's user, who may not be the owner, must be able to read what uv writes.
    return subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=variables, cwd="/", umask=0o022, check=False
    )
