"""The commands are called in this process, since starting one costs more than all that it does."""

import json
import sys
import threading

import pytest

from pipeline.actions.dispatch import Dispatch
from pipeline.cli.main import main
from pipeline.environments import history
from store.proposals import State
from tests.fake_github import faults
from tests.fake_github.fixtures import NO_WAITING, as_toml
from tests.pipeline.actions.specimens import NOW
from tests.pipeline.sweep.sweeper import wait_for


@pytest.fixture
def run(store, tmp_path, monkeypatch, capsys):
    (tmp_path / "quick.toml").write_text(as_toml(NO_WAITING))
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "latest").write_text("9.0.0")
    monkeypatch.setenv("TORCHSCRUB_HOME", str(tmp_path / "home"))
    newest = history.newest_release_on(NOW.date())  # a proposal that is drafted again must not depend on today's date
    monkeypatch.setattr(history, "newest_release_on", lambda day: newest)

    def call(*arguments, code=0):
        options = ["--store", str(store.folder), "--config", str(tmp_path / "quick.toml")]
        monkeypatch.setattr(sys, "argv", ["torchscrub", *map(str, arguments), *options])
        with pytest.raises(SystemExit) as ended:
            main()
        output = capsys.readouterr()
        assert ended.value.code == code, output.err
        return output

    return call


def test_from_proposal_to_post_and_back(workflow, github, run):
    thread = github.open(1)
    workflow.sweep({1: "fixed"})
    assert run("proposals").out == "pytorch/pytorch#1\tA bug\tfixed\tpreselected\tcomment; close: completed\n"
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


def test_a_filter_takes_only_what_is_preselected(workflow, github, run):
    verdicts = {1: "fixed", 2: "fixed", 3: "no_baseline", 4: "reproduces"}
    for number in verdicts:
        github.open(number, labels=["module: nn"] * (number != 2))
    workflow.sweep(verdicts)
    assert "Left out 1 proposal" in run("approve", "--verdict=fixed", "--verdict=no_baseline", "--label=module: nn").err
    run("reject", "--all")
    assert [each.state for each in workflow.store.proposals.current()] == [
        "approved",
        "rejected",
        "proposed",
        "rejected",
    ]


def test_stop_take_back_retry_and_undo_a_batch(workflow, github, run):
    for number in (1, 2, 3, 4):
        github.open(number)
    workflow.sweep(dict.fromkeys((1, 2, 3, 4), "fixed"))
    assert "as batch 1" in run("approve", 1, 2, 3).err

    def refuse_once_stopped(serve):
        wait_for(lambda: Dispatch(workflow.store).read().stopped_by)
        return faults.forbidden(serve)

    workflow.configure(github={"timeout_seconds": 300})
    github.interfere("PATCH /repos/pytorch/pytorch/issues/1", refuse_once_stopped)
    threading.Thread(target=workflow.post, daemon=True).start()
    wait_for(lambda: len(github.writes) == 2)
    assert json.loads(run("stop", "--json").out) == {"stopped": True, "queued": 2}
    run("post", "--retry-only")
    run("take-back", 2)
    assert workflow.states(1, 2, 3) == ["posted", "proposed", "approved"]
    run("approve", 4)
    run("undo", "--batch", 1)
    assert workflow.states(1, 2, 3, 4) == ["undone", "proposed", "proposed", "approved"]
    run("take-back", "--batch", 1)
    assert [line.split("\t")[::3] for line in run("batches").out.splitlines()] == [
        ["2", "1 queued"],
        ["1", "3 back in review"],
    ]


def test_each_command_prints_one_json_document_also_when_part_of_it_fails(workflow, github, run):
    for number in (1, 2, 3):
        github.open(number)
    workflow.sweep({1: "fixed", 2: "inconclusive", 3: "fixed"})

    def document(*arguments, code=0):
        return json.loads(run(*arguments, "--json", code=code).out)

    first, _ = document("proposals", "--by", "bob")["proposals"]
    assert (first["number"], first["close"], "`bob`" in first["comment"]) == (1, "completed", True)
    approval = document("approve", 1, 2, "--by", "bob", code=2)
    assert (approval["batch"], approval["done"][0]["state"], approval["refused"][0]["number"]) == (1, "approved", 2)
    assert document("reject", 3, "--by", "eve", "--reason", "Too\nsoon.")["done"][0]["reason"] == "Too\nsoon."
    assert run("proposals", "--state", "rejected").out.endswith("\tToo soon.\n")
    assert document("post", "--dry-run")["calls"][0].startswith("GET ")
    github.interfere("/issues/1", faults.bad_credentials)
    assert document("post", code=2)["trouble"]["cause"] == "token"
    assert [each["state"] for each in document("post")["finished"]] == ["posted"]
    assert document("post")["finished"] == []
    assert document("batches")["batches"][0]["states"] == {"posted": 1}

    def events(*arguments):
        return [entry["event"] for entry in document("audit", *arguments)["entries"]]

    assert events("--limit", 2) == ["sent", "posted"]
    assert events("--event", "approved", "--event", "rejected", "--limit", 1, "--page", 2) == ["approved"]
    assert events("--by", "Eve", "--search", "SOON", "--since", f"{github.now:%Y-%m-%d}") == ["rejected"]
    assert events("--since", "2999-01-01") == []


def test_a_filter_leaves_out_an_action_type_that_is_often_rejected(workflow, github, run, tmp_path):
    for number in (1, 2, 3):
        github.open(number)
    workflow.sweep(dict.fromkeys((1, 2, 3), "fixed"))
    (tmp_path / "quick.toml").write_text("actions.record.least_decisions = 2")
    run("reject", 1, 2)
    assert "“fixed” is no longer preselected" in run("approve", "--all").err
    assert "\tproposed\t" in run("proposals").out
    run("take-back", 1)
    run("approve", "--all")
    assert workflow.states(1, 2, 3) == ["approved", "rejected", "approved"]


def test_mistakes_are_explained_and_change_nothing(workflow, github, run):
    github.open(1)
    github.open(2)
    github.open(3)
    workflow.sweep({1: "inconclusive", 3: "fixed"})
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
        (["undo"], "Either name the issues"),
        (["take-back", "--batch", "last"], "there is no batch"),
        (["take-back", 3], "cannot be taken back"),
        (["take-back", 3], "cannot be taken back"),
        (["reject", 3, "--reason", "x" * 2001], "the limit is 2,000"),
        (["proposals", "--state", "gone"], "no state 'gone'"),
        (["audit", "--event", "gone"], "no event 'gone'"),
        (["audit", "--since", "Monday"], "takes a date"),
    ]:
        assert message in run(*arguments, code=2).err
    assert workflow.proposal(3).state == State.PROPOSED
