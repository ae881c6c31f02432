"""From a finding to a proposal. Pure: all that it needs is passed in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from pipeline.actions.comments import Templates, changed_materially
from pipeline.actions.fixing import FixingPull
from pipeline.actions.preselection import Draft, why_not_preselected
from pipeline.config import Config
from pipeline.diagnosis.labels import labels_to_add
from pipeline.notes import Code
from pipeline.text.marker import last_verdict
from store.findings import Finding, Kind, Outcome, Verdict
from store.issues import Issue
from store.proposals import Actions, CloseReason, Proposal, ProposalKind, State

SETTLED = (State.POSTED, State.REJECTED, State.UNDONE)
_CLOSES = {
    ProposalKind.FIXED: CloseReason.COMPLETED,
    ProposalKind.NO_BASELINE: CloseReason.NOT_PLANNED,
    ProposalKind.STALE: CloseReason.NOT_PLANNED,
    ProposalKind.DUPLICATE: CloseReason.DUPLICATE,
}


@dataclass(frozen=True)
class Situation:
    """What a proposal depends on beside the finding and the issue."""

    now: datetime
    history: Sequence[Proposal] = ()  # the issue's earlier proposals, oldest first
    build: str | None = None  # the exact version of the current release
    fix: FixingPull = FixingPull()
    newest: str | None = None  # the newest release on which a finding of the issue still stands
    outdated: str = ""  # why the finding's inputs no longer hold


def propose(finding: Finding, issue: Issue, situation: Situation, templates: Templates, config: Config) -> Proposal:
    nothing = Proposal(
        issue.repo,
        issue.number,
        ProposalKind.NOTHING,
        finding.verdict,
        State.NOTHING,
        current=finding.measured.current,
        fixed_by=situation.fix.pull,
        fix_note=situation.fix.note,
        drafted_at=situation.now,
    )
    if why := _hands_off(issue, config) or situation.outdated:
        return replace(nothing, why=why)
    kind = _kind(finding, issue, situation.history, config)
    wanted = _labels(finding, issue, kind, config)
    if kind != ProposalKind.LABELS:
        build = situation.build or finding.measured.current or ""
        torch_repo = config.github.torch_repo.lower()
        fixed_by = _reference(situation.fix, issue, torch_repo)
        comment = templates.analysis(kind, finding, issue, build, fixed_by, torch_repo)
        wanted = replace(wanted, comment=comment, close=None if kind == ProposalKind.NO_BASELINE else _CLOSES.get(kind))
    elif not wanted and _only_needs_a_look(finding) and (wanted := _triaged(issue, config)):
        kind = ProposalKind.TRIAGED
        if (due := refresh_due(situation.history, config)) and situation.now < due:
            return replace(nothing, why=f"Something was posted lately. The label is next due on {due:%Y-%m-%d}.")
    if not wanted:
        return replace(nothing, why=_why_nothing(finding, issue, config))
    # That it is a duplicate is news also after it was said to reproduce.
    actions = wanted if kind == ProposalKind.DUPLICATE else _not_yet_settled(wanted, finding, issue, situation.history)
    if not actions:
        return replace(nothing, why="This was posted or rejected before, and the verdict has not changed.")
    if kind != ProposalKind.TRIAGED and not actions.comment and not actions.close:
        kind = ProposalKind.LABELS
    doubt = why_not_preselected(Draft(kind, actions, finding, issue, situation.now.date(), situation.newest, config))
    return replace(
        nothing,
        kind=kind,
        state=State.PROPOSED,
        actions=actions,
        preselected=not doubt,
        why=doubt,
        offered_close=_CLOSES.get(kind),
    )


def refresh_due(history: Sequence[Proposal], config: Config) -> datetime | None:
    """The first moment at which `triaged` may be refreshed, if anything has been posted."""
    last = max((proposal.posted_at for proposal in history if proposal.posted_at), default=None)
    return last and last + timedelta(days=config.actions.refresh_days)


def _hands_off(issue: Issue, config: Config) -> str | None:
    if issue.closed:
        return "It is closed."
    if issue.locked:
        return "It is locked."
    if issue.title.lstrip().startswith(config.actions.untouchable_titles):
        return "It steers PyTorch's CI: closing it enables the test again, and any other change delays the bot."
    return None


def _kind(finding: Finding, issue: Issue, history: Sequence[Proposal], config: Config) -> ProposalKind:
    """Which comment the finding calls for. LABELS stands for none."""
    if finding.verdict.still_broken:
        is_duplicate = finding.diagnosis and finding.diagnosis.duplicate_of
        is_urgent = any(map(issue.has_label, config.actions.labels.against_duplicates))
        is_settled = any(old.kind == ProposalKind.DUPLICATE and old.state in SETTLED for old in history)
        return ProposalKind.DUPLICATE if is_duplicate and not is_urgent and not is_settled else ProposalKind.REPRODUCES
    if Code.NEEDS_NEWER_RELEASE.is_of(finding.reason):
        return ProposalKind.LABELS  # a pass on an older release tells the reporter nothing
    if finding.verdict in (Verdict.FIXED, Verdict.NO_BASELINE):
        return ProposalKind(finding.verdict.value)
    if finding.blocked.stale:
        return ProposalKind.STALE
    runs_now = (
        finding.verdict == Verdict.NOT_ACTIONABLE
        and (finding.measured.current, Outcome.PASS) in finding.measured.releases
    )
    updated = finding.kind == Kind.FEATURE and runs_now and changed_materially(finding, config.actions)
    return ProposalKind.UPDATED_SCRIPT if updated else ProposalKind.LABELS


def _labels(finding: Finding, issue: Issue, kind: ProposalKind, config: Config) -> Actions:
    names = config.actions.labels
    add = [] if kind == ProposalKind.DUPLICATE else labels_to_add(finding, issue, names)
    # A guess must not ride along with a comment that is preselected.
    is_guess = kind != ProposalKind.LABELS and Code.KIND_IS_A_GUESS.is_in(finding.notes)
    label = None if is_guess else names.kinds.get(finding.kind)
    if label and not any(map(issue.has_label, (label, *config.triage.kind_labels.get(finding.kind, ())))):
        add.append(label)
    asked = issue.has_label(names.needs_reproduction)
    if _may_ask_for_a_script(finding) and not asked:
        add.append(names.needs_reproduction)
    remove = (names.needs_reproduction,) if asked and finding.verdict.decided else ()
    return Actions(add_labels=tuple(add), remove_labels=remove)


def _may_ask_for_a_script(finding: Finding) -> bool:
    says_too_little = Code.NOTHING_TO_GO_ON.is_in(finding.notes) or Code.WORDS_MAY_DO.is_in(finding.notes)
    return finding.verdict == Verdict.NEEDS_REPRODUCTION and says_too_little


def _only_needs_a_look(finding: Finding) -> bool:
    skipped = finding.verdict == Verdict.NEEDS_REVIEW and any(flag.rule == "skipped" for flag in finding.blocked.flags)
    return skipped or finding.verdict in (Verdict.NOT_ACTIONABLE, Verdict.NEEDS_HARDWARE)


def _triaged(issue: Issue, config: Config) -> Actions:
    """Adding the label takes an issue out of the queues of triage and of every oncall, so it must have an owner."""
    names = config.actions.labels
    if issue.has_label(names.triaged):
        return Actions(refresh_labels=(names.triaged,))

    def has_one(prefix: str) -> bool:
        return any(label.casefold().startswith(prefix.casefold()) for label in issue.labels)

    has_owner = has_one(names.module_prefix) and not has_one(names.oncall_prefix)
    return Actions(add_labels=(names.triaged,)) if has_owner else Actions()


def _why_nothing(finding: Finding, issue: Issue, config: Config) -> str:
    if Code.NEEDS_NEWER_RELEASE.is_of(finding.reason):
        return f"It is about a newer torch than any in use. Run: torchscrub envs add {finding.blocked.needs[0]}"
    if finding.verdict == Verdict.NEEDS_REPRODUCTION:
        if issue.has_label(config.actions.labels.needs_reproduction):
            return "It is already labelled as needing a reproduction."
        return "It has no script that torchscrub could judge, which is not the reporter's fault."
    if _only_needs_a_look(finding):
        return "It waits for triage, or for its oncall."
    if finding.verdict in (Verdict.DIFFERENT_ERROR, Verdict.INCONCLUSIVE, Verdict.SCREENSHOT_ONLY):
        return "The evidence needs a maintainer's eye."
    if finding.verdict in (Verdict.NOT_RUN, Verdict.ERROR):
        return "There is no result to post."
    return "It waits for an answer from a maintainer."


def _not_yet_settled(wanted: Actions, finding: Finding, issue: Issue, history: Sequence[Proposal]) -> Actions:
    """``wanted`` without what was posted or rejected since the last such decision under another verdict."""
    if last_verdict(issue.comments) == finding.verdict:
        wanted = replace(wanted, comment=None)
    for earlier in reversed([proposal for proposal in history if proposal.state in SETTLED]):
        if earlier.verdict != finding.verdict:
            break
        was = earlier.actions
        labelled = (*was.add_labels, *was.refresh_labels)
        wanted = Actions(
            None if was.comment else wanted.comment,
            tuple(name for name in wanted.add_labels if name not in labelled),
            tuple(name for name in wanted.remove_labels if name not in was.remove_labels),
            # A refresh is meant to recur, unless a maintainer said no to it.
            tuple(name for name in wanted.refresh_labels if name not in labelled or earlier.state == State.POSTED),
            None if earlier.offered_close else wanted.close,
        )
    return wanted


def _reference(fix: FixingPull, issue: Issue, torch_repo: str) -> str | None:
    return f"{'' if issue.repo == torch_repo else torch_repo}#{fix.pull}" if fix.pull else None
