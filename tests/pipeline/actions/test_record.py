"""The track record of each action type, and what follows from a bad one."""

from datetime import UTC, datetime

import pytest

from pipeline.actions import deciding
from pipeline.actions.record import distrust
from pipeline.config import load_config
from store.analytics import Analytics
from store.findings import Verdict
from store.proposals import Actions, Proposal, ProposalKind, Redraft, State
from tests.pipeline.actions.specimens import NOW, REPO, issue


def test_the_record_counts_what_was_approved_rejected_undone_and_reopened(workflow, github):
    verdicts = dict.fromkeys((1, 2, 3, 4), "fixed")
    for number in verdicts:
        github.open(number)
    workflow.sweep(verdicts)
    workflow.decide(deciding.reject, 4)
    workflow.approve(1, 2, 3)
    workflow.post()
    workflow.decide(deciding.undo, 3)
    workflow.post()
    github.advance(hours=1)
    github.change(2, closed_at=None)
    workflow.sweep({})
    (record,) = Analytics(workflow.store.database).track_record()
    assert (record.action, record.approved, record.rejected, record.undone) == ("fixed", 3, 1, 1)
    assert (record.closed, record.reopened) == (2, 1)

    reopened = deciding.reopen(workflow.store, workflow.config, workflow.tickets(3, 4), "ann", datetime.now(UTC))
    workflow.sweep({3: "fixed", 4: "fixed"})
    assert (reopened.refused, workflow.states(3, 4)) == ((), ["proposed", "proposed"])
    workflow.approve(3)
    workflow.post()
    assert (len(github.issues[3].comments), github.issues[3].closed) == (1, True)


def label_proposal(number, label, sign):
    """a and r are approved and rejected, d is rejected after being doubted from the start, and w waits."""
    state = {"a": State.APPROVED, "r": State.REJECTED, "d": State.REJECTED, "w": State.PROPOSED}[sign]
    decided_at = None if sign == "w" else NOW.replace(minute=number)
    fields = {"actions": Actions(add_labels=(label,)), "preselected": sign != "d", "decided_at": decided_at}
    return Proposal(REPO, number, ProposalKind.LABELS, Verdict.NOT_ACTIONABLE, state, **fields)


@pytest.mark.parametrize(
    ("decisions", "sentence"),
    [
        ("rrr", None),  # too few
        ("raaa", None),  # at the threshold
        ("rraa", "“add label: feature” is no longer preselected: maintainers rejected 2 of the last 4"),
        ("ddaaaa", None),
        ("rrraaaaa", None),  # long ago
        ("aaaaaaaarr", "rejected 2 of the last 6, which is over 25%."),
    ],
)
def test_only_an_action_type_whose_rejections_pass_the_threshold_loses_its_preselection(store, decisions, sentence):
    config = load_config(actions={"record": {"rejected_share": 0.25, "least_decisions": 4, "latest_decisions": 6}})
    proposals = [label_proposal(number, "feature", sign) for number, sign in enumerate(decisions + "w", 1)]
    proposals.append(label_proposal(50, "tracker", "w"))
    store.issues.save([issue(proposal.number) for proposal in proposals])
    store.proposals.redraft([Redraft(proposal.key, "", None, proposal) for proposal in proposals], "", NOW)
    feature, tracker = distrust(store, config).applied_to(store.proposals.current([State.PROPOSED]))
    assert (feature.preselected, tracker.preselected) == (not sentence, True)
    assert (sentence or "") in feature.why
