"""What must leave the findings and the history alone: closing an issue, fewer releases, and a user's own build."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from pipeline.config import load_config
from pipeline.environments.interpreters import Interpreter
from pipeline.execution.probe import forget
from pipeline.sources.github.sync import fetch_issues
from pipeline.stats import stats
from pipeline.sweep import loading
from pipeline.sweep.options import SweepOptions
from pipeline.sweep.sweep import sweep
from store.store import Store
from tests.fake_github.fixtures import NO_WAITING, github  # noqa: F401
from tests.pipeline.sweep.sweeper import BROKEN, FIXED, record


def history(store):
    """All figures but those about the last sweep, and those that a day's passing changes."""
    figures = stats(store)
    return figures.totals, figures.releases, figures.regressions, figures.time_to_fix


@pytest.mark.slow
def test_history_outlasts_closures_from_a_sync_and_a_sweep_on_fewer_releases(github, store, ladder):  # noqa: F811
    config = load_config(environments={"discover": False}, **NO_WAITING)

    def sync_and_sweep(*releases):
        keys = fetch_issues(store, config, github.repo, (), print)
        keys += loading.closed_as_fixed(store, keys)
        sweep(store, config, keys, SweepOptions(releases, run=bool(releases), minimize=False))
        return [finding.verdict for finding in store.findings.get(store.findings.keys())]

    for number, bug in enumerate((FIXED, BROKEN, BROKEN), 1):
        github.open(**record(number, bug, before=""))
    assert sync_and_sweep("2.4.1", "2.13.0") == ["fixed", "reproduces", "reproduces"]
    before = history(store)
    assert (before[1][-1].fixed, before[1][-1].affected) == (1, 3)

    for number in (1, 2):
        github.comment(number, "Closing this.")
        github.change(number, closed_at=github.now)
    assert sync_and_sweep()[1] == "not_actionable"
    assert history(store) == before

    github.change(2, closed_at=None)
    assert sync_and_sweep("2.13.0") == ["no_baseline", "reproduces", "reproduces"]
    assert history(store) == before


@pytest.fixture
def own_build(ladder, config, sweeper):
    """The Python of a build that calls itself 2.13.0, and was installed from a file. It has no C++ compiler."""
    release, prefix = Path(ladder[-1].python), sweeper.scratch.with_name(f"{sweeper.scratch.name}-own-build")
    subprocess.run([release, "-m", "venv", "--without-pip", "--system-site-packages", prefix], check=True)
    [site] = prefix.glob("lib/python*/site-packages")
    (site / "torch").symlink_to(release.parents[1] / site.relative_to(prefix) / "torch")
    (site / "torch-2.13.0.dist-info").mkdir()
    (site / "torch-2.13.0.dist-info/direct_url.json").write_text('{"url": "file:///dist/torch.whl"}')
    (site / "sitecustomize.py").write_text("import os\nos.environ['CXX'] = 'false'\n")
    yield prefix / "bin/python"
    forget(Interpreter("", prefix / "bin/python", ""), config.environments.folder)
    shutil.rmtree(prefix)


@pytest.mark.slow
def test_an_own_build_is_shown_and_changes_no_finding_proposal_or_history(sweeper, own_build, torchscrub):
    fails = "'own-build' in torch.__file__ or torch.__version__.startswith('2.4')"
    comes_back = (BROKEN[0].replace("torch.uint16", f"torch.uint16 if {fails} else torch.int16"), *BROKEN[1:])
    issues = [record(1, comes_back, url="https://github.com/a/torch/issues/1")]
    settings = f"environments.interpreters = {json.dumps([str(own_build)])}"

    def state():
        store = sweeper.store
        return store.findings.history(*store.findings.keys()), store.proposals.current(), history(store)

    sweeper.sweep(issues=issues, releases="2.4.1,2.13.0", settings=settings)
    before = state()
    assert (before[0][-1].verdict, before[1][0].kind, "+local" in sweeper.log) == ("fixed", "fixed", False)

    sweeper.sweep(issues=issues, releases="2.4.1,2.13.0,2.13.0+local", settings=settings)
    assert state() == before
    assert "On torch 2.13.0+local, which is not a release" in sweeper.log
    report = torchscrub("report", "--store", sweeper.store_folder).stdout
    assert "With 2.13.0+local, which is not a release, it is reproduces." in report

    only_the_build = ("--from", "issues.json", "--config", "own.toml", "--releases", "2.13.0+mine", "--store", "new")
    done = torchscrub("scrub", 1, *only_the_build)
    assert "torch 2.13.0+local still shows the bug" in done.stdout and "No release was in use" in done.stderr
    fresh = Store(sweeper.folder / "new")
    assert [(proposal.verdict, proposal.state) for proposal in fresh.proposals.current()] == [("not_run", "nothing")]
