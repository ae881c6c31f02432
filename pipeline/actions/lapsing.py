"""Says what has changed since an approval, and who changed it. Pure."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from pipeline.actions.coverage import evidence_of
from pipeline.sources.github.changes import Deed
from pipeline.triage.thread import is_human
from pipeline.triage.triage import text_digest
from store.findings import Finding
from store.issues import Issue, digest
from store.proposals import Basis

_MOST_CHANGES = 6
# The login of whoever last did each deed, with the label or the assignee that it was about, if any.
Doers = Mapping[tuple[Deed, str], str]


def basis_of(issue: Issue, finding: Finding) -> Basis:
    """Comments by us or by bots, and the `cc` line that a bot keeps up, do not change it."""
    comments = tuple(_name(comment.body) for comment in issue.comments if is_human(comment))
    labels, assignees = tuple(sorted(issue.labels)), tuple(sorted(issue.assignees))
    evidence, gist = evidence_of(finding), _gist(finding)
    return Basis(issue.title, _body(issue), labels, assignees, comments, evidence, gist, issue.closed, issue.locked)


def what_changed(basis: Basis | None, issue: Issue, finding: Finding, doers: Callable[[], Doers] = dict) -> str:
    """Empty if ``basis`` still holds. A change of the issue is the cause of the rest. ``doers`` is called at need."""
    now = basis_of(issue, finding)
    if basis == now:
        return ""
    if not basis:
        return "There is no record of the issue and the evidence that were approved."
    if replace(basis, evidence=now.evidence) != now:
        return _issue_changed(basis, issue, doers())
    if basis.finding != now.finding:
        return f"A sweep changed the evidence after the approval: it was {basis.finding}, and is {now.finding}."
    return f"A sweep changed the evidence after the approval: it is {now.finding}, by another script or other runs."


def _issue_changed(basis: Basis, issue: Issue, doers: Doers) -> str:
    def who(deed: Deed, about: str = "") -> str:
        return doers.get((deed, about)) or "somebody"

    changes = [f"{who(Deed.CLOSED)} closed it"] * issue.closed + [f"{who(Deed.LOCKED)} locked it"] * issue.locked
    changes += _comment_changes(basis, issue)
    changes += [f"{who(deed, about)} {words}" for deed, about, words in _other_changes(basis, issue)]
    changes = list(dict.fromkeys(changes))
    if len(changes) > _MOST_CHANGES:
        changes[_MOST_CHANGES:] = [f"and {len(changes) - _MOST_CHANGES} more"]
    return f"The issue changed on GitHub after it was swept{': ' if changes else ''}{'; '.join(changes)}."


def _comment_changes(basis: Basis, issue: Issue) -> Iterator[str]:
    comments = [comment for comment in issue.comments if is_human(comment)]
    missing = set(basis.comments) - {_name(comment.body) for comment in comments}
    for position, comment in enumerate(comments):
        if _name(comment.body) in basis.comments and position < len(basis.comments):
            continue
        author = comment.author.login or "a deleted user"
        if position < len(basis.comments) and basis.comments[position] in missing:
            missing.remove(basis.comments[position])
            yield f"a comment by {author} was edited or replaced"
        else:
            yield f"{author} commented"
    if missing:
        yield "a comment was deleted"


def _other_changes(basis: Basis, issue: Issue) -> Iterator[tuple[Deed, str, str]]:
    if issue.title != basis.title:
        yield Deed.RENAMED, "", "changed the title"
    if _body(issue) != basis.body:
        yield Deed.EDITED, "", "edited the report"
    for name in sorted(set(issue.labels) - set(basis.labels)):
        yield Deed.LABELED, name, f"added the label {name!r}"
    for name in sorted(set(basis.labels) - set(issue.labels)):
        yield Deed.UNLABELED, name, f"removed the label {name!r}"
    for login in sorted(set(issue.assignees) - set(basis.assignees)):
        yield Deed.ASSIGNED, login, f"assigned {login}"
    for login in sorted(set(basis.assignees) - set(issue.assignees)):
        yield Deed.UNASSIGNED, login, f"unassigned {login}"


def _name(text: str) -> str:
    return digest(text)[:12]


def _body(issue: Issue) -> str:
    return text_digest(replace(issue, title="", comments=()))


def _gist(finding: Finding) -> str:
    """Such as: fixed in 2.8.0, as of torch 2.13.0 (weak evidence)."""
    gist = finding.verdict.replace("_", " ")
    if finding.span.fixed_in:
        gist += f" in {finding.span.fixed_in}"
    if finding.measured.current:
        gist += f" as of torch {finding.measured.current}"
    remarks = {
        "weak evidence": finding.span.fixed_in and not finding.trust.strong,
        "a comment disagrees": finding.trust.dissent,
        "stale": finding.blocked.stale,
    }
    return gist + "".join(f" ({remark})" for remark, applies in remarks.items() if applies)
