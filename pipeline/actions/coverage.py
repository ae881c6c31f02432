"""The part of a finding that an approval covers. If it changes, the approval lapses."""

from store.findings import Finding
from store.issues import digest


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
