"""Packages from npm, fetched on first use into an ignored folder."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from filelock import FileLock

from pipeline.config import load_config

CACHE = Path(__file__).resolve().parents[2] / ".npm_cache"


def _once(name, make):
    """The cached path ``name``. ``make`` fills a draft, so that a killed test run leaves nothing half made."""
    CACHE.mkdir(exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not (CACHE / name).exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                make(Path(folder)).rename(CACHE / name)
    return CACHE / name


def node_folder():
    """Where the programs of Node.js 24 are."""
    from pipeline.environments import conda

    def make(folder):
        settings = load_config().environments
        conda.install(["nodejs 24.*"], CACHE / "node", settings.channel, settings.folder / "downloads")
        (folder / "done").touch()
        return folder / "done"

    _once("node-installed", make)
    return CACHE / "node" / "bin"


def _npm(folder, *arguments):
    path = os.environ["PATH"] if shutil.which("npm") else f"{node_folder()}{os.pathsep}{os.environ['PATH']}"
    quiet = ["--silent", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--no-package-lock"]
    subprocess.run(["npm", *arguments, *quiet], cwd=folder, env={**os.environ, "PATH": path}, check=True)


def file_of(package, member):
    """One file of a package. GitHub's descriptions unpack to hundreds of megabytes in all."""

    def make(folder):
        _npm(folder, "pack", package)
        with tarfile.open(next(folder.glob("*.tgz"))) as archive:
            (folder / "file").write_bytes(archive.extractfile(f"package/{member}").read())
        return folder / "file"

    return _once(f"{package.rpartition('/')[2]}-{Path(member).name}", make)


def installed(package):
    """The folder of a package that is installed with its dependencies."""

    def make(folder):
        (folder / "project").mkdir()
        _npm(folder, "install", "--prefix", "project", package)
        return folder / "project"

    return _once(package, make) / "node_modules" / package.rpartition("@")[0]
