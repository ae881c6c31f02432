"""What is known of an environment before it has been probed."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Interpreter:
    """A Python that should be able to import torch."""

    name: str
    python: Path
    source: str
