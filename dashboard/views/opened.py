"""What is read of an issue that is open on its own page, or in a row of Review."""

from dataclasses import dataclass

from dashboard import guidance
from dashboard.visit import Visit
from pipeline.actions.record import distrust
from store.findings import Finding, Guidance, Verdict
from store.issues import Issue, IssueKey
from store.proposals import Proposal


@dataclass(frozen=True)
class OpenedIssue:
    issue: Issue
    finding: Finding  # the current one
    shown: Finding  # the one whose evidence is shown
    proposal: Proposal | None
    guidance: Guidance
    is_swept: bool  # at this moment, on the request of a page

    @property
    def key(self) -> IssueKey:
        return self.issue.key


def read(visit: Visit, issue: Issue) -> OpenedIssue | None:
    """None if no sweep has reached it.

    Whatever a click acts on is read before the evidence. If it changes in between, the click is refused.
    """
    given = visit.store.issues.guidance_on(issue.key)
    # A whole sweep takes hours, and would keep every issue's page redrawing. Only a sweep on request is followed.
    is_swept = issue.key in guidance.under_way(visit).started_here
    proposals = distrust(visit.store, visit.config).applied_to(visit.store.proposals.get([issue.key]))
    if not (findings := visit.store.findings.history(issue.key)):
        return None
    # A closed issue is not run again, and the evidence on which it was closed is what a reader comes for.
    earlier = [finding for finding in findings if finding.verdict != Verdict.NOT_ACTIONABLE]
    shown = earlier[-1] if issue.closed and earlier else findings[-1]
    return OpenedIssue(issue, findings[-1], shown, next(iter(proposals), None), given, is_swept)
