"""Source trees, and their Python files over a real release."""

import os
import subprocess
from dataclasses import replace

import pytest

from pipeline.config import load_config
from pipeline.environments.overlay import open_overlays
from pipeline.environments.source_trees import SourceTree, is_source, read_commit, read_folder
from pipeline.environments.versions import is_release
from pipeline.errors import UserError
from pipeline.history.bisections import with_layers_of
from pipeline.sandbox.jobs import Job
from store.runs import Mode
from tests.source_trees import site_packages

SCRIPT = """
import importlib.util, os, torch, torch.added
print(torch.__version__, torch.PLANTED, torch.ones(2).sum().item(), torch.added.__name__)
print([importlib.util.find_spec(name) for name in ("torch.utils.model_zoo", "torch.utils.model_dump")])
print(all(os.path.exists(module.__cached__) for module in (torch, torch.added, torch.nn)))
"""


@pytest.fixture(scope="module")
def base(ladder):
    return ladder[0]


@pytest.fixture(scope="module")
def original(base):
    return read_folder(site_packages(base))


@pytest.fixture(scope="module")
def patched(original):
    files = {path: text for path, text in original.files.items() if "model_zoo" not in path}
    files = {path: text for path, text in files.items() if not path.startswith("torch/utils/model_dump/")}
    files["torch/__init__.py"] += b"\nPLANTED = 7\n"
    return SourceTree("a patch", files | {"torch/added.py": b""})


def small_tree(folder):
    (folder / "torch/nn").mkdir(parents=True)
    (folder / "torch/__init__.py").write_bytes(b"first = 1\r\n")
    (folder / "torch/nn/empty.py").touch()
    (folder / "torch/version.py").write_text("stale")
    return folder


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    subprocess.run(command, check=True, capture_output=True)


def committed(folder):
    for arguments in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(folder, *arguments)
    return folder


def test_a_run_sees_the_trees_python_and_the_bases_native_code(config, sandbox, base, original, patched):
    with open_overlays(config, base) as overlays:
        overlay = overlays.lay(patched)
        assert overlay.changed == ("torch/__init__.py", "torch/added.py")
        assert "torch/utils/model_zoo.py" in overlay.deleted
        for run in sandbox([Job(SCRIPT, overlay.environment, mode) for mode in Mode]):
            assert run.stdout.startswith(base.release), run.stderr
            assert run.stdout.endswith(" 7 2.0 torch.added\n[None, None]\nTrue\n")
    assert not os.path.exists(overlay.environment.mounts[0][0])
    assert read_folder(site_packages(base)).files == original.files


def test_the_id_follows_the_base_and_the_contents(config, base, original, patched):
    with open_overlays(config, base) as overlays:
        first, same = (overlays.lay(tree).environment for tree in (patched, replace(patched, name="again")))
        unchanged = overlays.lay(original)
    with open_overlays(config, replace(base, id="another")) as overlays:
        on_another = overlays.lay(patched)
    assert first == same
    assert not is_release(first.release)
    assert (unchanged.changed, unchanged.deleted) == ((), ())
    assert len({base.id, first.id, unchanged.environment.id, on_another.environment.id}) == 4
    layered = with_layers_of(replace(base, id="another+numpy", layers=("numpy",)), on_another.environment)
    assert (layered.id, layered.layers) == (f"{on_another.environment.id}+numpy", ("numpy",))


def test_what_a_killed_process_left_is_removed_and_what_is_in_use_is_not(base, tmp_path):
    config = load_config(environments={"home": str(tmp_path)})
    (tmp_path / "overlays/left").mkdir(parents=True)
    with open_overlays(config, base), open_overlays(config, base):
        assert not (tmp_path / "overlays/left").exists()
        assert len(list(tmp_path.glob("overlays/*/"))) == 2


def test_there_is_no_overlay_without_the_sandbox(base):
    config = load_config(sandbox={"enabled": False})
    with pytest.raises(UserError, match="only in the sandbox"), open_overlays(config, base):
        pass


@pytest.mark.parametrize(
    ("path", "taken"),
    [
        ("torch/_dynamo/eval_frame.py", True),
        ("torch/_inductor/kernel/templates/mm.py.jinja", True),
        ("torchgen/model.py", True),
        ("torch/library.py", True),
        ("torch/lib/libshm/core.cpp", False),
        ("torch/csrc/Module.cpp", False),
        ("torch/_C/__init__.pyi", False),
        ("torch/version.py", False),
        ("torch/../setup.py", False),
        ("test/test_torch.py", False),
    ],
)
def test_which_files_come_from_the_tree(path, taken):
    assert is_source(path) == taken


def test_a_commit_reads_as_its_folder_did_and_the_clones_settings_start_no_program(tmp_path):
    clone = committed(small_tree(tmp_path / "clone"))
    before = read_folder(clone).files
    (clone / "torch/__init__.py").write_text("second = 2\n")
    (clone / ".gitattributes").write_text("* filter=own diff=own\n")
    for setting in ("core.fsmonitor", "core.pager", "filter.own.smudge", "diff.own.textconv"):
        git(clone, "config", setting, f"touch {tmp_path}/ran; cat")
    assert (
        read_commit(clone, "HEAD").files == before == {"torch/__init__.py": b"first = 1\r\n", "torch/nn/empty.py": b""}
    )
    assert not (tmp_path / "ran").exists()


def test_a_partial_clone_is_named_as_the_cause(tmp_path):
    whole = committed(small_tree(tmp_path / "whole"))
    git(whole, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--no-checkout", "--filter=blob:none", whole.as_uri(), "partial")
    with pytest.raises(UserError, match="partial clone"):
        read_commit(tmp_path / "partial", "HEAD")


def test_no_link_is_followed(tmp_path):
    tree = small_tree(tmp_path / "tree")
    (tmp_path / "private.json").write_text("private")
    (tree / "torch/data.json").symlink_to(tmp_path / "private.json")
    (tree / "torch/outside").symlink_to(tmp_path)
    assert sorted(read_folder(tree).files) == ["torch/__init__.py", "torch/nn/empty.py"]
    (tree / "torch/module.py").symlink_to(tmp_path / "private.json")
    for read in (read_folder, lambda tree: read_commit(committed(tree), "HEAD")):
        with pytest.raises(UserError, match=r"torch/module\.py in .* is a symbolic link"):
            read(tree)


@pytest.mark.parametrize(("name", "said"), [(".", r"no torch/__init__\.py"), ("missing", "No such file")])
def test_a_folder_without_sources_is_refused(tmp_path, name, said):
    with pytest.raises(UserError, match=said):
        read_folder(tmp_path / name)
