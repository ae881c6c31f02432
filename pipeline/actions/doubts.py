"""Why a proposal is not preselected. What is preselected should be right 98 times in 100."""

from collections.abc import Iterator

from pipeline.actions.news import is_news
from pipeline.config import Config
from pipeline.notes import Code
from pipeline.text.marker import last_verdict
from pipeline.triage.thread import is_human
from store.findings import Finding, Kind, Verdict
from store.issues import Issue
from store.proposals import Actions, ProposalKind

_ALWAYS = {
    ProposalKind.NO_BASELINE: "The bug was seen on no release, so passing proves no fix.",
    ProposalKind.STALE: "Whether an old issue still matters is a maintainer's call.",
    ProposalKind.UPDATED_SCRIPT: "The changes to the script may have changed its point.",
}
_DEALT_WITH = (Code.RESOLVED, Code.MARKED_DUPLICATE, Code.SAME_TEXT, Code.LABELLED_DUPLICATE)


def first_doubt(kind: ProposalKind, actions: Actions, finding: Finding, issue: Issue, config: Config) -> str:
    """Why a maintainer must pick this proposal by hand. Empty if a filter may take it."""
    return next(_doubts(kind, actions, finding, issue, config), "")


def _doubts(kind: ProposalKind, actions: Actions, finding: Finding, issue: Issue, config: Config) -> Iterator[str]:
    if not issue.repo:
        yield "The issue has no repository, so nothing can be posted to it."
    if finding.trust.dissent:
        yield "A comment disagrees with the verdict."
    if kind in _ALWAYS:
        yield _ALWAYS[kind]
    if any(code.is_of(finding.reason) for code in _DEALT_WITH):
        yield "It seems to be resolved or a duplicate, and may want closing instead."
    if kind == ProposalKind.FIXED:
        yield from _about_a_fix(finding, issue)
    if finding.verdict.still_broken:
        yield from _about_a_confirmation(finding, issue, bool(actions.comment), config)
    yield from _about_labels(actions.add_labels, finding, issue, config)


def _about_a_fix(finding: Finding, issue: Issue) -> Iterator[str]:
    if not finding.trust.strong:
        yield "The evidence for the fix is weak."
    if last_verdict(issue.comments) == Verdict.FIXED:
        yield "It was called fixed before."


def _about_a_confirmation(finding: Finding, issue: Issue, comments: bool, config: Config) -> Iterator[str]:
    if finding.trust.doubted:
        yield "The script was submitted, and what it shows may not be the reported bug."
    if finding.symptom and not finding.symptom.reported:
        yield "The report quotes no symptom, so the failure may not be the one that it means."
    if Code.GUESSED_SCRIPT.is_in(finding.notes):
        yield "The script rests on a guess at how to call the reporter's code."
    if finding.repro and any(repair.name == "move_to_cpu" for repair in finding.repro.repairs):
        yield "The script was moved to the CPU, where it may fail for another reason."
    if finding.kind == Kind.DOCS:
        yield "It is about the documentation, which may have been mended although the script does the same."
    if comments and not is_news(finding, issue, config):
        yield "The comment gives the thread no newer release, no first bad release and no shorter script."


def _about_labels(added: tuple[str, ...], finding: Finding, issue: Issue, config: Config) -> Iterator[str]:
    names = config.actions.labels
    if names.triaged in added:
        yield "The label takes the issue out of the triage queue."
    if names.kinds.get(finding.kind) in added and Code.KIND_IS_A_GUESS.is_in(finding.notes):
        yield "Its kind is only a guess."
    if names.needs_reproduction not in added:
        return
    if Code.WORDS_MAY_DO.is_in(finding.notes):
        yield "Its words may do for someone who knows that part of torch."
    if issue.comment_count > len(issue.comments):
        yield "It has comments that are not in the store, and they may hold a script."
    answered = any(comment.author.is_collaborator for comment in issue.comments if is_human(comment))
    is_taken_up = issue.assignees or any(map(issue.has_label, config.triage.never_stale_labels))
    if issue.author.is_collaborator or answered or is_taken_up:
        yield "A maintainer has written it or taken it up, and has not asked for a script."
