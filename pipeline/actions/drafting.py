"""Keeps each issue's proposal in step with its finding."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from pipeline.actions.comments import Templates
from pipeline.actions.fixing import find_fix
from pipeline.actions.lapsing import basis_of, what_changed
from pipeline.actions.outdating import why_outdated
from pipeline.actions.proposing import SETTLED, Situation, propose, refresh_due
from pipeline.config import Config
from pipeline.environments.history import newest_release_on
from pipeline.history.clone import Clone
from pipeline.rules import FINDING_RULES, PROPOSAL_RULES
from store.findings import Finding
from store.issues import IssueKey, digest
from store.proposals import Proposal, Redraft, State
from store.store import Store

# Issues in one transaction: few enough that a maintainer's click never waits long for the store.
_BATCH = 2000
_RULES = f"{FINDING_RULES} {PROPOSAL_RULES}"
_OTHER_WORDS = "A sweep proposed other words or actions after the approval. The verdict and the issue are the same."
_SET_ASIDE = "The draft changed after a maintainer wrote on it. Their words are kept beside the new draft."


def catch_up(store: Store, config: Config, now: datetime, keys: Sequence[IssueKey] | None = None) -> None:
    """Drafts those of ``keys``, or of the waiting proposals, that more than a change of settings has outdated.

    Only a sweep applies new settings, since other commands are often run without its `--config`.
    """
    if behind := store.proposals.outdated_waiting(_RULES) if keys is None else store.proposals.outdated(keys, _RULES):
        draft(store, config, behind, now)


def draft(store: Store, config: Config, keys: Iterable[IssueKey], now: datetime) -> None:
    """Drafts those of ``keys`` whose finding, inputs, rules or settings have changed. It makes no network call."""
    templates = Templates(config.actions)
    wording = config.actions.model_dump(exclude={"maintainer", "require_note", "posting"})
    clone = Clone(config.github.clone, config.github.clone_seconds) if config.github.clone else None
    torch_repo = config.github.torch_repo.lower()
    tags, released = clone and sorted(clone.tags), newest_release_on(now.date())
    settings = digest(wording, templates.sources, config.triage.kind_labels, torch_repo, tags, released)
    wanted = sorted(set(keys))
    for start in range(0, len(wanted), _BATCH):
        outdated = store.proposals.outdated(wanted[start : start + _BATCH], _RULES, settings, now)
        batch = sorted(outdated)
        issues = {issue.key: issue for issue in store.issues.get(batch)}
        histories = store.proposals.histories(batch)
        findings, given = store.findings.get(batch), store.findings.given(batch)
        builds = _builds(store, findings)
        were_run = [finding.key for finding in findings if finding.measured.current]
        newest = {counted.key: counted.measured.current for counted in store.findings.get(were_run, counted=True)}
        redrafts = []
        for finding in findings:
            issue, history = issues[finding.key], histories.get(finding.key, [])
            if any(_under_way(proposal) for proposal in history):
                continue
            fix = find_fix(finding, issue, torch_repo, clone)
            why_stale = why_outdated(finding, issue, given[issue.key])
            situation = Situation(now, history, builds.get(finding.key), fix, newest.get(finding.key), why_stale)
            new = propose(finding, issue, situation, templates, config)
            new = replace(new, basis=basis_of(issue, finding), drafted=digest(repr(new.actions)))
            previous = history[-1] if history else None
            lapse = ""
            if previous:
                lapse = what_changed(previous.basis, issue, finding) or why_stale or _new_doubt(previous, new)
            due = refresh_due(history, config)
            again_at = due if due and due > now else None
            successor = _successor(history, new)
            redrafts.append(Redraft(issue.key, outdated[issue.key], previous, successor, again_at, lapse, settings))
        store.proposals.redraft(redrafts, _OTHER_WORDS, now)


def _builds(store: Store, findings: Sequence[Finding]) -> dict[IssueKey, str]:
    """The exact torch version on which each finding's runs of the current release were made."""
    runs = store.proposals.builds(list({run for finding in findings for run in finding.measured.runs}))
    return {
        finding.key: runs[run][1]
        for finding in findings
        for run in finding.measured.runs
        if run in runs and runs[run][0] == finding.measured.current
    }


def _under_way(proposal: Proposal) -> bool:
    """Half-posted work is the poster's to finish or to give up."""
    begun = proposal.state in (State.APPROVED, State.FAILED) and proposal.progress.tried
    return bool(begun) or proposal.state in (State.POSTING, State.UNDOING)


def _new_doubt(previous: Proposal, new: Proposal) -> str:
    """Such as a release that has come out since, while the words and the actions are the same."""
    is_new = previous.drafted == new.drafted and new.why not in ("", previous.why)
    return f"There is a new doubt since the approval: {new.why}" if is_new else ""


def _successor(history: Sequence[Proposal], new: Proposal) -> Proposal | None:
    """What takes the place of the last of ``history``. None if that stands."""
    if not history:
        return new
    previous = history[-1]
    if previous.state in SETTLED:
        stands = not new.actions and (previous.state == State.POSTED or previous.verdict == new.verdict)
        return None if stands else new
    # While a finding waits to be redone, nothing is proposed. The maintainers' work outlasts that.
    worked_on = next((proposal for proposal in reversed(history) if proposal.actions), None)
    if worked_on and worked_on.state not in SETTLED:
        new = _with_edits(new, worked_on)
    return None if previous.state != State.LAPSED and _substance(previous) == _substance(new) else new


def _with_edits(new: Proposal, old: Proposal) -> Proposal:
    """``new`` with the maintainers' work on ``old``. Words that may no longer be true are set aside, never dropped."""
    unfitting = []
    if old.kind == new.kind:
        new = replace(new, note=old.note)
    elif old.note and not old.batch_note:
        unfitting.append(old.note)
    if old.drafted == new.drafted:
        new = replace(new, actions=old.actions, edited=old.edited)
    else:
        if old.edited and old.actions.comment and not old.progress.done:
            unfitting.append(old.actions.comment)
        if old.kind == new.kind and not old.actions.close and (left_open := replace(new.actions, close=None)):
            new = replace(new, actions=left_open)
    set_aside = "\n\n".join(unfitting) or old.set_aside
    if set_aside and new.preselected:
        new = replace(new, preselected=False, why=_SET_ASIDE)
    return replace(new, set_aside=set_aside)


def _substance(proposal: Proposal) -> tuple[object, ...]:
    return (proposal.drafted, proposal.basis, proposal.why)
