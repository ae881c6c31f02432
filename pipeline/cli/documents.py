"""What `--json` prints for proposals, decisions, posts and the audit log. docs/commands.md lists the fields."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime

from pipeline.actions.deciding import Decided
from pipeline.actions.posting import Summary
from store.outbox import Batch
from store.proposals import AuditEntry, Proposal

Document = dict[str, object]


def print_document(document: Document) -> None:
    """In ASCII, so that no control character from an issue reaches a terminal."""
    print(json.dumps(document, indent=2))


def of_proposal(proposal: Proposal, comment: str | None = None) -> Document:
    """``comment`` stands in for the text of one that is not approved."""
    actions = proposal.actions
    return {
        "repo": proposal.repo,
        "number": proposal.number,
        "kind": proposal.kind,
        "verdict": proposal.verdict,
        "state": proposal.state,
        "preselected": proposal.preselected,
        "why": proposal.why,
        "actions": actions.describe(),
        "comment": proposal.text or comment,
        "add_labels": actions.add_labels,
        "remove_labels": actions.remove_labels,
        "refresh_labels": actions.refresh_labels,
        "close": actions.close,
        "decided_by": proposal.decided_by or None,
        "decided_at": _moment(proposal.decided_at),
        "reason": proposal.reason,
        "set_aside": proposal.set_aside or None,
        "posted_at": _moment(proposal.posted_at),
        "problem": proposal.problem,
    }


def of_proposals(proposals: Iterable[Proposal]) -> list[Document]:
    return [of_proposal(proposal) for proposal in proposals]


def of_decision(decided: Decided) -> Document:
    refused = [{**refusal.key._asdict(), "reason": refusal.reason} for refusal in decided.refused]
    return {"done": of_proposals(decided.done), "refused": refused}


def of_posting(summary: Summary, queued: int, calls: Iterable[str] = ()) -> Document:
    return {
        "finished": of_proposals(summary.finished),
        "failed": of_proposals(summary.failed),
        "queued": queued,
        "stopped_by": summary.stopped_by or None,
        "trouble": summary.trouble and asdict(summary.trouble),
        "calls": list(calls),
    }


def of_batch(batch: Batch) -> Document:
    return {
        "batch": batch.number,
        "approved_at": _moment(batch.approved_at),
        "approved_by": batch.approved_by,
        "states": dict(batch.states),
        "approved_again": batch.approved_again,
    }


def of_entry(entry: AuditEntry) -> Document:
    return {
        "at": _moment(entry.at),
        **entry.key._asdict(),
        "event": entry.event,
        "by": entry.actor or None,
        "detail": entry.detail,
    }


def _moment(at: datetime | None) -> str | None:
    return f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if at else None
