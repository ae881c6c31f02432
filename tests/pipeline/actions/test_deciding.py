"""Drafting and deciding, on a real store."""

from dataclasses import replace
from datetime import date, timedelta

import pytest

from pipeline.actions import batches, deciding
from pipeline.actions.drafting import draft
from pipeline.config import load_config
from pipeline.errors import UserError
from pipeline.proposers.submitting import repro_of
from store.database import Database, apply_migrations
from store.issues import Author, Comment, digest
from store.proposals import Event, State
from store.runs import Environment, Mode, Run, RunKey
from store.store import Store
from store.submissions import Submission
from tests.pipeline.actions.specimens import NOW, SCRIPT, finding, issue


@pytest.fixture
def sweep(store, config):
    """Saves issues and findings, drafts, and returns the proposals."""

    def run(*findings, issues=None, now=NOW):
        issues = issues or [issue(each.number, repo=each.repo) for each in findings]
        store.issues.save(issues)
        store.findings.save(findings)
        draft(store, config, [each.key for each in issues], now)
        return store.proposals.current()

    return run


def approve(store, config, *proposals, by="ann", **options):
    return deciding.approve(store, config, [each.ticket for each in proposals], by, NOW, **options)


def test_the_report_lists_actions_until_they_are_settled(store, sweep):
    fixed, _, broken = sweep(finding("fixed", 1), finding("inconclusive", 2), finding("reproduces", 3))
    deciding.reject(store, [broken.ticket], "ann", NOW)
    assert store.proposals.pending_actions() == {fixed.key: ["comment", "close: completed"]}
    assert [each.state for each in sweep(finding("reproduces", 3, current="2.14.0"))] == [
        "proposed",
        "nothing",
        "rejected",
    ]


def test_the_comment_gives_the_exact_build_that_was_run(store, sweep):
    environments = [
        Environment(name, name, "2.13.0", name, "", "3.11", "", ()) for name in ("2.13.0+cpu", "2.13.0+cu130")
    ]
    run = Run(RunKey(digest(SCRIPT), "2.13.0+cpu", Mode.COLD, 0, 0), "2.13.0", "2.13.0+cpu")
    store.runs.save_environments(environments)
    store.runs.save([(SCRIPT, run)])
    for proposal in sweep(*(finding("reproduces", number, runs=(run.id,)) for number in (1, 2))):
        assert "`2.13.0+cpu`" in proposal.actions.comment


def test_an_approval_fixes_the_text_and_records_who_and_when(store, config, sweep):
    (proposal,) = sweep(finding("fixed"))
    edited = deciding.edit(store, proposal.ticket, "bob", NOW, comment="Gone.", note="I checked it, @reporter.")
    (approved,) = approve(store, config, edited).done
    assert approved.text.startswith(deciding.preview(edited, config, "ann") + "\n\n<!-- torchscrub verdict=fixed ")
    assert approved.text.startswith(
        "I checked it, @reporter.\n\n---\n\n**Automated analysis** by torchscrub, edited and approved by `ann`:\n\n"
        "Gone.\n\nClosing as completed."
    )
    assert store.proposals.queue() == [approved]
    assert (approved.decided_by, approved.decided_at) == ("ann", NOW)
    log = store.proposals.audit(proposal.key)
    assert [(each.event, each.actor, each.at) for each in log] == [("edited", "bob", NOW), ("approved", "ann", NOW)]
    assert approved.text in log[1].detail


def test_a_decision_on_a_stale_page_or_by_a_second_person_is_refused(store, config, sweep):
    decided, edited, redrafted, untouched = shown = sweep(*(finding("fixed", number) for number in range(1, 5)))
    deciding.reject(store, [decided.ticket], "bob", NOW)
    deciding.edit(store, edited.ticket, "bob", NOW, comment="Other words.")
    sweep(finding("reproduces", redrafted.number))
    result = approve(store, config, *shown)
    assert [each.key for each in result.done] == [untouched.key]
    assert [each.key.number for each in result.refused] == [1, 2, 3]
    assert "bob rejected it on 2026-06-01" in result.refused[0].reason


def test_in_mid_sweep_a_proposal_that_a_newer_finding_outdates_cannot_be_approved(store, config, sweep):
    outdated, rejected, closed, same = sweep(*(finding("fixed", number) for number in range(1, 5)))
    (rejected,) = deciding.reject(store, [rejected.ticket], "bob", NOW).done
    store.findings.save([finding("reproduces", 1), finding("fixed", 2, current="2.14.0"), finding("fixed", 4)])
    store.issues.save([issue(3, closed=True)])
    result = approve(store, config, outdated, rejected, closed, same)
    assert [each.number for each in result.done] == [4]
    assert ["has outdated it" in each.reason for each in result.refused] == [True] * 3
    assert store.proposals.get([outdated.key])[0].verdict == "reproduces"  # and can be looked at without waiting
    (reopened,) = deciding.reopen(store, config, [rejected.ticket], "bob", NOW).done
    assert (reopened.current, reopened.reason) == ("2.14.0", "")


def test_a_rejection_from_an_earlier_format_keeps_its_reason_and_its_batch(tmp_path):
    with Database(tmp_path).connect() as connection:
        apply_migrations(connection, 3)
        connection.execute(
            """INSERT INTO proposals VALUES (1, 2, 'a/b', 7, 'labels', 'not_actionable', 'rejected', true, '', NULL,
                   ['feature'], [], [], NULL, NULL, NULL, NULL, '', '', '', '', NULL, false, '', 'bob', '2026-01-02',
                   NULL, NULL, '', '{}');
               INSERT INTO audit_log VALUES (1, '2026-01-01', 1, 'a/b', 7, 'approved', 'ann', ''),
                                            (2, '2026-01-02', 1, 'a/b', 7, 'rejected', 'bob', 'It is a bug.')"""
        )
    store = Store(tmp_path)
    (proposal,) = store.proposals.current()
    assert (proposal.reason, proposal.actions.add_labels, proposal.basis) == ("It is a bug.", ("feature",), None)
    assert batches.standing(batches.find(store, "1")) == "1 rejected"


def test_the_store_itself_refuses_the_second_of_two_changes(store, sweep):
    (proposal,) = sweep(finding("fixed"))
    saved = [
        store.proposals.change([(replace(proposal, state=State(event)), "")], event, "ann", NOW)
        for event in (Event.REJECTED, Event.APPROVED)
    ]
    assert [len(each) for each in saved] == [1, 0]
    assert [each.event for each in store.proposals.audit()] == ["rejected"]


def test_an_edit_takes_an_approval_back(store, config, sweep):
    (approved,) = approve(store, config, *sweep(finding("fixed"))).done
    assert deciding.edit(store, approved.ticket, "bob", NOW, note="One more thing.").state == State.PROPOSED
    assert not store.proposals.queue()


@pytest.mark.parametrize(
    ("findings", "changed", "stands"),
    [
        ([finding("fixed", reason="Reworded.")], {}, True),
        ([], {"body": "It breaks.\n\ncc @someone", "comments": (Comment("Hi", Author("a[bot]")),)}, True),
        ([finding("fixed", dissent=True)], {}, False),
        ([], {"labels": ("high priority",)}, False),
        ([], {"comments": (Comment("Not for me."),)}, False),
    ],
)
def test_an_approval_stands_only_while_issue_and_evidence_do(store, config, sweep, findings, changed, stands):
    approve(store, config, *sweep(finding("fixed")), note="Mine.")
    (proposal,) = sweep(*findings, issues=[issue(**changed)])
    assert (proposal.state, proposal.note) == (State.APPROVED if stands else State.PROPOSED, "Mine.")
    assert len(store.proposals.queue()) == stands


def test_an_edit_survives_a_sweep_unless_the_comment_itself_changes(store, sweep):
    deciding.edit(store, sweep(finding("fixed"))[0].ticket, "ann", NOW, comment="My words.")
    assert sweep(issues=[issue(labels=("triaged",))])[0].actions.comment == "My words."
    assert "2.14.0" in sweep(finding("fixed", current="2.14.0"))[0].actions.comment


def test_time_alone_brings_a_refresh_back(store, sweep):
    issues = [issue(labels=("triaged",))]
    (proposal,) = sweep(finding("needs_hardware"), issues=issues)
    store.proposals.change([(replace(proposal, state=State.POSTED, posted_at=NOW), "")], Event.POSTED, "", NOW)
    states = [sweep(issues=issues, now=NOW + timedelta(days=days))[0].state for days in (1, 182, 184)]
    assert states == [State.POSTED, State.POSTED, State.PROPOSED]


def test_a_note_can_be_required(store, sweep):
    config = load_config(actions={"require_note": True})
    comment, label = sweep(finding("fixed", 1), finding("needs_reproduction", 2))
    result = approve(store, config, comment, label)
    assert ([each.number for each in result.done], [each.key.number for each in result.refused]) == ([2], [1])
    assert approve(store, config, comment, note="Thanks.").done[0].text.startswith("Thanks.")


def test_a_comment_on_a_models_script_needs_a_persons_note(store, config, sweep):
    (proposal,) = sweep(replace(finding("fixed"), repro=repro_of(Submission(SCRIPT, "ann", model="some-model"))))
    assert "A model wrote its script" in approve(store, config, proposal).refused[0].reason
    assert approve(store, config, proposal, note="I read it.").done[0].text.startswith("I read it.")


def test_a_closure_can_be_taken_or_left_out(store, config, sweep):
    unproven, fixed, broken = sweep(finding("no_baseline", 1), finding("fixed", 2), finding("reproduces", 3))
    result = approve(store, config, unproven, broken, close=True)
    assert [(each.actions.close, "Closing" in each.text) for each in result.done] == [("not_planned", True)]
    assert "no ground for closing" in result.refused[0].reason
    (kept_open,) = approve(store, config, fixed, close=False).done
    assert (kept_open.actions.close, "Closing" in kept_open.text) == (None, False)


def test_what_cannot_be_posted_cannot_be_approved(store, config, sweep):
    homeless, empty, long = sweep(finding("fixed", 1, repo=""), finding("inconclusive", 2), finding("fixed", 3))
    for comment, message in ((" ", "is empty"), ("<!-- torchscrub -->", "added on approval")):
        with pytest.raises(UserError, match=message):
            deciding.edit(store, long.ticket, "ann", NOW, comment=comment)
    long = deciding.edit(store, long.ticket, "ann", NOW, comment="x" * 65_500)
    reasons = [each.reason for each in approve(store, config, homeless, empty, long).refused]
    for reason, words in zip(reasons, ("no repository", "nothing is proposed", "takes 65,536"), strict=True):
        assert words in reason


def test_closures_on_an_outdated_release_carry_a_warning(sweep, tmp_path):
    config = load_config(environments={"home": str(tmp_path)})
    fixed, broken = sweep(finding("fixed", 1), finding("reproduces", 2))
    assert "2.13.0, but 2.14 is out" in deciding.closure_warning([fixed], config, date(2026, 9, 10))
    assert deciding.closure_warning([fixed], config, date(2026, 8, 1)) is None
    assert deciding.closure_warning([broken], config, date(2026, 9, 10)) is None
