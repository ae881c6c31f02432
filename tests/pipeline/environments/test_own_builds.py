"""Telling a release from a build that only has its number."""

import json
import sys
import venv

import pytest

from pipeline.environments.interpreters import Interpreter
from pipeline.environments.versions import matches, name_of_build
from pipeline.execution.probe import describe


@pytest.mark.parametrize(
    ("version", "made_here", "name", "answers_to"),
    [
        ("2.8.0", False, "2.8.0", "2.8 2.8.0 latest"),
        ("2.8.0.post100", False, "2.8.0", "2.8 2.8.0 latest"),
        ("2.8.0+cu128", False, "2.8.0", "2.8 2.8.0 latest"),
        ("2.8.0+rocm6.4", False, "2.8.0", "2.8 2.8.0 latest"),
        ("2.8.0+cpu.cxx11.abi", False, "2.8.0", "2.8 2.8.0 latest"),
        ("2.8.0+git1a2b3c", False, "2.8.0+local", "2.8.0+local nightly"),
        ("2.8.0+cpu", True, "2.8.0+local", "2.8.0+local nightly"),
        ("2.8.0a0+git1a2b3c", True, "2.8.0a0", "nightly"),
        ("2.8.0.dev20250601+cpu", False, "2.8.0.dev20250601", "nightly"),
    ],
)
def test_only_a_published_build_answers_to_a_release(version, made_here, name, answers_to):
    assert name_of_build(version, made_here=made_here) == name
    requests = ("2.8", "2.8.0", "2.8.0+local", "latest", "nightly")
    assert " ".join(request for request in requests if matches(name, request)) == answers_to


@pytest.mark.parametrize(
    ("origin", "made_here"),
    [
        ("index", False),
        ("https://wheels.example.org/torch.whl", False),
        ("file:///dist/torch.whl", True),
        ("tree", True),
    ],
)
def test_torch_from_a_file_or_a_source_tree_was_made_here(tmp_path, origin, made_here):
    venv.create(tmp_path / "own", symlinks=True)
    site = tmp_path / "own/lib/python{}.{}/site-packages".format(*sys.version_info)
    package = (tmp_path / "pytorch" if origin == "tree" else site) / "torch"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (site / "torch.pth").write_text(str(package.parent))
    (site / "torch-2.8.0.dist-info").mkdir()
    if ":" in origin:
        (site / "torch-2.8.0.dist-info/direct_url.json").write_text(json.dumps({"url": origin}))
    assert describe(Interpreter("own", tmp_path / "own/bin/python", "config")).made_here == made_here
