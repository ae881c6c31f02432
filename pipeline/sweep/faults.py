"""A fault of ours becomes the verdict `error`, and never a verdict about torch."""

import traceback
from dataclasses import dataclass, replace

from pipeline.errors import SandboxError
from pipeline.notes import Code, concluded, noted
from pipeline.sweep.inputs import provisional
from store.findings import Finding, Verdict


def our_fault(finding: Finding, error: Exception) -> Finding:
    cause = str(error) if isinstance(error, SandboxError) else f"{type(error).__name__}: {error}"
    frames = [f"{frame.name}, line {frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)[-4:]]
    finding = provisional(replace(finding, notes=()))
    finding = concluded(finding, Verdict.ERROR, Code.FAULT(cause=" ".join(cause.split())[:400]))
    return noted(finding, Code.FAULT_FRAMES(frames=" from ".join(reversed(frames))))


@dataclass(frozen=True)
class Failed:
    """A task that could not be prepared, and only has its finding to hand in."""

    finding: Finding

    def __call__(self, context: object) -> Finding:
        return self.finding

    def failed(self, error: Exception) -> Finding:
        return self.finding
