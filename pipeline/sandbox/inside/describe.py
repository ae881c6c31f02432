"""Prints where an interpreter and its torch are, without importing torch. Run on the host, with ``python -c``."""

import glob
import importlib.util
import json
import os
import pathlib
import sys


def installed_from_files(site: str) -> "list[str]":
    """pip's notes that it took torch from a file or a folder. A conda package has one too, from where it was built."""
    if glob.glob(sys.base_prefix + "/conda-meta/pytorch-[0-9]*.json") and site.startswith(sys.base_prefix + os.sep):
        return []
    notes = glob.glob(site + "/torch-*.dist-info/direct_url.json")
    return [note for note in notes if '"file:' in pathlib.Path(note).read_text(errors="replace")]


def main() -> None:
    folders = {sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix)}
    link = sys.executable
    while os.path.islink(link):  # a virtual environment's python leads, perhaps in steps, to another prefix
        link = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
        folders.add(os.path.dirname(link))
    stamps: list[float] = []
    for name in ("torch", "torchgen", "functorch"):
        spec = importlib.util.find_spec(name)
        if spec and spec.origin:
            package = os.path.dirname(spec.origin)
            if os.path.basename(os.path.dirname(package)).endswith("-packages"):
                folders.add(os.path.dirname(package))
                stamps += map(os.path.getmtime, installed_from_files(os.path.dirname(package)))
            else:  # a source build, which changes under one version number
                folders.add(package)
                changing = glob.glob(package + "/**/*.py", recursive=True) + glob.glob(package + "/lib/*.so")
                stamps.append(max(map(os.path.getmtime, changing)))
        elif name == "torch":
            sys.exit("it cannot import torch (PYTHONPATH and pip install --user do not count)")
    installed = [os.path.basename(path) for folder in sys.path[1:] for path in glob.glob(folder + "/*-info")]
    installed += [os.path.basename(path) for path in glob.glob(sys.prefix + "/conda-meta/*.json")]
    version = ".".join(map(str, sys.version_info[:3]))
    facts = {"python": version, "folders": sorted(folders), "contents": [sorted(installed), stamps]}
    print(json.dumps({**facts, "made_here": bool(stamps)}))


if __name__ == "__main__":
    main()
