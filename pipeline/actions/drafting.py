"""Keeps each issue's proposal in step with its finding."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from pipeline.actions.comments import Templates
from pipeline.actions.fixing import find_fix
from pipeline.actions.lapsing import why_replaced
from pipeline.actions.proposing import SETTLED, Situation, propose, refresh_due
from pipeline.config import Config
from pipeline.history.clone import Clone
from store.findings import Finding
from store.issues import IssueKey, digest
from store.proposals import Proposal, Redraft, State
from store.store import Store

# Issues in one transaction: few enough that a maintainer's click never waits long for the store.
_BATCH = 2000


def draft(store: Store, config: Config, keys: Iterable[IssueKey], now: datetime) -> None:
    """Drafts those of ``keys`` whose finding, text or settings have changed. It makes no network call."""
    templates = Templates(config.actions)
    wording = config.actions.model_dump(exclude={"maintainer", "require_note", "posting"})
    clone = Clone(config.github.clone, config.github.clone_seconds) if config.github.clone else None
    torch_repo = config.github.torch_repo.lower()
    settings = digest(wording, templates.sources, config.triage.kind_labels, torch_repo, clone and sorted(clone.tags))
    wanted = sorted(set(keys))
    for start in range(0, len(wanted), _BATCH):
        outdated = store.proposals.outdated(wanted[start : start + _BATCH], settings, now)
        batch = sorted(outdated)
        issues = {issue.key: issue for issue in store.issues.get(batch)}
        histories = store.proposals.histories(batch)
        findings = store.findings.get(batch)
        builds = _builds(store, findings)
        were_run = [finding.key for finding in findings if finding.measured.current]
        newest = {counted.key: counted.measured.current for counted in store.findings.get(were_run, counted=True)}
        redrafts = []
        for finding in findings:
            issue, history = issues[finding.key], histories.get(finding.key, [])
            if any(_under_way(each) for each in history):
                continue
            fix = find_fix(finding, issue, torch_repo, clone)
            situation = Situation(now, history, builds.get(finding.key), fix, newest.get(finding.key))
            previous = history[-1] if history else None
            new = _successor(previous, propose(finding, issue, situation, templates, config))
            due = refresh_due(history, config)
            again_at, lapse = due if due and due > now else None, why_replaced(previous, issue, finding)
            redrafts.append(Redraft(issue.key, outdated[issue.key], previous, new, again_at, lapse))
        store.proposals.redraft(redrafts, "The issue, the evidence or the wording changed after the approval.", now)


def _builds(store: Store, findings: Sequence[Finding]) -> dict[IssueKey, str]:
    """The exact torch version on which each finding's runs of the current release were made."""
    runs = store.proposals.builds(list({run for each in findings for run in each.measured.runs}))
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


def _successor(previous: Proposal | None, new: Proposal) -> Proposal | None:
    """What takes the place of ``previous``, with the maintainer's work on it carried over. None if it stands."""
    if previous is None:
        return new
    if previous.state in SETTLED:
        stands = not new.actions and (previous.state == State.POSTED or previous.verdict == new.verdict)
        return None if stands else new
    if previous.state != State.LAPSED and _substance(previous) == _substance(new):
        return None
    if previous.drafted == new.drafted and new.actions:
        new = replace(new, actions=previous.actions, edited=previous.edited)
    return replace(new, note=previous.note) if previous.kind == new.kind else new


def _substance(proposal: Proposal) -> tuple[str, ...]:
    return (proposal.drafted, proposal.evidence, proposal.fingerprint, proposal.why)
