"""Prints where an interpreter and its torch are, without importing torch. Run on the host, with ``python -c``."""

import glob
import importlib.util
import json
import os
import sys


def main() -> None:
    folders = {sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix)}
    link = sys.executable
    while os.path.islink(link):  # a virtual environment's python leads, perhaps in steps, to another prefix
        link = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
        folders.add(os.path.dirname(link))
    stamps = []
    for name in ("torch", "torchgen", "functorch"):
        spec = importlib.util.find_spec(name)
        if spec and spec.origin:
            package = os.path.dirname(spec.origin)
            if os.path.basename(os.path.dirname(package)).endswith("-packages"):
                folders.add(os.path.dirname(package))
            else:  # a source build, which changes under one version number
                folders.add(package)
                changing = glob.glob(package + "/**/*.py", recursive=True) + glob.glob(package + "/lib/*.so")
                stamps.append(max(map(os.path.getmtime, changing)))
        elif name == "torch":
            sys.exit("it cannot import torch (PYTHONPATH and pip install --user do not count)")
    installed = [os.path.basename(path) for folder in sys.path[1:] for path in glob.glob(folder + "/*-info")]
    installed += [os.path.basename(path) for path in glob.glob(sys.prefix + "/conda-meta/*.json")]
    version = ".".join(map(str, sys.version_info[:3]))
    print(json.dumps({"python": version, "folders": sorted(folders), "contents": [sorted(installed), stamps]}))


if __name__ == "__main__":
    main()
