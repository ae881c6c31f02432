"""The commands are called in this process, since starting one costs more than all that it does."""

import sys

import pytest

from pipeline.cli.main import main
from store.proposals import State
from tests.fake_github import faults
from tests.fake_github.fixtures import NO_WAITING, as_toml


@pytest.fixture
def run(store, tmp_path, monkeypatch, capsys):
    (tmp_path / "quick.toml").write_text(as_toml(NO_WAITING))
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "latest").write_text("9.0.0")
    monkeypatch.setenv("TORCHSCRUB_HOME", str(tmp_path / "home"))

    def call(*arguments, code=0):
        options = ["--store", str(store.folder), "--config", str(tmp_path / "quick.toml")]
        monkeypatch.setattr(sys, "argv", ["torchscrub", *map(str, arguments), *options])
        with pytest.raises(SystemExit) as ended:
            main()
        output = capsys.readouterr()
        assert ended.value.code == code, output.err
        return output

    return call


def test_from_proposal_to_post_and_back(desk, github, run):
    thread = github.open(1)
    desk.sweep({1: "fixed"})
    assert run("proposals").out == "pytorch/pytorch#1\tfixed\tpreselected\tcomment; close: completed\n"
    assert "approved by `bob`" in run("proposals", 1, "--by", "bob").out
    said = run("approve", 1, "--by", "bob", "--note", "Thanks for the report.").err
    assert "1 comment, 0 label changes, 1 closure" in said
    assert "but 9.0 is out" in said
    assert 'issues/1 {"state": "closed", "state_reason": "completed"}' in run("post", "--dry-run").out
    assert not github.writes
    github.interfere("PATCH /repos/pytorch/pytorch/issues/1", faults.forbidden)
    assert "Could not close" in run("post", code=1).err
    assert "--retry" in run("post").err
    assert "Done: 1 posted." in run("post", "--retry").err
    assert (thread.closed, [each.body[:6] for each in thread.comments]) == (True, ["Thanks"])
    assert "DELETE /repos/pytorch/pytorch/issues/comments/" in run("undo", 1, "--dry-run").out
    assert thread.closed
    run("undo", 1)
    assert (thread.closed, thread.comments) == (False, [])
    events = [line.split("\t")[2:4] for line in run("audit", 1).out.splitlines()]
    assert (events[0], events[-1]) == (["approved", "bob"], ["undone"])


def test_a_filter_takes_only_what_is_preselected(desk, github, run):
    verdicts = {1: "fixed", 2: "fixed", 3: "no_baseline", 4: "reproduces"}
    for number in verdicts:
        github.open(number, labels=["module: nn"] * (number != 2))
    desk.sweep(verdicts)
    assert "Left out 1 proposal" in run("approve", "--verdict=fixed", "--verdict=no_baseline", "--label=module: nn").err
    run("reject", "--all")
    assert [each.state for each in desk.store.proposals.current()] == ["approved", "rejected", "proposed", "rejected"]


def test_mistakes_are_explained_and_change_nothing(desk, github, run):
    github.open(1)
    github.open(2)
    github.open(3)
    desk.sweep({1: "inconclusive", 3: "fixed"})
    for arguments, message in [
        (["approve"], "Either name the issues"),
        (["approve", 3, "--all"], "Either name the issues"),
        (["approve", "--all", "--close"], "named one by one"),
        (["approve", "--verdict", "fine"], "no verdict 'fine'"),
        (["approve", 3, "three"], "is not an issue"),
        (["approve", 3, 99], "not in the store"),
        (["approve", 1], "nothing is proposed"),
        (["reject", 2], "no proposal yet"),
        (["undo", 3], "nothing to undo"),
    ]:
        assert message in run(*arguments, code=2).err
    assert desk.proposal(3).state == State.PROPOSED
