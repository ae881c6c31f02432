"""What a caller asks of a sweep."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pipeline.proposers.assist.endpoint import Endpoint
from store.culprits import Depth


@dataclass(frozen=True)
class SweepOptions:
    releases: Sequence[str] = ()  # empty for the configured ones, or all that are installed
    run: bool = True
    minimize: bool = True
    reverify: bool = False
    as_of: datetime | None = None  # the day from which "recent" and "stale" are counted
    address: str | None = None  # of a Ray cluster
    budget: timedelta | None = None
    alone: bool = True  # refuse to start beside another sweep
    assist: Endpoint | None = None  # the model to ask about undecided issues
    depth: Depth | None = None  # in place of the setting history.to. It is then not held to history.budget_minutes
    hidden: Sequence[Path] = ()  # from scripts, as the store is
    lingers: bool = False  # it shares its warm servers with the next such sweep

    def now(self) -> datetime:
        return self.as_of or datetime.now(UTC)
