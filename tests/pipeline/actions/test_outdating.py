"""A finding's inputs are checked when it is saved, when it is approved and when it is posted."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from pipeline.actions import batches, deciding, drafting, outdating
from pipeline.execution.executor import open_executor
from pipeline.sweep import cases, inputs
from store.findings import Kind, Reduced
from store.issues import IssueKey
from store.proposals import State
from store.questions import Answer, Questions
from store.submissions import Submission
from tests.pipeline.actions.specimens import NOW, REPO, finding, issue

KEY = IssueKey(REPO, 1)
SUBMISSION = Submission("print(1)", "eve")
CHANGES = {
    "script": lambda store: store.issues.set_script(KEY, "print(2)", "bob", NOW),
    "kind": lambda store: Questions(store.database).answer([Answer.kind(KEY, 0, Kind.FEATURE)], "bob", NOW),
    "submitted": lambda store: store.submissions.add(KEY, Submission("print(3)", "eve"), NOW),
    "withdrawn": lambda store: store.submissions.withdraw(KEY, SUBMISSION.id, "bob"),
    "text": lambda store: store.issues.save([issue(body="It breaks differently.")]),
}


def made_now(store, config, verdict="fixed", **fields):
    """A finding with the inputs that a sweep which began now would give it."""
    with open_executor(config, store) as executor:
        case = cases.read_case(executor, KEY, NOW)
    return replace(finding(verdict, **fields), inputs=case.finding.inputs)


def sweep(store, config, verdict="fixed", **fields):
    assert not inputs.save_unless_outdated(store, [made_now(store, config, verdict, **fields)], 1)
    drafting.draft(store, config, [KEY], NOW)
    return store.proposals.get([KEY])[0]


@pytest.fixture
def closure(store, config):
    store.issues.save([issue()])
    store.submissions.add(KEY, SUBMISSION, NOW)
    proposal = sweep(store, config)
    assert proposal.preselected and proposal.actions.close
    return proposal


@pytest.mark.parametrize("change", CHANGES)
def test_an_outdated_finding_is_not_approved_and_does_not_replace_a_newer_one(store, config, closure, change):
    by_the_older_sweep = made_now(store, config)
    CHANGES[change](store)
    assert not deciding.approve(store, config, [closure.ticket], "ann", NOW).done
    [now] = store.proposals.get([KEY])
    assert (now.state, now.why.endswith("Sweep it again.")) == (State.NOTHING, True)
    sweep(store, config, "reproduces")
    assert inputs.save_unless_outdated(store, [by_the_older_sweep], 1) == [by_the_older_sweep]
    assert store.findings.get([KEY])[0].verdict == "reproduces"


def test_a_minimized_script_does_not_bring_back_a_finding_that_was_replaced(store, config, closure):
    [old] = store.findings.get([KEY])
    newer = replace(finding("reproduces"), inputs=replace(old.inputs, releases=("2.14.0",)))
    store.findings.save([newer])
    inputs.save_additions(store, [replace(found, reduced=Reduced("f()")) for found in (newer, old)], 1)
    assert store.findings.get([KEY]) == [replace(newer, reduced=Reduced("f()"))]


@pytest.mark.parametrize("command", [("edit", 1, "own.py"), ("withdraw", 1)], ids=lambda command: command[0])
def test_a_command_that_changes_the_script_takes_the_closure_away(store, closure, torchscrub, tmp_path, command):
    (tmp_path / "own.py").write_text("print(2)\n")
    assert torchscrub(*command, "--store", store.folder).returncode == 0
    assert not store.proposals.pending_actions()


@pytest.mark.parametrize("change", ["script", "submitted", "rules"])
def test_an_approval_is_not_posted_once_its_finding_is_outdated(workflow, github, monkeypatch, change):
    github.open(1)
    workflow.queue({1: "fixed"})
    if change == "rules":
        monkeypatch.setattr(outdating, "FINDING_RULES", outdating.FINDING_RULES + 1)
    else:
        CHANGES[change](workflow.store)
    [lapsed] = workflow.post().finished
    assert (lapsed.state, lapsed.problem.endswith("Sweep it again."), github.writes) == (State.LAPSED, True, [])


def test_new_rules_of_preselection_redraft_what_waits(store, config, closure, monkeypatch):
    propose = drafting.propose
    monkeypatch.setattr(drafting, "propose", lambda *given: replace(propose(*given), preselected=False, why="New."))
    drafting.catch_up(store, config, NOW)
    assert store.proposals.get([KEY]) == [closure]
    monkeypatch.setattr(drafting, "_RULES", "the next")
    drafting.catch_up(store, config, NOW)
    assert [(proposal.preselected, proposal.why) for proposal in store.proposals.get([KEY])] == [(False, "New.")]


def test_an_approved_closure_lapses_once_a_newer_release_is_out_and_says_so(store, config, closure):
    assert deciding.approve(store, config, [closure.ticket], "ann", NOW).done
    drafting.draft(store, config, [KEY], datetime(2026, 12, 31, tzinfo=UTC))
    lapsed, new = store.proposals.histories([KEY])[KEY][-2:]
    assert (lapsed.state, new.preselected) == (State.LAPSED, False)
    assert "2.16.0 is out" in lapsed.problem


def test_an_edit_outlasts_the_wait_for_a_sweep_that_comes_to_the_same_draft(store, config, closure):
    deciding.edit(store, closure.ticket, "ann", NOW, comment="My words.", note="My note.")
    CHANGES["script"](store)
    drafting.catch_up(store, config, NOW)
    again = sweep(store, config)
    assert (again.actions.comment, again.note, again.set_aside) == ("My words.", "My note.", "")


def test_an_edit_that_no_longer_fits_is_shown_beside_the_new_draft(store, config, closure, torchscrub):
    deciding.edit(store, closure.ticket, "ann", NOW, comment="My words.", close=False)
    new = sweep(store, config, current="2.14.0")
    assert (new.set_aside, new.preselected, new.actions.close) == ("My words.", False, None)
    assert "2.14.0" in new.actions.comment
    assert sweep(store, config, current="2.14.0") == new
    shown = torchscrub("proposals", 1, "--store", store.folder).stdout
    assert "The draft changed" in shown and "My words." in shown


def test_a_batch_keeps_its_size_when_its_proposals_are_approved_again(workflow, github):
    for number in (1, 2):
        github.open(number)
    workflow.queue({1: "fixed", 2: "fixed"})
    for number, words in ((1, "1 queued, 1 approved again"), (2, "2 approved again")):
        workflow.decide(deciding.take_back, number)
        workflow.approve(number)
        first = batches.find(workflow.store, "1")
        assert (first.size, batches.standing(first)) == (2, f"{words} in a later batch")
    assert not batches.take_back(workflow.store, 1, "ann", datetime.now(UTC)).done
