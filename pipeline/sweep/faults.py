"""A fault of ours becomes the verdict `error`, and never a verdict about torch."""

import traceback
from dataclasses import replace

from pipeline.errors import SandboxError
from store.findings import Finding, Verdict


def our_fault(finding: Finding, error: Exception) -> Finding:
    cause = str(error) if isinstance(error, SandboxError) else f"{type(error).__name__}: {error}"
    reason = f"torchscrub failed on this issue, and the next sweep will try again: {' '.join(cause.split())[:400]}"
    frames = [f"{each.name}, line {each.lineno}" for each in traceback.extract_tb(error.__traceback__)[-4:]]
    note = f"It was raised in {' from '.join(reversed(frames))}."
    return replace(finding, verdict=Verdict.ERROR, reason=reason, notes=(note,), inputs_digest="")
