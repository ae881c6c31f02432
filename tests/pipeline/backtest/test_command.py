"""The real command, on real releases. The fixes are made up, so that some of torchscrub's verdicts count as wrong."""

import json
from datetime import UTC, datetime

import pytest

from pipeline.config import load_config
from pipeline.sources.github.closed import closed_issues
from store.store import Store
from tests.pipeline.sweep.sweeper import BROKEN, FIXED, record

RELEASES = ("--releases", "2.4.1,2.6.0,2.13.0")
AFTER_2_4, AFTER_2_6 = datetime(2024, 9, 1, tzinfo=UTC), datetime(2025, 2, 1, tzinfo=UTC)


def fixed(number, bug, at, **fields):
    return record(number, bug, "", state="closed", fix_pr=100 + number, fix_commit_at=at.isoformat(), **fields)


def write(folder, issues):
    (folder / "issues.json").write_text(json.dumps(issues))


@pytest.mark.slow
def test_it_lists_both_kinds_of_mistake_reuses_runs_and_changes_no_finding(torchscrub, tmp_path, ladder):
    late_script = {"body": record(4, FIXED, "")["body"], "created_at": "2025-03-01T00:00:00Z"}
    hidden = fixed(4, FIXED, AFTER_2_6, comments_data=[late_script]) | {"body": "mse_loss fails"}
    issues = [fixed(1, FIXED, AFTER_2_4), fixed(2, FIXED, AFTER_2_6), fixed(3, BROKEN, AFTER_2_6), hidden]
    write(tmp_path, [record(3, BROKEN, "")])
    assert torchscrub("sweep", "--from", "issues.json", "--no-minimize", "--store", "store", *RELEASES).returncode == 0

    def stored():
        store = Store(tmp_path / "store")
        keys = sorted(store.issues.with_labels())
        return store.issues.get(keys), store.findings.get(keys), store.proposals.histories(keys), store.sweeps.all()

    untouched = stored()
    write(tmp_path, [*issues, record(5, FIXED)])
    line = ("backtest", "--from", "issues.json", "--store", "store", *RELEASES)
    done = torchscrub(*line, "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert [(row["before"]["current"], row["before"]["verdict"]) for row in result.pop("rows")] == [
        ("2.4.1", "reproduces"),
        ("2.6.0", "fixed"),
        ("2.6.0", "reproduces"),
        ("2.6.0", "needs_reproduction"),
    ]
    assert result == {
        "issues": 4,
        "closed_too_early": [2],
        "broken_after_fix": [3],
        "seen_before": 2,
        "fixed_after": 2,
        "bound": 0.8647,
        "bound_issues": 3,
        "releases": ["2.4.1", "2.6.0", "2.13.0"],
        "left_out": {"no_fix": 1},
    }
    again = torchscrub(*line)
    assert again.stderr.count("That made 0 runs.") == again.stderr.count("That made") == 3
    early, late = again.stdout.split("Closed too early")[1].split("Still called broken")
    assert "at most 86.5%" in again.stdout and "Fixed by #102" in early and "Fixed by #103" in late
    assert stored() == untouched


@pytest.mark.slow
def test_it_takes_the_fixes_from_github_and_writes_nothing_there(torchscrub, github, ladder):
    for number in (1, 2, 3):
        github.open(number, body=record(number, FIXED, "")["body"], closed_at=AFTER_2_4, updated_at=AFTER_2_4)
    for number in (1, 2):
        github.pull(100 + number, number, closes=True, closed_at=AFTER_2_4, labels=["Merged"])
    done = torchscrub("backtest", "--repo", "pytorch/pytorch", "--limit", 1, "--releases", "2.4.1,2.13.0", "--json")
    result = json.loads(done.stdout)
    assert [(row["number"], row["fix_pr"]) for row in result["rows"]] == [(2, 102)]
    assert (result["seen_before"], result["fixed_after"], result["left_out"]) == (1, 1, {"no_fix": 1})
    assert (result["bound"], result["bound_issues"]) == (1, 0)
    assert not any(thread.comments for thread in github.issues.values())


def test_closed_issues_come_newest_first_with_the_day_on_which_their_fix_landed(github):
    for number in (1, 2, 3):
        github.open(number, closed_at=AFTER_2_6, updated_at=AFTER_2_6)
    github.open(4, updated_at=AFTER_2_6)
    github.open(5, closed_at=AFTER_2_4, updated_at=AFTER_2_4)
    github.pull(101, 1, closes=True, closed_at=AFTER_2_6, labels=["Merged"])
    github.pull(102, 2, closes=True, closed_at=AFTER_2_6, labels=["Merged", "Reverted"])
    found = closed_issues(load_config(github={"page_size": 2}).github, "PyTorch/PyTorch", AFTER_2_6, print)
    landings = [(issue.number, [pull.landed_at for pull in issue.pulls]) for issue in found]
    assert landings == [(3, []), (2, [None]), (1, [AFTER_2_6])]


@pytest.mark.parametrize(
    ("issue", "releases", "message"),
    [
        (record(1, FIXED), "2.4.1,2.13.0", 'needs the fields "fix_pr" and "fix_commit_at"'),
        (record(1, FIXED, fix_pr="soon"), "2.4.1,2.13.0", "not the number of a pull request"),
        (fixed(1, FIXED, AFTER_2_6), "2.4.1,2.6.0", "1 whose fix the newest release may not have yet"),
        (fixed(1, FIXED, AFTER_2_6), "2.13.0", "a release before the fixes and one after"),
    ],
    ids=["no fix", "bad field", "too new", "one release"],
)
@pytest.mark.slow
def test_a_backtest_that_can_test_nothing_says_why_and_makes_no_store(
    torchscrub, tmp_path, ladder, issue, releases, message
):
    write(tmp_path, [issue])
    done = torchscrub("backtest", "--from", "issues.json", "--releases", releases, "--store", "store")
    assert (done.returncode, done.stdout, (tmp_path / "store").exists()) == (2, "", False)
    assert message in done.stderr
