"""How PyTorch's repository and nightly index really are laid out."""

import os
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from datetime import date
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pipeline.history.commits import Commits, Step
from pipeline.history.index import Days, NightlyIndex
from store.culprits import Commit


@pytest.mark.parametrize(
    ("file", "is_native"),
    [
        ("torch/headeronly/util/Half.h", True),
        ("torch/CMakeLists.txt", True),
        ("torch/library.h", True),
        ("torch/nativert/graph/Graph.cpp", True),
        ("torch/_inductor/codegen/cpp_prefix.h", False),
        ("torch/nn/functional.py", False),
    ],
)
def test_a_change_is_native_unless_an_overlay_shows_it(file, is_native):
    step = Step(Commit("0" * 40, "A change", None, False), "", (file,))
    assert (step.changes_native, step.changes_python) == (is_native, not is_native)


@pytest.mark.parametrize("stale", ["refs/heads/main", "refs/remotes/origin/main"])
def test_a_main_that_is_behind_does_not_move_the_branch_point(tmp_path, stale):
    def git(*arguments, day=1):
        variables = {**os.environ, "GIT_COMMITTER_DATE": f"2025-01-{day:02}T12:00:00Z"}
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", "-C", tmp_path, *identity, *arguments], env=variables, check=True, capture_output=True)

    git("init", "-b", "main")
    for day, tag in ((1, "v2.6.0"), (20, "v2.7.0")):
        git("commit", "--allow-empty", "-m", "A change", day=day)
        git("tag", tag)
    git("update-ref", "refs/remotes/origin/main", "v2.7.0")
    git("update-ref", stale, "v2.6.0")
    assert Commits(str(tmp_path)).branch_days("2.6.0", "2.7.0") == (date(2025, 1, 1), date(2025, 1, 20))


@contextmanager
def host(folder):
    (folder / "whl/torch").mkdir(parents=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/whl"
        server.shutdown()


def test_an_unlisted_nightly_is_looked_for_on_both_hosts(tmp_path):
    names = [f"torch-2.7.0.dev2025020{day}-py3-none-any.whl" for day in (1, 2, 3)]
    with ExitStack() as stack:
        own, other = (stack.enter_context(host(tmp_path / name)) for name in ("own", "other"))
        (tmp_path / "own/whl" / names[0]).touch()
        (tmp_path / "other/whl" / names[1]).touch()
        (tmp_path / "own/whl/torch/index.html").write_text(f'<a href="{other}/{names[2]}">{names[2]}</a>')
        found = NightlyIndex(own).between("2.6.0", "2.7.0", Days(date(2025, 2, 1), date(2025, 2, 3)), "3.11.7")
    assert [wheel.place for wheel in found] == [f"{own}/{names[0]}", f"{other}/{names[1]}", f"{other}/{names[2]}"]
