"""Sweep after sweep on one store."""

import shutil
import time
from datetime import UTC, datetime

import pytest

from pipeline.sweep.locking import running_sweeps, sweeping
from store.analytics import Analytics
from store.issues import IssueKey
from tests.pipeline.sweep.sweeper import BACKLOG, BROKEN, FIXED, record, wait_for


@pytest.mark.slow
def test_only_an_edited_issue_is_done_again(sweeper, undisturbed):
    shutil.copytree(undisturbed.store_folder, sweeper.store_folder)
    sweeper.sweep(issues=[record(1, BROKEN), {**BACKLOG[1], "labels": ["triaged"]}, *BACKLOG[2:]])
    assert (sweeper.redone(), sweeper.findings()[1][0]) == ([1], "reproduces")
    assert "Was fixed, and is broken again (1)" in (sweeper.store_folder / "digests/sweep-2.md").read_text()


@pytest.mark.slow
def test_an_issue_that_was_closed_as_fixed_is_tested_on_a_new_release(sweeper):
    comes_back = (BROKEN[0].replace("=", "=torch.int16 if torch.__version__.startswith('2.6') else "), *BROKEN[1:])
    issues = [record(1, comes_back), record(2, FIXED)]
    sweeper.sweep(issues=issues, releases="2.4.1,2.6.0")
    assert [each[0] for each in sweeper.findings().values()] == ["fixed", "fixed"]
    sweeper.sweep(issues=[{**each, "state": "closed"} for each in issues], releases="2.4.1,2.6.0,2.8.0")
    assert [each[0] for each in sweeper.findings().values()] == ["reproduces", "fixed"]
    assert "Was fixed, and is broken again (1)" in (sweeper.store_folder / "digests/sweep-2.md").read_text()


@pytest.mark.slow
def test_a_budget_leaves_the_rest_to_the_next_sweep(sweeper, undisturbed):
    sweeper.sweep("--budget", "1s")
    assert "The budget ran out" in sweeper.log
    assert "not_run" in [each[0] for each in sweeper.findings().values()]
    sweeper.sweep()
    assert sweeper.findings() == undisturbed.findings()


def test_every_sweeps_again_and_reads_the_file_anew(sweeper):
    sweeper.start("--every", "1s", "--no-run", issues=BACKLOG[:1])
    wait_for(sweeper.findings)
    (sweeper.folder / "new.json").write_text('[{"number": 9}]')
    (sweeper.folder / "new.json").replace(sweeper.folder / "issues.json")
    assert set(wait_for(lambda: 9 in (found := sweeper.findings()) and found)) == {1, 9}


def test_a_second_sweep_on_one_store_is_refused(sweeper):
    with sweeping(sweeper.store, alone=True):
        sweeper.start("--no-run")
        sweeper.finish(2)
    assert "Another sweep is running" in sweeper.log


@pytest.mark.slow
def test_a_sweep_on_a_newer_ladder_adds_to_the_figures(sweeper):
    for releases in ("2.4.1,2.6.0,2.8.0", "2.8.0,2.13.0"):
        sweeper.sweep(issues=BACKLOG[:2], releases=releases)
    newest = Analytics(sweeper.store.database).releases()[-1]
    assert (newest.release, newest.fixed, newest.affected) == ("2.13.0", 1, 2)


@pytest.mark.slow
def test_a_sweep_that_ends_after_the_script_was_edited_keeps_its_finding_to_itself(sweeper):
    issues, key = [record(1, FIXED, "time.sleep(2)")], IssueKey("", 1)
    sweeper.sweep("--no-run", issues=issues)
    sweeper.start(issues=issues)
    wait_for(lambda: [running for running in running_sweeps(sweeper.store) if running.stage == "Running"])
    sweeper.store.issues.set_script(key, f"import torch\n{BROKEN[0].format(1)}\n", "ann", datetime.now(UTC))
    sweeper.finish()
    assert "changed while it was being swept" in sweeper.log
    assert (sweeper.findings()[1][0], sweeper.store.proposals.pending_actions()) == ("not_run", {})
    sweeper.sweep(issues=issues)
    assert sweeper.store.findings.get([key])[0].repro.origin.source == "maintainer"


@pytest.mark.slow
def test_every_keeps_its_servers_for_longer_than_they_would_linger(sweeper):
    def servers():
        return {found.pid for found in sweeper.processes() if "inside.server" in " ".join(found.cmdline())}

    sweeper.start("--every", "40s", issues=BACKLOG[1:2], settings="sandbox.linger_seconds = 3", releases="2.13.0")
    wait_for(lambda: "The next sweep" in sweeper.log)
    first = servers()
    time.sleep(6)
    assert first & servers()


@pytest.mark.slow
def test_a_new_issue_is_run_before_those_that_only_need_another_release(sweeper):
    sweeper.sweep(issues=BACKLOG[:5], releases="2.13.0")
    sweeper.sweep(issues=[*BACKLOG[:5], record(6, BROKEN, before="")], settings="sweep.cpus = 1")
    with sweeper.store.database.connect() as connection:
        order = connection.execute("SELECT number FROM findings WHERE sweep = 2 ORDER BY id").fetchall()
    assert (6,) in order[:3]
