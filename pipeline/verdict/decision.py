"""What `decide` returns."""

from dataclasses import dataclass

from pipeline.verdict.evidence import Tried
from store.findings import Span, Trust, Verdict
from store.notes import Note


@dataclass(frozen=True)
class Decision:
    """Its notes are codes, and not yet worded."""

    verdict: Verdict
    reason: Note
    notes: tuple[Note, ...] = ()
    span: Span = Span()
    trust: Trust = Trust()
    needs: tuple[str, ...] = ()
    ratio: tuple[int, int] | None = None
    speaker: Tried | None = None  # the script that it is about, if the bug showed nowhere
