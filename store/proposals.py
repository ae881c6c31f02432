"""What is proposed for an issue, what a maintainer decided, and how far posting got."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from store.findings import Verdict
from store.issues import IssueKey


class ProposalKind(StrEnum):
    REPRODUCES = "reproduces"
    FIXED = "fixed"
    NO_BASELINE = "no_baseline"
    STALE = "stale"
    DUPLICATE = "duplicate"
    UPDATED_SCRIPT = "updated_script"
    LABELS = "labels"
    TRIAGED = "triaged"
    NOTHING = "nothing"


class State(StrEnum):
    NOTHING = "nothing"  # no actions; `why` says why
    PROPOSED = "proposed"
    SUPERSEDED = "superseded"  # replaced before anyone decided
    REJECTED = "rejected"
    APPROVED = "approved"
    LAPSED = "lapsed"  # the issue or the evidence changed after the approval
    POSTING = "posting"
    FAILED = "failed"  # GitHub refused; a retry goes on where it stopped
    POSTED = "posted"
    UNDOING = "undoing"
    UNDONE = "undone"


QUEUED = (State.APPROVED, State.POSTING, State.UNDOING)
APPROVED = (State.APPROVED, State.POSTING, State.FAILED)  # and not yet posted in full
PENDING = (State.PROPOSED, *APPROVED)


class CloseReason(StrEnum):
    COMPLETED = "completed"
    NOT_PLANNED = "not_planned"
    DUPLICATE = "duplicate"


@dataclass(frozen=True)
class Actions:
    comment: str | None = None  # the analysis alone. The note and the approver's name join it on approval
    add_labels: tuple[str, ...] = ()
    remove_labels: tuple[str, ...] = ()
    refresh_labels: tuple[str, ...] = ()  # removed if there, then added
    close: CloseReason | None = None

    def __bool__(self) -> bool:
        return bool(self.comment or self.add_labels or self.remove_labels or self.refresh_labels or self.close)

    @property
    def writes(self) -> int:
        """How many requests it takes to post them."""
        adds = bool(self.add_labels or self.refresh_labels)
        return bool(self.comment) + len(self.remove_labels + self.refresh_labels) + adds + bool(self.close)

    def describe(self) -> list[str]:
        """A short phrase for each action, in the order of posting."""
        return [
            *(["comment"] if self.comment else []),
            *(f"remove label: {name}" for name in self.remove_labels),
            *(f"refresh label: {name}" for name in self.refresh_labels),
            *(f"add label: {name}" for name in self.add_labels),
            *([f"close: {self.close}"] if self.close else []),
        ]


@dataclass(frozen=True)
class PostingProgress:
    """The journal of a post. A step is noted before it is sent, so one that is tried but not done may have happened."""

    tried: tuple[str, ...] = ()
    done: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # the issue's, before the first write
    subscription: str | None = None  # the user's, before the first write
    latest_close: datetime | None = None  # by GitHub's clock. A closure after this moment is somebody else's


@dataclass(frozen=True)
class Basis:
    """The issue and the evidence that a proposal was drafted from. An approval holds only while they are the same."""

    title: str
    body: str  # a digest
    labels: tuple[str, ...]  # sorted
    assignees: tuple[str, ...]  # sorted
    comments: tuple[str, ...]  # a digest of each that a person wrote
    evidence: str  # a digest of what matters in the finding
    finding: str = field(compare=False)  # in a few words, for a lapse to quote
    closed: bool = False
    locked: bool = False


class Ticket(NamedTuple):
    """A proposal exactly as somebody saw it."""

    id: int
    revision: int


@dataclass(frozen=True)
class Proposal:
    repo: str
    number: int
    kind: ProposalKind
    verdict: Verdict
    state: State
    actions: Actions = Actions()
    preselected: bool = False
    why: str = ""  # why there is nothing to do, or why it is not preselected
    offered_close: CloseReason | None = None  # how the issue is closed, if the maintainer wants it closed
    current: str | None = None  # the release that the finding took for the current one
    fixed_by: int | None = None
    fix_note: str = ""  # what points to the fixing pull request, or to one that is only likely
    drafted: str = ""  # a digest of the actions before any edit
    drafted_at: datetime | None = None
    edited: bool = False
    note: str = ""  # the maintainer's own words
    batch_note: bool = False  # the note came with the approval, and is dropped if that is taken back
    set_aside: str = ""  # what a maintainer wrote for an earlier draft, and which may not fit this one
    reason: str = ""  # why it was rejected
    basis: Basis | None = None
    decided_by: str = ""
    decided_at: datetime | None = None
    text: str | None = None  # the whole comment as approved
    posted_at: datetime | None = None
    problem: str = ""  # why it failed or lapsed, or a warning from posting
    progress: PostingProgress = PostingProgress()
    id: int = 0  # given by the store
    revision: int = 0

    @property
    def key(self) -> IssueKey:
        return IssueKey(self.repo, self.number)

    @property
    def ticket(self) -> Ticket:
        return Ticket(self.id, self.revision)

    @property
    def can_undo(self) -> bool:
        return bool(self.progress.tried) and self.state not in (State.UNDOING, State.UNDONE)

    @property
    def is_unsent(self) -> bool:
        """It is approved, and nothing of it has reached GitHub."""
        return self.state in APPROVED and not self.progress.tried

    @property
    def is_in_doubt(self) -> bool:
        """It is approved, and GitHub has not said whether its first write arrived."""
        return self.state in APPROVED and bool(self.progress.tried) and not self.progress.done

    @property
    def can_reopen(self) -> bool:
        return self.state == State.UNDONE or (self.state == State.REJECTED and not self.progress.tried)


class Event(StrEnum):
    EDITED = "edited"
    APPROVED = "approved"
    REJECTED = "rejected"
    TAKEN_BACK = "taken_back"
    REOPENED = "reopened"
    LAPSED = "lapsed"
    STARTED = "started"
    STOPPED = "stopped"
    SENDING = "sending"
    SENT = "sent"
    WARNING = "warning"
    FAILED = "failed"
    RETRIED = "retried"
    POSTED = "posted"
    UNDO_ASKED = "undo_asked"
    UNDONE = "undone"


@dataclass(frozen=True)
class AuditEntry:
    """A line of the audit log."""

    at: datetime
    proposal: int
    key: IssueKey
    event: Event
    actor: str
    detail: str = ""


@dataclass(frozen=True)
class Redraft:
    """The result of drafting one issue."""

    key: IssueKey
    inputs: str
    previous: Proposal | None  # the proposal that the issue had
    new: Proposal | None  # None keeps that one
    again_at: datetime | None = None
    lapse: str = ""  # what has changed, in case that the previous one was approved
    settings: str = ""  # a digest of those that it was drafted with
