"""The end-to-end test: the real command sweeps the example backlog on Ray, in the sandbox, on four releases."""

import json
import shutil
import tomllib
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from pipeline import demo as example
from pipeline.bundled import bundled
from pipeline.execution.executor import open_executor
from pipeline.sandbox.jobs import Job
from pipeline.sweep.cases import read_case
from pipeline.sweep.loading import save_issues
from pipeline.sweep.single_issue import investigate
from store.runs import Mode
from store.store import Store
from tests.conftest import RELEASES, command
from tests.dashboard.conftest import browse, text_of  # noqa: F401 (a fixture)
from tests.pipeline.sweep.sweeper import wait_for
from tests.source_trees import write_checkout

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
    closed = {
        row["verdict"] for row in report.values() if {"close: completed", "close: not_planned"} & {*row["actions"]}
    }
    assert closed == {"fixed", "needs_reproduction"}  # the second is the stale one


def test_rounding_is_probably_expected_and_has_its_figures(report):
    numerics = report[27]["numerics"]
    assert (numerics["expected"], numerics["cause"]) == (True, "rounding")
    assert 0 < numerics["compiled_error"] < numerics["eager_error"]


@pytest.mark.parametrize(
    ("options", "found"), [(("--layer", "inductor"), [27]), (("--expected",), [27]), (("--duplicates",), [8, 26])]
)
def test_the_report_is_filtered_by_diagnosis(demo, options, found):
    lines = command(demo[0], "report", "--store", demo[0], "--format", "jsonl", *options).stdout.splitlines()
    assert [json.loads(line)["number"] for line in lines] == found


def test_scrub_ends_with_a_card_that_fits_a_screen(copy, torchscrub):
    shown = torchscrub("scrub", 27, "--store", copy, *LADDER, env={"COLUMNS": "100"}).stdout
    card = shown[shown.index("╭") :]
    assert all(part in card for part in ("Since", "The bug is in Inductor", "probably expected", "module: inductor"))
    assert len(card.splitlines()) <= 24


@pytest.mark.slow
def test_a_fixer_gets_the_test_and_the_compilers_output_on_both_sides(copy, torchscrub, tmp_path):
    done = torchscrub("export", "--tests", "fix", "--issue", 3, "--store", copy)
    files = {str(file.relative_to(tmp_path / "fix")): file for file in tmp_path.glob("fix/**/*") if file.is_file()}
    sides = {f"{side}/{name}" for side in ("bad-2.6.0", "good-2.8.0") for name in ("dynamo_graphs.txt", "trace.log")}
    assert {"test_issue_3.py", *sides} <= files.keys(), done.stderr
    assert "test/dynamo/test_repros.py" in files["test_issue_3.py"].read_text()
    assert not any(str(Path.home()) in file.read_text() for file in files.values())


def test_the_long_script_is_minimized_and_saved_beside_its_original(demo, report, sandbox, current):
    folder = demo[0] / "repros/torchscrub-example/backlog"
    small, original = ((folder / name).read_text() for name in ("repro_8.py", "repro_8_original.py"))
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


@pytest.mark.slow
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


def numbers(checked, name):
    return [issue["number"] for issue in checked[name]]


@pytest.mark.slow
def test_check_tells_two_releases_apart_and_changes_no_finding(copy, torchscrub):
    latest = Store(copy).findings.latest()
    older = torchscrub("check", "--release", "2.8.0", "--format", "json", "--store", copy)
    checked = json.loads(older.stdout)
    assert (older.returncode, numbers(checked, "breaks"), checked["fixes"], checked["changes"]) == (1, [7], [], [])
    newer = torchscrub("check", "--release", "2.13", "--base", "2.8", "--store", copy)
    assert (newer.returncode, newer.stdout.splitlines()[-1]) == (0, "Fixes #7")
    assert Store(copy).findings.latest() == latest


@pytest.mark.slow
def test_check_finds_one_planted_line_in_a_checkout(copy, current, torchscrub, tmp_path):
    file = write_checkout(current, tmp_path / "pytorch") / "torch/nn/functional.py"
    before, start, after = file.read_text().partition("def mse_loss(")
    planted = after.replace("    if has_torch_function", "    assert input.is_cuda\n    if has_torch_function", 1)
    file.write_text(before + start + planted)
    done = torchscrub("check", "--checkout", "pytorch", "--format", "json", "--store", copy)
    checked = json.loads(done.stdout)
    assert (done.returncode, numbers(checked, "breaks"), checked["fixes"]) == (1, [2], [])
    assert "in 1 file." in checked["notes"][0]


@pytest.mark.slow
def test_the_exported_tests_pass_on_the_current_release_and_fail_on_an_older_one(copy, ladder, sandbox, torchscrub):
    assert torchscrub("export", "--tests", copy / "suite", "--store", copy).returncode == 0
    files = {str(file.relative_to(copy)): file.read_text() for file in (copy / "suite").rglob("*.py")}
    assert "torchscrub-example/backlog#8" in files["suite/test_issues.py"]
    # The suite runs the issues' code, so pytest goes into the sandbox with it. Only its own packages are shown there.
    borrowed = {name: str(Path(find_spec(name).origin).parent) for name in ("pytest", "_pytest", "pluggy", "iniconfig")}
    borrowed |= {name: find_spec(name).origin.removesuffix("/__init__.py") for name in ("pygments", "packaging", "py")}
    script = f"""
import os, pathlib, sys
for name, text in {files!r}.items():
    pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)
    pathlib.Path(name).write_text(text)
for path in {list(borrowed.values())!r}:
    os.symlink(path, os.path.basename(path))
import pytest
pytest.main(["-q", "suite/test_issues.py::test_issue_2", "suite/test_issues.py::test_issue_8"])
"""
    for release, summary in ((ladder[-1], "1 passed, 1 xfailed"), (ladder[0], "1 failed, 1 xfailed")):
        shown = replace(release, id="with pytest", folders=(*release.folders, *borrowed.values()))
        run = sandbox.run(Job(script, shown, Mode.COLD))
        assert summary in run.stdout, run.stdout + run.stderr


@pytest.mark.slow
def test_the_releases_page_compares_two_builds(copy, browse):  # noqa: F811
    app = browse(Store(copy), "releases", base="2.8.0", build="2.13.0")
    next(button for button in app.button if button.label == "Compare").click().run()
    wait_for(lambda: Store(copy).checks.pairs())
    assert "2.13.0 fixes 1 and breaks 0" in text_of(app.run())


def test_a_first_verdict_needs_only_two_releases(config, store, ladder):
    save_issues(store, example.backlog())
    [key] = store.issues.numbered(example.FIRST)
    with open_executor(config, store) as executor:
        executor.choose((RELEASES[0], RELEASES[-1]), early=True)
        finding = investigate(executor, read_case(executor, key, example.AS_OF))
    assert (finding.verdict, store.findings.keys()) == ("fixed", [])
