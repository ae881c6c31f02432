"""The end-to-end test: the real command sweeps the example backlog on Ray, in the sandbox, on four releases."""

import json
import shutil
import tomllib

import pyarrow.parquet as pq
import pytest

from pipeline.bundled import bundled
from pipeline.sandbox.jobs import Job
from store.runs import Mode
from store.store import Store
from tests.conftest import RELEASES, command

BACKLOG = tomllib.loads(bundled("examples/backlog.toml").read_text())["issue"]
LADDER = ("--releases", ",".join(RELEASES), "--as-of", "2026-06-01")


@pytest.fixture(scope="module")
def demo(tmp_path_factory, ladder):
    folder = tmp_path_factory.mktemp("demo")
    done = command(folder, "demo")
    assert done.returncode == 0, done.stderr
    return folder / "torchscrub-demo", done


@pytest.fixture(scope="module")
def report(demo):
    lines = command(demo[0], "report", "--store", demo[0], "--format", "jsonl").stdout.splitlines()
    return {row["number"]: row for row in map(json.loads, lines)}


@pytest.fixture
def copy(demo, tmp_path):
    return shutil.copytree(demo[0], tmp_path / "copy")


@pytest.mark.parametrize("issue", BACKLOG, ids=[each["title"] for each in BACKLOG])
def test_each_issue_gets_its_verdict(report, issue):
    found = report[issue["number"]]
    assert {key: found[key] for key in issue["expect"]} == issue["expect"], found["reason"]


def test_it_ends_with_the_summary_and_what_to_try_next(demo):
    shown = demo[1].stdout
    assert shown.index("fixed in 2.6.0") < shown.index("reproduces") < shown.index("torchscrub dashboard")


def test_the_issues_belong_to_an_example_repository(report):
    assert {row["repo"] for row in report.values()} == {"torchscrub-example/backlog"}


def test_closing_is_proposed_for_fixed_issues_and_never_for_broken_ones(report):
    closed = {row["verdict"] for row in report.values() if any("close" in each for each in row["actions"])}
    assert closed == {"fixed", "needs_reproduction"}  # the second is the stale one


def test_the_long_script_is_minimized_and_saved_beside_its_original(demo, report, sandbox, current):
    small, original = ((demo[0] / "repros" / name).read_text() for name in ("repro_8.py", "repro_8_original.py"))
    assert (small, original) == (report[8]["minimized"], report[8]["repro"])
    assert len(small.splitlines()) <= 8
    assert "UInt16" in sandbox.run(Job(small, current, Mode.COLD)).errors[0].message


def test_the_sweep_leaves_parquet_and_a_digest(demo):
    assert pq.read_table(demo[0] / "parquet/issues.parquet").num_rows == len(BACKLOG)
    assert "## Newly fixed (8)" in (demo[0] / "digests/sweep-1.md").read_text()


def test_a_second_sweep_makes_no_run_and_no_finding(copy, torchscrub):
    assert "made 0 runs" in torchscrub("demo", "--store", copy).stderr
    assert "No verdict changed." in (copy / "digests/sweep-2.md").read_text()


def test_scrub_explains_one_verdict(copy, torchscrub):
    shown = torchscrub("scrub", 3, "--store", copy, *LADDER).stdout
    assert all(part in shown for part in ("2.8.0     pass  <- fixed", "Compared the compiled", "Nothing is posted"))


def test_a_maintainers_script_replaces_a_held_one(copy, torchscrub, tmp_path):
    (tmp_path / "own.py").write_text("import torch\ntorch.save(torch.nn.ReLU(), 'a.pt')\ntorch.load('a.pt')\n")
    assert torchscrub("edit", 14, "own.py", "--store", copy).returncode == 0
    torchscrub("sweep", "--issue", 14, "--no-minimize", "--store", copy, *LADDER)
    store = Store(copy)
    [finding] = store.findings.get(store.issues.numbered(14))
    assert (finding.verdict, finding.span.introduced_in, finding.repro.origin.label) == (
        "reproduces",
        "2.6.0",
        "a maintainer's edit",
    )


def test_bisect_gives_a_file_the_same_treatment(copy, report, torchscrub, tmp_path):
    (tmp_path / "loss.py").write_text(report[2]["repro"])
    found = json.loads(torchscrub("bisect", "loss.py", "--json", "--store", copy, *LADDER[:2]).stdout)
    assert (found["verdict"], found["fixed_in"]) == ("fixed", "2.6.0")
