"""What a maintainer does with proposals: edit, approve, take back, reject, reopen, retry and undo.

Each takes tickets, which name a proposal exactly as it was shown. One that has changed since is refused.
"""

import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

from pipeline.actions.calls import owed_labels
from pipeline.actions.comments import LONGEST_COMMENT, Templates
from pipeline.actions.drafting import catch_up, draft
from pipeline.actions.lapsing import basis_of
from pipeline.actions.outdating import why_outdated
from pipeline.config import Config
from pipeline.environments.history import newer_than
from pipeline.errors import UserError
from pipeline.quantities import counted
from pipeline.text.marker import MARKER, marker
from pipeline.textfiles import tidy
from store.findings import Finding
from store.issues import IssueKey
from store.proposals import Event, PostingProgress, Proposal, State, Ticket
from store.store import Store

_STALE = "It changed after it was shown. Look at it again."
_OUTDATED = "A change of the issue, its script, its finding or the rules has outdated it. Look at what is proposed now."
PARTLY_POSTED = "Part of it is already posted ({}). Undo takes that back, and posting again sends the rest."
LONGEST_REASON = 2000


@dataclass(frozen=True)
class Refusal:
    key: IssueKey
    reason: str


@dataclass(frozen=True)
class Decided:
    done: tuple[Proposal, ...]
    refused: tuple[Refusal, ...]

    def __add__(self, other: "Decided") -> "Decided":
        return Decided(self.done + other.done, self.refused + other.refused)


@dataclass(frozen=True)
class ActionCount:
    issues: int
    comments: int
    labels: int
    closures: int

    def __str__(self) -> str:
        counts = ((self.comments, "comment"), (self.labels, "label change"), (self.closures, "closure"))
        return ", ".join(counted(*count) for count in counts)


def tally(proposals: Sequence[Proposal]) -> ActionCount:
    actions = [proposal.actions for proposal in proposals]
    return ActionCount(
        len(actions),
        sum(bool(action.comment) for action in actions),
        sum(len(action.add_labels + action.remove_labels + action.refresh_labels) for action in actions),
        sum(bool(action.close) for action in actions),
    )


def closure_warning(proposals: Iterable[Proposal], config: Config, today: date) -> str | None:
    """A sentence for whoever approves these, if they close issues on the word of a release that is not the newest."""
    for current in sorted({proposal.current for proposal in proposals if proposal.actions.close and proposal.current}):
        if newer := newer_than(current, config.environments.folder, today):
            return f"The runs end at torch {current}, but {newer} is out. A bug may have come back in it."
    return None


def why_note_is_missing(proposal: Proposal, finding: Finding, config: Config) -> str:
    """Empty if it has a note of the maintainer's, or needs none."""
    if proposal.note or not proposal.actions.comment:
        return ""
    if config.actions.require_note:
        return "Its comment needs a note in your own words (actions.require_note)."
    if finding.repro and finding.repro.origin.model:
        return "A model wrote its script. Read that, and add a note in your own words."
    return ""


def preview(proposal: Proposal, config: Config, by: str) -> str | None:
    """The whole comment, as it was approved or as it would be if ``by`` approved it now."""
    return proposal.text or (Templates(config.actions).whole(proposal, by) if proposal.actions.comment else None)


def edit(
    store: Store,
    ticket: Ticket,
    by: str,
    at: datetime,
    *,
    comment: str | None = None,
    note: str | None = None,
    close: bool | None = None,
) -> Proposal:
    """Changes what is given. An approved proposal then needs approving again. A refusal is a `UserError`."""

    def change(proposal: Proposal) -> tuple[Proposal, str]:
        _require(proposal, "edited", State.PROPOSED, State.APPROVED, State.FAILED)
        if proposal.progress.tried:
            raise UserError("Part of it is already posted.")
        edited = _amended(proposal, comment, note, close)
        given = {"comment": comment, "note": note, "close": close}
        detail = ", ".join(name for name, value in given.items() if value is not None)
        return _undecided(replace(edited, batch_note=False)), detail

    decided = _apply(store, [ticket], change, Event.EDITED, by, at)
    if decided.refused:
        raise UserError(f"{decided.refused[0].key}: {decided.refused[0].reason}")
    return decided.done[0]


def approve(
    store: Store,
    config: Config,
    tickets: Sequence[Ticket],
    by: str,
    at: datetime,
    *,
    note: str | None = None,
    close: bool | None = None,
) -> Decided:
    """Fixes the text and queues it. ``note`` goes to each comment that has none. The comments name ``by``."""
    templates = Templates(config.actions)
    keys = [proposal.key for proposal in store.proposals.by_id([ticket.id for ticket in tickets]).values()]
    # A sweep saves its findings as it goes, and drafts much later. What this replaces no longer matches its ticket.
    catch_up(store, config, at, keys)
    issues = {issue.key: issue for issue in store.issues.get(keys)}
    findings = {finding.key: finding for finding in store.findings.get(keys)}
    current, given = {proposal.id for proposal in store.proposals.get(keys)}, store.findings.given(keys)

    def change(proposal: Proposal) -> tuple[Proposal, str]:
        _require(proposal, "approved", State.PROPOSED, State.REJECTED)
        issue, finding = issues[proposal.key], findings[proposal.key]
        if proposal.id not in current:
            raise UserError(_OUTDATED)
        if why := why_outdated(finding, issue, given[proposal.key]):
            raise UserError(why)
        if proposal.basis != basis_of(issue, finding):
            raise UserError(_OUTDATED + " Take it back first." * (proposal.state == State.REJECTED))
        if not proposal.repo:
            raise UserError("It has no repository, so nothing can be posted to it.")
        if proposal.progress.tried:
            raise UserError("Part of it is already posted.")
        wants_note = bool(note and proposal.actions.comment and not proposal.note)
        proposal = _amended(proposal, None, note if wants_note else None, close)
        text = None
        if proposal.actions.comment:
            if why := why_note_is_missing(proposal, finding, config):
                raise UserError(why)
            text = f"{templates.whole(proposal, by)}\n\n{marker(proposal.verdict, secrets.token_hex(8))}"
            if len(text) > LONGEST_COMMENT:
                raise UserError(f"Its comment has {len(text):,} characters, and GitHub takes {LONGEST_COMMENT:,}.")
        detail = "\n\n".join(["; ".join(proposal.actions.describe()), *([text] if text else [])])
        approved = replace(_undecided(proposal), state=State.APPROVED, text=text, decided_by=by, decided_at=at)
        return replace(approved, batch_note=wants_note), detail

    return _apply(store, tickets, change, Event.APPROVED, by, at)


def take_back(store: Store, tickets: Sequence[Ticket], by: str, at: datetime) -> Decided:
    """Returns approved proposals to review. Unlike a rejection, it does not count against their action type."""

    def change(proposal: Proposal) -> tuple[Proposal, str]:
        _require(proposal, "taken back", State.APPROVED, State.POSTING, State.FAILED)
        if not proposal.is_unsent:
            steps = ", ".join(proposal.progress.done or proposal.progress.tried)
            raise UserError(PARTLY_POSTED.format(steps))
        return _undecided(proposal), ""

    return _apply(store, tickets, change, Event.TAKEN_BACK, by, at)


def reject(store: Store, tickets: Sequence[Ticket], by: str, at: datetime, reason: str = "") -> Decided:
    """Also ends an approval that is not being posted yet. ``reason`` is for other maintainers, and is not posted."""
    reason = tidy(reason).strip()
    if len(reason) > LONGEST_REASON:
        raise UserError(f"The reason has {len(reason):,} characters, and the limit is {LONGEST_REASON:,}.")

    def change(proposal: Proposal) -> tuple[Proposal, str]:
        if not proposal.is_unsent:
            _require(proposal, "rejected", State.PROPOSED, State.APPROVED, State.FAILED)
        if owed := owed_labels(proposal):
            raise UserError(f"That would leave the issue without {owed[0]!r}. Retry or Undo puts the label back.")
        if not proposal.progress.tried:  # or else an undo needs the text, to find the comment
            proposal = _undecided(proposal)
        return replace(proposal, state=State.REJECTED, reason=reason, decided_by=by, decided_at=at), reason

    return _apply(store, tickets, change, Event.REJECTED, by, at)


def reopen(store: Store, config: Config, tickets: Sequence[Ticket], by: str, at: datetime) -> Decided:
    """Returns rejected or undone proposals to review, drafted anew if the finding or the issue has changed since."""
    keys = [proposal.key for proposal in store.proposals.by_id([ticket.id for ticket in tickets]).values()]
    histories = store.proposals.histories(keys)

    def change(proposal: Proposal) -> tuple[Proposal, str]:
        _require(proposal, "reopened", State.REJECTED, State.UNDONE)
        if not proposal.can_reopen:
            raise UserError("Part of it is already posted. Undo that first.")
        if histories[proposal.key][-1].id != proposal.id:
            raise UserError("A newer proposal for the issue has taken its place.")
        return _undecided(proposal), ""

    decided = _apply(store, tickets, change, Event.REOPENED, by, at)
    reopened = [proposal.key for proposal in decided.done]
    store.proposals.forget_drafts(reopened)
    draft(store, config, reopened, at)
    proposals = store.proposals.get(reopened)
    moot = [Refusal(one.key, f"By now, {_standing(one)}.") for one in proposals if one.state != State.PROPOSED]
    return Decided(tuple(one for one in proposals if one.state == State.PROPOSED), (*decided.refused, *moot))


def retry(store: Store, tickets: Sequence[Ticket], by: str, at: datetime) -> Decided:
    """Queues failed proposals again."""

    def change(proposal: Proposal) -> tuple[Proposal, str]:
        _require(proposal, "retried", State.FAILED)
        return replace(proposal, state=State.APPROVED, problem=""), ""

    return _apply(store, tickets, change, Event.RETRIED, by, at)


def undo(store: Store, tickets: Sequence[Ticket], by: str, at: datetime) -> Decided:
    """Queues the reverse of whatever was posted. One that is being posted goes no further."""

    def change(proposal: Proposal) -> tuple[Proposal, str]:
        if not proposal.can_undo:
            raise UserError(f"It cannot be undone: {_standing(proposal)}.")
        return replace(proposal, state=State.UNDOING, problem=""), ""

    return _apply(store, tickets, change, Event.UNDO_ASKED, by, at)


def _undecided(proposal: Proposal) -> Proposal:
    """As it was before any decision, with the maintainers' edits."""
    return replace(
        proposal,
        state=State.PROPOSED,
        note="" if proposal.batch_note else proposal.note,
        batch_note=False,
        reason="",
        decided_by="",
        decided_at=None,
        text=None,
        posted_at=None,
        problem="",
        progress=PostingProgress(),
    )


def _amended(proposal: Proposal, comment: str | None, note: str | None, close: bool | None) -> Proposal:
    if (comment is not None or note) and not proposal.actions.comment:
        raise UserError("It has no comment.")
    if MARKER in f"{comment}{note}":
        raise UserError(f"Leave out the line with {MARKER}. It is added on approval.")
    if comment is not None and (comment := tidy(comment).strip()) != proposal.actions.comment:
        if not comment:
            raise UserError("The comment is empty. To post nothing, reject the proposal.")
        proposal = replace(proposal, actions=replace(proposal.actions, comment=comment), edited=True)
    if close and not proposal.offered_close:
        raise UserError("Its finding gives no ground for closing it.")
    if close is not None:
        proposal = replace(proposal, actions=replace(proposal.actions, close=proposal.offered_close if close else None))
    if not proposal.actions:
        raise UserError("That leaves nothing to post. Reject the proposal instead.")
    return proposal if note is None else replace(proposal, note=tidy(note).strip())


def _standing(proposal: Proposal) -> str:
    if proposal.state == State.NOTHING:
        return f"nothing is proposed. {proposal.why}".removesuffix(".")
    if proposal.state in (State.APPROVED, State.REJECTED) and proposal.decided_at:
        return f"{proposal.decided_by} {proposal.state} it on {proposal.decided_at:%Y-%m-%d at %H:%M} UTC"
    return f"its state is {proposal.state}"


def _require(proposal: Proposal, verb: str, *states: State) -> None:
    if proposal.state not in states:
        raise UserError(f"It cannot be {verb}: {_standing(proposal)}.")


def _apply(
    store: Store,
    tickets: Sequence[Ticket],
    change: Callable[[Proposal], tuple[Proposal, str]],
    event: Event,
    by: str,
    at: datetime,
) -> Decided:
    if not by.strip():
        raise UserError("A decision needs the name of whoever makes it.")
    stored = store.proposals.by_id([ticket.id for ticket in tickets])
    changes, refused = [], []
    for ticket in dict.fromkeys(tickets):
        if ticket.id not in stored:
            raise UserError(f"There is no proposal {ticket.id} in the store in {store.folder}.")
        proposal = stored[ticket.id]
        try:
            if proposal.state == State.SUPERSEDED:
                raise UserError(_OUTDATED)
            if proposal.ticket != ticket:
                raise UserError(f"It changed after it was shown: {_standing(proposal)}. Look at it again.")
            changes.append(change(proposal))
        except UserError as error:
            refused.append(Refusal(proposal.key, str(error)))
    done = store.proposals.change(changes, event, by, at)
    saved = {proposal.id for proposal in done}
    refused += [Refusal(proposal.key, _STALE) for proposal, _ in changes if proposal.id not in saved]
    return Decided(tuple(done), tuple(refused))
