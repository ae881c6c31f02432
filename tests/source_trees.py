"""A PyTorch source tree for tests, made of an installed release's Python files."""

import shutil
from pathlib import Path

from pipeline.environments.source_trees import read_folder


def site_packages(environment):
    return next(Path(environment.python).parents[1].glob("lib/python3.*/site-packages/torch")).parent.resolve()


def write_checkout(environment, folder):
    """As a clone has them: without what a build generates."""
    site = site_packages(environment)
    for path in read_folder(site).files:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(site / path, folder / path)
    (folder / "version.txt").write_text(f"{environment.release}a0\n")
    return folder
