"""An issue as its tracker has it."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

_COLLABORATORS = frozenset({"OWNER", "MEMBER", "COLLABORATOR"})


def digest(*parts: object) -> str:
    """A short stable name for ``parts``, long enough (128 bits) that nobody can forge a second holder."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]


class IssueKey(NamedTuple):
    repo: str  # "owner/name", or empty for an issue from a file that gave no URL
    number: int

    def __str__(self) -> str:
        return f"{self.repo}#{self.number}"


@dataclass(frozen=True)
class Author:
    login: str = ""  # empty for a deleted or unknown user
    association: str = ""  # GitHub's author_association
    can_push: bool | None = None  # GitHub's answer, where it was asked. The association proves no access

    @property
    def is_collaborator(self) -> bool:
        return self.association in _COLLABORATORS if self.can_push is None else self.can_push

    @property
    def is_bot(self) -> bool:
        return self.login.endswith("[bot]") or self.login in ("pytorchbot", "pytorch-bot", "pytorchmergebot")


@dataclass(frozen=True)
class Comment:
    body: str
    author: Author = Author()
    created_at: datetime | None = None


@dataclass(frozen=True)
class LinkedPull:
    """A pull request that refers to an issue."""

    repo: str
    number: int
    closes: bool = False  # it says that it fixes the issue
    landed_at: datetime | None = None  # None unless it was merged, with no sign of a revert


@dataclass(frozen=True)
class Issue:
    repo: str
    number: int
    title: str = ""
    body: str = ""
    author: Author = Author()
    closed: bool = False
    locked: bool = False
    labels: tuple[str, ...] = ()
    assignees: tuple[str, ...] = ()
    created_at: datetime | None = None
    updated_at: datetime | None = None
    url: str = ""
    comments: tuple[Comment, ...] = ()
    comment_count: int = 0  # more than len(comments) when an export gave the count alone
    pulls: tuple[LinkedPull, ...] = ()

    @property
    def key(self) -> IssueKey:
        return IssueKey(self.repo, self.number)

    @property
    def authors(self) -> tuple[Author, ...]:
        return (self.author, *(comment.author for comment in self.comments))

    def has_label(self, name: str) -> bool:
        """GitHub ignores case in the names of labels."""
        return any(label.casefold() == name.casefold() for label in self.labels)
