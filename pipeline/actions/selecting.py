"""Finds the proposals that a maintainer means."""

from collections.abc import Collection

from pipeline.errors import UserError
from store.findings import Verdict
from store.issues import IssueKey
from store.proposals import Proposal, State
from store.store import Store


def matching(
    store: Store, verdicts: Collection[str] = (), labels: Collection[str] = (), states: Collection[str] = ()
) -> list[Proposal]:
    """The proposals with one of ``verdicts`` whose issue has all of ``labels``. With no ``states``, the undecided."""
    if unknown := set(states) - set(State):
        raise UserError(f"There is no state {min(unknown)!r}. Choose from {', '.join(State)}.")
    if unknown := set(verdicts) - set(Verdict):
        raise UserError(f"There is no verdict {min(unknown)!r}. Choose from {', '.join(Verdict)}.")
    found = store.proposals.current([State(name) for name in states] or [State.PROPOSED])
    found = [proposal for proposal in found if not verdicts or proposal.verdict in verdicts]
    if labels:
        issues = store.issues.get([proposal.key for proposal in found])
        labelled = {issue.key for issue in issues if all(map(issue.has_label, labels))}
        found = [proposal for proposal in found if proposal.key in labelled]
    return found


def latest_post(store: Store, key: IssueKey) -> Proposal:
    """The newest of the issue's proposals of which something reached GitHub and is still there."""
    for proposal in reversed(store.proposals.histories([key]).get(key, [])):
        if proposal.progress.tried and proposal.state != State.UNDONE:
            return proposal
    raise UserError(f"There is nothing to undo on {key}.")
