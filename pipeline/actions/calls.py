"""The writes that take an issue from how it is to how a proposal wants it, and back. Pure.

They are worked out afresh from the live issue after every interruption, which is why none happens twice.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from urllib.parse import quote

from pipeline.actions.lapsing import Doers, what_changed
from pipeline.actions.outdating import why_outdated
from pipeline.sources.github.client import Json
from pipeline.sources.github.rest import Live, issue_path
from pipeline.text.marker import last_verdict, name_in
from store.findings import Finding, Given
from store.issues import Author, Comment, Issue
from store.proposals import Proposal

COMMENT, ADD_LABELS, CLOSE = "comment", "add labels", "close"
REOPEN, RESTORE_LABELS, DELETE_COMMENT = "reopen", "restore labels", "delete comment"


@dataclass(frozen=True)
class Call:
    step: str  # its name in the journal
    verb: str
    path: str
    body: Json | None = None
    label: str | None = None  # the one that it removes

    def __str__(self) -> str:
        return f"{self.verb} {self.path}" + (f" {json.dumps(self.body, ensure_ascii=False)}" if self.body else "")

    @property
    def added(self) -> list[str]:
        return list((self.body or {}).get("labels", ()))


def label_path(repo: str, name: str) -> str:
    return f"/repos/{repo}/labels/{quote(name, safe='')}"


def forward(proposal: Proposal, issue: Issue) -> list[Call]:
    """What is left to post. Labels are added and removed by name: setting them all could drop somebody else's."""
    actions, progress, path = proposal.actions, proposal.progress, issue_path(proposal.key)
    calls = []
    if proposal.text and _position_of_ours(proposal, issue) is None:
        calls.append(Call(COMMENT, "POST", f"{path}/comments", {"body": proposal.text}))
    # Once adding was tried, a label that is being refreshed is there because we put it back.
    refresh = () if ADD_LABELS in progress.tried else actions.refresh_labels
    leaving = [name for name in (*actions.remove_labels, *refresh) if issue.has_label(name)]
    calls += [_removal(f"remove {name}", name, issue) for name in leaving]
    wanted = (*actions.refresh_labels, *actions.add_labels)
    if coming := [name for name in wanted if name in leaving or not issue.has_label(name)]:
        calls.append(Call(ADD_LABELS, "POST", f"{path}/labels", {"labels": coming}))
    if actions.close and not issue.closed:
        calls.append(Call(CLOSE, "PATCH", path, {"state": "closed", "state_reason": actions.close.value}))
    return [call for call in calls if call.step not in progress.done]


def backward(proposal: Proposal, live: Live) -> list[Call]:
    """What is left to undo. Only what we changed is changed back."""
    actions, progress, issue, path = proposal.actions, proposal.progress, live.issue, issue_path(proposal.key)
    calls = []
    if CLOSE in progress.tried and issue.closed and not is_closed_by_another(proposal, live):
        calls.append(Call(REOPEN, "PATCH", path, {"state": "open", "state_reason": "reopened"}))
    if lost := _taken_off(proposal, issue, (*actions.remove_labels, *actions.refresh_labels)):
        calls.append(Call(RESTORE_LABELS, "POST", f"{path}/labels", {"labels": lost}))
    if ADD_LABELS in progress.tried:
        before = replace(issue, labels=progress.labels)
        ours = [name for name in actions.add_labels if issue.has_label(name) and not before.has_label(name)]
        calls += [_removal(f"take back {name}", name, issue) for name in ours]
    if (position := _position_of_ours(proposal, issue)) is not None:
        comment = live.comment_ids[position] if live.comment_ids else "{id}"
        calls.append(Call(DELETE_COMMENT, "DELETE", f"/repos/{issue.repo}/issues/comments/{comment}"))
    return [call for call in calls if call.step not in progress.done]


def is_closed_by_another(proposal: Proposal, live: Live) -> bool:
    """Whether the closure that stands is a later one than ours, or has been given another reason."""
    if CLOSE not in proposal.progress.tried or not live.issue.closed:
        return False
    latest = proposal.progress.latest_close
    is_later = bool(live.closed_at and latest and live.closed_at > latest)
    return is_later or live.state_reason not in (None, proposal.actions.close)


def mending(proposal: Proposal, issue: Issue) -> list[Call]:
    """What must be sent even after a lapse: a label that was taken off only in order to be put back."""
    lost = [] if ADD_LABELS in proposal.progress.done else _taken_off(proposal, issue, proposal.actions.refresh_labels)
    return [Call(ADD_LABELS, "POST", f"{issue_path(issue.key)}/labels", {"labels": lost})] if lost else []


def owed_labels(proposal: Proposal) -> list[str]:
    """Those that were taken off for a refresh, and are not known to be back."""
    progress = proposal.progress
    if ADD_LABELS in progress.done or RESTORE_LABELS in progress.done:
        return []
    return [name for name in proposal.actions.refresh_labels if f"remove {name}" in progress.tried]


def why_lapsed(
    proposal: Proposal, issue: Issue, finding: Finding, given: Given, doers: Callable[[], Doers]
) -> str | None:
    """Why the approval no longer covers the issue as it is now, if it does not. ``doers`` is called only at need."""
    untouched = _without_our_writes(proposal, issue)
    if why := what_changed(proposal.basis, untouched, finding, doers) or why_outdated(finding, issue, given):
        return why
    unsent = proposal.text and _position_of_ours(proposal, issue) is None and COMMENT not in proposal.progress.done
    if unsent and last_verdict(issue.comments) == proposal.verdict:
        author = next(comment.author.login for comment in reversed(issue.comments) if last_verdict([comment]))
        return f"Somebody else, {author or 'a deleted user'}, has posted the same verdict with torchscrub."
    return None


def after(call: Call, proposal: Proposal, issue: Issue, at: datetime) -> Issue:
    """The issue once ``call`` has succeeded."""
    if call.step == COMMENT:
        comments = (*issue.comments, Comment(proposal.text or "", Author(can_push=False), at))
        return replace(issue, comments=comments, comment_count=len(comments))
    if call.step == DELETE_COMMENT:
        ours = _position_of_ours(proposal, issue)
        comments = tuple(comment for position, comment in enumerate(issue.comments) if position != ours)
        return replace(issue, comments=comments, comment_count=len(comments))
    if call.step in (CLOSE, REOPEN):
        return replace(issue, closed=call.step == CLOSE)
    return replace(issue, labels=tuple(sorted({*issue.labels, *call.added} - {call.label})))


def _position_of_ours(proposal: Proposal, issue: Issue) -> int | None:
    name = name_in(proposal.text or "")
    return next(
        (position for position, comment in enumerate(issue.comments) if name and name_in(comment.body) == name), None
    )


def _removal(step: str, name: str, issue: Issue) -> Call:
    spelled = next(label for label in issue.labels if label.casefold() == name.casefold())
    return Call(step, "DELETE", f"{issue_path(issue.key)}/labels/{quote(spelled, safe='')}", label=spelled)


def _taken_off(proposal: Proposal, issue: Issue, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if f"remove {name}" in proposal.progress.tried and not issue.has_label(name)]


def _without_our_writes(proposal: Proposal, issue: Issue) -> Issue:
    actions, progress = proposal.actions, proposal.progress
    if not progress.tried:
        return issue
    ours = {name.casefold() for name in (*actions.add_labels, *actions.remove_labels, *actions.refresh_labels)}
    labels = [name for name in issue.labels if name.casefold() not in ours]
    labels += [name for name in progress.labels if name.casefold() in ours]
    return replace(issue, labels=tuple(labels), closed=issue.closed and CLOSE not in progress.tried)
