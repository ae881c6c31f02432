"""Finds interpreters with a torch that torchscrub did not install."""

import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from pipeline.config.sweeping import EnvironmentsConfig
from pipeline.environments.interpreters import Interpreter

_USUAL_ROOTS = ("~/.conda", "~/miniconda3", "~/anaconda3", "~/miniforge3", "~/mambaforge", "~/micromamba")


def _conda_prefixes() -> Iterator[Path]:
    roots = [*_USUAL_ROOTS, "~/.local/share/mamba", "/opt/conda", os.environ.get("MAMBA_ROOT_PREFIX", "")]
    roots += [str(Path(os.environ[name]).parent.parent) for name in ("CONDA_EXE", "MAMBA_EXE") if os.environ.get(name)]
    folders = [Path(root).expanduser() / "envs" for root in roots if root]
    for name in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"):
        folders += [Path(folder) for folder in os.environ.get(name, "").split(os.pathsep) if folder]
    for folder in folders:
        yield from sorted(folder.glob("pytorch-*"))
    registry = Path("~/.conda/environments.txt").expanduser()
    if registry.is_file():
        yield from map(Path, registry.read_text(errors="replace").splitlines())


def discover(config: EnvironmentsConfig) -> list[Interpreter]:
    """Those that the config names, then conda environments named ``pytorch-<version>``, then our own Python."""
    found = [Interpreter(path, Path(path).expanduser().absolute(), "config") for path in config.interpreters]
    if config.discover:
        found += [
            Interpreter(prefix.name, prefix.resolve() / "bin/python", "found")
            for prefix in _conda_prefixes()
            if re.match(r"pytorch-(\d|nightly)", prefix.name) and (prefix / "bin/python").exists()
        ]
        if importlib.util.find_spec("torch"):
            found.append(Interpreter("own-python", Path(sys.executable), "found"))
    return list({interpreter.python: interpreter for interpreter in reversed(found)}.values())[::-1]
