"""What a sync needs from either of GitHub's two APIs."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from pipeline.config.github import GitHubConfig
from store.issues import Issue


@dataclass(frozen=True)
class IssuePage:
    issues: tuple[Issue, ...]  # may leave out those that the store already has as they are
    numbers: tuple[int, ...]  # of all on the page
    cursor: str | None  # where the next page starts; None after the last
    total: int | None = None


class IssueLister(Protocol):
    api: str

    def pages(self, since: datetime | None, cursor: str | None) -> Iterator[IssuePage]:
        """All open issues, or with ``since`` all that changed from then on, open or closed. Oldest first."""

    def open_count(self) -> int | None:
        """None if the API cannot tell cheaply."""

    def open_numbers(self) -> set[int]: ...


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def stamp(at: datetime) -> str:
    return f"{at:%Y-%m-%dT%H:%M:%SZ}"


def landing(merged_at: str | None, closed_at: str | None, labels: list[str], config: GitHubConfig) -> datetime | None:
    """When a pull request landed. The label for a revert is never taken off, so with it nothing is certain."""
    if config.reverted_label in labels:
        return None
    return moment(merged_at or (closed_at if config.merged_label in labels else None))
