"""What an approval covers beside the text: the evidence and the issue as they were. If either changes, it lapses."""

from pipeline.triage.triage import text_digest
from store.findings import Finding
from store.issues import Issue, digest


def evidence_of(finding: Finding) -> str:
    """More runs that only fill in other releases do not change it."""
    result = (
        finding.kind,
        finding.verdict,
        finding.trust.strong,
        finding.trust.dissent,
        finding.blocked.stale,
        finding.measured.ratio,
    )
    return digest(result, finding.measured.current, finding.span.fixed_in, finding.repro and finding.repro.script)


def fingerprint_of(issue: Issue) -> str:
    """Comments by us or by bots, and the `cc` line that a bot keeps up, do not change it."""
    return digest(text_digest(issue), issue.closed, issue.locked, sorted(issue.labels), sorted(issue.assignees))
