"""Which finding speaks for an issue that has submissions. Pure."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.notes import Code, noted
from pipeline.proposers.proving import Proof
from store.findings import Finding, Verdict


def _is_sure(finding: Finding) -> bool:
    return finding.trust.strong or (finding.verdict.still_broken and not finding.trust.doubted)


def settle(own: Finding, proofs: Sequence[Proof]) -> Finding:
    """``own`` is what the thread's scripts came to, and stands if it is decided. ``proofs`` are oldest first."""
    found = [proof.finding for proof in reversed(proofs) if proof.finding]
    chosen = own
    if found and not own.verdict.decided:
        # A wrong closure costs the most, so of two that are equally sure, the live bug is taken.
        chosen = max(
            found, key=lambda finding: (finding.verdict.decided, _is_sure(finding), finding.verdict.still_broken)
        )
        chosen = replace(chosen, ci=own.ci, digests=own.digests)
    against = [proof for proof in proofs if proof.finding and proof.finding.verdict.still_broken]
    if chosen.verdict == Verdict.FIXED and against:
        chosen = noted(
            chosen, Code.OTHER_SUBMISSION(author=against[-1].submission.author, current=chosen.measured.current)
        )
        chosen = replace(chosen, trust=replace(chosen.trust, strong=False))
    return replace(chosen, attempts=tuple(proof.attempt for proof in proofs))
