"""The real commands bisect a made-up past of a real torch, through its nightlies and down to the commit."""

import json
import math
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.environments import pypi
from pipeline.sandbox import bubblewrap
from tests import pytorch_history as past
from tests.conftest import command

pytestmark = pytest.mark.slow

CLIPPING = """import torch
weight = torch.ones(2, requires_grad=True)
weight.sum().backward()
torch.nn.utils.clip_grad_value_([weight], 1.0)
"""
NATIVE = "import torch\nfrom torch.hub import get_dir\nget_dir()\n"
MOST_BUILDS = math.log2(past.LAST) + 4


@pytest.fixture(scope="module")
def history(ladder, tmp_path_factory):
    with past.serving(past.History(ladder[0], tmp_path_factory.mktemp("past"))) as served:
        yield served


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def pythons(history, ladder, home):
    """Of the three releases."""
    for version in past.BRANCHES:
        pypi.make_venv(Path(ladder[0].python), home / version)
        wheel = f"{history.url}/release/{history.name_of(f'{version}+cpu')}"
        pypi.install(home / version / "bin/python", [wheel, "expecttest"])
    return [str(home / version / "bin/python") for version in past.BRANCHES]


@pytest.fixture
def run(history, pythons, home, config, tmp_path):
    """Runs a command with these settings for [history]."""

    def with_settings(*arguments, clone=history.clone, **settings):
        sections = {
            "environments": {"home": str(home), "discover": False, "interpreters": pythons},
            "sandbox": {"bubblewrap": str(bubblewrap.ensure(config))},
            "github": {"clone": str(clone)},
            "history": settings,
        }
        lines = [
            f"{name}.{key} = {json.dumps(value)}" for name, keys in sections.items() for key, value in keys.items()
        ]
        (tmp_path / "settings.toml").write_text("\n".join(lines))
        return command(tmp_path, *arguments, "--config", "settings.toml")

    return with_settings


def bisected(run, tmp_path, script, to, **settings):
    (tmp_path / "bug.py").write_text(script)
    done = run("bisect", "bug.py", "--to", to, "--json", "--allow", **settings)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def days(culprit):
    return [nightly["day"] for nightly in culprit["nightlies"]]


def test_a_sweep_finds_both_culprits_downloads_each_nightly_once_and_says_so_in_the_comment(
    run, history, home, tmp_path
):
    error = "RuntimeError: the planted bug lost every gradient it was given"
    issues = [
        {"number": number, "title": "clip_grad_value_ raises", "body": f"```python\n{script}```\n```\n{error}\n```"}
        for number, script in ((1, CLIPPING), (2, CLIPPING.replace("1.0", "2.0")))
    ]
    (tmp_path / "issues.json").write_text(json.dumps(issues))
    sweep = ("sweep", "--from", "issues.json", "--no-minimize")
    history.downloads.clear()
    done = run(*sweep, to="nightly", index=f"{history.url}/nightly")
    assert done.returncode == 0, done.stderr
    scrubbed = run("scrub", 1, "--no-minimize", "--to", "commit", index=f"{history.url}/nightly").stdout
    assert "Where it began" in scrubbed and "Where it ended" in scrubbed
    rows = [json.loads(line) for line in run("report", "--format", "jsonl").stdout.splitlines()]
    assert [days(row["fixed_by"]) for row in rows] == [[str(past.day(45)), str(past.day(46))]] * 2
    assert rows[1]["fixed_by"]["commit"] is None
    began, ended = rows[0]["introduced_by"], rows[0]["fixed_by"]
    assert (began["commit"] or {}).get("id") == history.commits[past.PLANTS], began
    assert (ended["commit"] or {}).get("id") == history.commits[past.RELANDS], ended
    assert (began["commit"]["pull"], ended["commit"]["pull"]) == (1000 + past.PLANTS, 1000 + past.MENDS)
    assert max(began["builds"], ended["builds"]) <= MOST_BUILDS
    assert days(began) == [str(past.day(9)), str(past.day(10))]
    assert began["compare"].endswith(f"/compare/{history.commits[36]}...{history.commits[40]}")
    assert f"The nightly of {past.day(12)} was skipped" in " ".join(began["notes"])
    assert max(history.downloads.values()) == 1
    comment = json.loads(run("proposals", 1, "--json").stdout)["proposals"][0]["comment"]
    assert f"Fixed by pytorch/pytorch#{1000 + past.MENDS} (commit" in comment
    assert f"Introduced by pytorch/pytorch#{1000 + past.PLANTS} (commit" in comment

    assert "2.6.0.dev" in run("envs", "prune").stderr
    assert not any(path.is_dir() for path in (home / "wheels").iterdir())
    again = run(*sweep, to="nightly", index=f"{history.url}/nightly")
    assert "Trying" not in again.stderr
    assert max(history.downloads.values()) == 1


def test_with_a_clone_alone_both_culprits_are_found_past_a_revert_and_a_commit_that_does_not_import(
    run, history, tmp_path
):
    found = bisected(run, tmp_path, CLIPPING, "commit")
    began, ended = found["introduced_by"], found["fixed_by"]
    assert began["commit"]["id"] == history.commits[past.PLANTS]
    assert f"Commit {history.commits[50][:10]} was skipped" in " ".join(began["notes"])
    assert ended["commit"]["id"] == history.commits[past.RELANDS]
    assert f"{history.commits[past.REVERTS][:10]} took it back" in " ".join(ended["notes"])
    assert max(began["builds"], ended["builds"]) <= MOST_BUILDS


def test_a_change_in_native_code_is_narrowed_and_a_build_command_finds_it(run, history, home, tmp_path):
    index = f"{history.url}/nightly"
    began = bisected(run, tmp_path, NATIVE, "commit", index=index, disk_gb=0.001)["introduced_by"]
    assert days(began) == [str(past.day(16)), str(past.day(18))]
    assert began["commit"] is None
    assert [commit["id"] for commit in began["suspects"]] == [history.commits[past.NATIVE]]
    assert f"no nightly of {past.day(past.MISSING_DAY)}" in " ".join(began["notes"])
    assert "native code" in " ".join(began["notes"])
    assert sum(path.is_dir() for path in (home / "wheels").iterdir()) <= 2

    fetch = "import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])"
    build = f"{shlex.join([sys.executable, '-c', fetch])} {history.url}/commit/$TORCHSCRUB_COMMIT"
    build += f" $TORCHSCRUB_WHEELS/{history.name_of('2.6.0a0')}"
    began = bisected(run, tmp_path, NATIVE, "commit", index=index, build_command=build)["introduced_by"]
    assert (began["commit"] or {}).get("id") == history.commits[past.NATIVE], began


@pytest.mark.parametrize(
    ("index", "cause"),
    [("expired", "have expired"), ("typo", "has no page for torch"), ("http://127.0.0.1:9/a", "cannot be read")],
)
def test_an_index_that_lacks_the_nightlies_is_named_as_the_cause(run, history, tmp_path, index, cause):
    address = index if ":" in index else f"{history.url}/{index}"
    began = bisected(run, tmp_path, NATIVE, "nightly", index=address)["introduced_by"]
    assert not began["nightlies"]
    assert cause in " ".join(began["notes"])


def test_what_a_bisection_lacks_is_refused_before_anything_runs(run, history, tmp_path):
    shallow = tmp_path / "shallow"
    subprocess.run(["git", "clone", "-qn", "--depth=1", history.clone.as_uri(), shallow], check=True)
    (tmp_path / "bug.py").write_text(CLIPPING)
    for to, clone, cause in (
        ("nightly", "", "history.index"),
        ("commit", "", "github.clone"),
        ("commit", shallow, "shallow"),
    ):
        done = run("bisect", "bug.py", "--to", to, clone=clone)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_check_takes_a_wheel_and_an_interpreter(run, history, pythons, tmp_path):
    body = f"```python\n{CLIPPING}```\nRuntimeError: the planted bug lost every gradient it was given"
    (tmp_path / "issues.json").write_text(json.dumps([{"number": 1, "title": "It raises", "body": body}]))
    assert run("sweep", "--from", "issues.json", "--no-minimize").returncode == 0
    wheel = tmp_path / history.name_of("2.7.0a0")
    wheel.write_bytes(history.wheel("2.7.0a0", past.REVERTS))
    broken = run("check", "--wheel", wheel, "--format", "json")
    assert [issue["number"] for issue in json.loads(broken.stdout or "{}").get("breaks", ())] == [1], broken.stderr
    assert broken.returncode == 1
    fixing = run("check", "--python", pythons[-1], "--base", "2.6")
    assert (fixing.returncode, fixing.stdout.splitlines()[-1]) == (0, "Fixes #1")
    for_another = run("check", "--wheel", wheel.rename(tmp_path / "torch-2.7.0a0-cp39-cp39-linux_x86_64.whl"))
    assert (for_another.returncode, "is for Python 3.9" in for_another.stderr) == (2, True)
