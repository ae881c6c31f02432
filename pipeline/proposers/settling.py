"""Which finding speaks for an issue that has submissions. Pure."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.notes import Code, noted
from pipeline.proposers.proving import Proof
from store.findings import Finding, Verdict


def _is_sure(finding: Finding) -> bool:
    return finding.trust.strong or (finding.verdict.still_broken and not finding.trust.doubted)


def _is_superseded(proof: Proof, later: Sequence[Proof]) -> bool:
    """A first try often fails for a reason of its own. Anyone can claim a name, so only a doubted bug gives way."""
    by_same = (other for other in later if other.submission.origin == proof.submission.origin)
    return bool(proof.finding and proof.finding.trust.doubted) and any(other.settles for other in by_same)


def settle(own: Finding, proofs: Sequence[Proof]) -> Finding:
    """``own`` is what the thread's scripts came to, and stands if it is decided. ``proofs`` are oldest first."""
    standing = [proof for index, proof in enumerate(proofs) if not _is_superseded(proof, proofs[index + 1 :])]
    found = [proof.finding for proof in reversed(standing) if proof.finding]
    chosen = own
    if found and not own.verdict.decided and not Code.RULED_EXPECTED.is_of(own.reason):
        # A wrong closure costs the most, so of two that are equally sure, the live bug is taken.
        chosen = max(
            found, key=lambda finding: (finding.verdict.decided, _is_sure(finding), finding.verdict.still_broken)
        )
        chosen = replace(chosen, ci=own.ci)
    against = [proof for proof in standing if proof.finding and proof.finding.verdict.still_broken]
    if chosen.verdict == Verdict.FIXED and against:
        chosen = noted(
            chosen, Code.OTHER_SUBMISSION(author=against[-1].submission.author, current=chosen.measured.current)
        )
        chosen = replace(chosen, trust=replace(chosen.trust, strong=False))
    return replace(chosen, attempts=tuple(proof.attempt for proof in proofs))
