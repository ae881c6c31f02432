"""Posts, or undoes, one proposal.

Each write is noted in the store before it is sent. Whatever interrupts the work (a lost answer, a rate limit, a kill),
it starts again in the same way: read the issue, check that the approval still covers it, and send what is missing.
No write follows a wait or a retry of any kind, however short, before the issue has been read again.
"""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from pipeline.actions import calls
from pipeline.actions.calls import Call
from pipeline.actions.channel import Channel
from pipeline.sources.github.changes import read_doers
from pipeline.sources.github.client import GitHubError, LimitedError, RefusedError, TokenError, UnsureError
from pipeline.sources.github.collaborators import with_access
from pipeline.sources.github.listing import moment
from pipeline.sources.github.rest import GoneError, Live, read_issue, read_labels
from store.issues import Issue
from store.proposals import Event, PostingProgress, Proposal, State

# A reading of the issue is good for this long. That covers delays which are no wait of ours, such as a busy store.
_FRESH_SECONDS = 15
# Readings in a row that a wait may spoil, before the issue is left in the queue.
_MOST_READINGS = 10
# How long after our reading GitHub may still carry out a closure whose answer was lost.
_CLOSING_TIME = timedelta(minutes=2)


class _StaleError(Exception):
    """Time has passed since the issue was read, and somebody may have written on it."""


class OvertakenError(Exception):
    """A maintainer or a sweep changed the proposal under the hands of its delivery."""


class Delivery:
    def __init__(self, channel: Channel, proposal: Proposal) -> None:
        self._channel, self._store, self.proposal = channel, channel.store, proposal
        self._undoing = proposal.state == State.UNDOING
        channel.in_hand = proposal
        self._waits_at_reading, self._read_at = 0, 0.0
        self._readings = 0  # since the last write
        self._subscriptions: dict[str, str | None] = {}

    def run(self) -> Proposal:
        """The proposal as it ends up. After an `UnsureError` it is still in the queue."""
        try:
            return self._run()
        except (UnsureError, TokenError) as error:
            self._record(Event.WARNING, f"Still queued. {error}", self.proposal)
            raise

    def _run(self) -> Proposal:
        patience = self._channel.client.patience()
        self._channel.make_room(self.proposal.actions.writes)
        while True:
            try:
                live = self._look()
            except GoneError as error:
                return self._give_up(str(error), State.LAPSED)
            except RefusedError as error:
                return self._give_up(f"It cannot be read. {error}", State.FAILED)
            try:
                return self._undo(live) if self._undoing else self._post(live)
            except _StaleError:
                if self._readings >= _MOST_READINGS:
                    raise UnsureError("Each reading of the issue was followed by a wait.") from None
            except (UnsureError, LimitedError) as error:
                patience.wait(error)
                self._readings = 0  # these have their own limit
            except RefusedError as error:
                self._restore_subscription(live.node, live.issue)
                return self._give_up(str(error), State.FAILED)

    def _look(self) -> Live:
        """All waiting that can be foreseen comes first, so that a write can follow the check at once."""
        progress = self.proposal.progress
        if set(progress.tried) - set(progress.done):
            time.sleep(self._channel.config.actions.posting.settle_seconds)
        self._channel.make_room(1)
        self._waits_at_reading = self._channel.waits  # a reading is several requests, and may itself have to wait
        self._readings += 1
        live = read_issue(self._channel.client, self.proposal.key)
        self._read_at = time.time()  # unlike the monotonic clock, this goes on while the machine sleeps
        return live

    def _require_fresh(self) -> None:
        if self._channel.waits != self._waits_at_reading or time.time() - self._read_at > _FRESH_SECONDS:
            raise _StaleError("Not sent, since the issue had to be read again first.")

    def _post(self, live: Live) -> Proposal:
        todo = calls.forward(self.proposal, live.issue)
        self._confirm_all_but(todo)
        (finding,) = self._store.findings.get([self.proposal.key])
        finished = self.proposal.progress.tried and not todo
        doers = partial(read_doers, self._channel.client, live)
        given = self._store.findings.given([finding.key])[finding.key]
        if not finished and (why := calls.why_lapsed(self.proposal, live.issue, finding, given, doers)):
            self._finish(live, calls.mending(self.proposal, live.issue))
            return self._give_up(why, State.LAPSED)
        todo = self._with_known_labels(todo)
        if not todo and not self.proposal.progress.tried:
            return self._give_up(self.proposal.problem or "There was nothing to send.", State.FAILED)
        if not self.proposal.progress.tried:
            progress = PostingProgress(labels=live.issue.labels, subscription=self._read_subscription(live.node))
            self._require_fresh()
            self._channel.check_listed()  # the last moment at which a stop leaves the issue untouched
            self._record(Event.STARTED, "", replace(self.proposal, state=State.POSTING, progress=progress))
        elif self.proposal.state != State.POSTING:
            self._record(Event.STARTED, "", replace(self.proposal, state=State.POSTING))
        self._finish(live, todo)
        return self._record(Event.POSTED, "", replace(self.proposal, state=State.POSTED, posted_at=datetime.now(UTC)))

    def _undo(self, live: Live) -> Proposal:
        todo = calls.backward(self.proposal, live)
        if calls.is_closed_by_another(self.proposal, live):
            self._warn("Somebody has closed it again since, or given another reason, so it stays closed.")
        # A post that was cut short may have left steps of its own in doubt.
        self._confirm_all_but([*todo, *calls.forward(self.proposal, live.issue)])
        self._finish(live, self._with_known_labels(todo))
        return self._record(Event.UNDONE, "", replace(self.proposal, state=State.UNDONE))

    def _finish(self, live: Live, todo: list[Call]) -> None:
        issue = live.issue
        for call in todo:
            self._send(call, live)
            issue = calls.after(call, self.proposal, issue, datetime.now(UTC))
        self._keep(issue)
        self._restore_subscription(live.node, issue)

    def _send(self, call: Call, live: Live) -> None:
        self._channel.make_room(1)
        self._require_fresh()
        request, before = f"{call.verb} {call.path}", self.proposal.progress
        untried = tuple(step for step in before.tried if step != call.step)
        sending = replace(before, tried=(*untried, call.step))
        if call.step == calls.CLOSE and live.read_at:
            sending = replace(sending, latest_close=live.read_at + _CLOSING_TIME)
        self._journal(Event.SENDING, request, sending)
        try:
            self._require_fresh()  # the store may have kept us waiting
            self._channel.pace.note(time.time())
            reply = self._write(call)
        except (RefusedError, LimitedError, TokenError, _StaleError) as error:
            self._journal(Event.WARNING, f"{request}: {error}", replace(before, tried=untried))
            if isinstance(error, RefusedError):
                raise RefusedError(error.status, f"Could not {call.step}. {error}") from error
            raise
        except UnsureError as error:
            self._journal(Event.WARNING, f"{request}: {error}", sending)  # so that it is known not to be in flight
            raise
        self._readings = 0
        sent = replace(sending, done=(*before.done, call.step))
        if call.step == calls.CLOSE and (closed_at := moment(reply.get("closed_at"))):
            sent = replace(sent, latest_close=closed_at)
        self._journal(Event.SENT, request, sent)

    def _write(self, call: Call) -> Any:
        """Returns the data of the reply."""
        client = self._channel.client
        try:
            reply = client.send(call.verb, call.path, call.body)
        except RefusedError as error:
            # A 404 means that the token may not remove the label, or that somebody has just done so.
            if error.status == 404 and call.label and call.label not in read_labels(client, self.proposal.key):
                return None
            raise
        if call.verb == "PATCH" and call.body and (reply.data or {}).get("state") != call.body["state"]:
            raise RefusedError(403, "GitHub left it as it was. The token may lack the right to triage.")
        if call.added and isinstance(reply.data, list):
            there = {label["name"].casefold() for label in reply.data}
            if not there >= {name.casefold() for name in call.added}:
                raise RefusedError(403, "GitHub left the labels as they were. The token may lack the right to triage.")
        return reply.data

    def _confirm_all_but(self, todo: list[Call]) -> None:
        """Settles the steps that were in doubt: those that are no longer needed did happen."""
        progress, needed = self.proposal.progress, {call.step for call in todo}
        if arrived := [step for step in progress.tried if step not in progress.done and step not in needed]:
            done = (*progress.done, *arrived)
            self._journal(Event.SENT, f"{', '.join(arrived)}: found to have arrived", replace(progress, done=done))

    def _with_known_labels(self, todo: list[Call]) -> list[Call]:
        kept = []
        for call in todo:
            known = [name for name in call.added if self._channel.has_label(self.proposal.repo, name)]
            for name in call.added:
                if name not in known and name in self.proposal.actions.refresh_labels:
                    # Skipping it, as a new label is skipped, would take it off for good.
                    raise RefusedError(404, f"GitHub does not find the label {name!r} in {self.proposal.repo}.")
                if name not in known:
                    self._warn(f"{self.proposal.repo} has no label {name!r}, so it was not added.")
            if known or not call.added:
                kept.append(replace(call, body={"labels": known}) if known else call)
        return kept

    def _read_subscription(self, node: str) -> str | None:
        """Once, so that a query which always has to wait does not spoil every reading of the issue."""
        if node not in self._subscriptions:
            try:
                self._subscriptions[node] = self._channel.subscriptions.read(node)
            except GitHubError as error:
                self._warn(f"Your subscription could not be saved, so you may be notified of this issue. {error}")
                self._subscriptions[node] = None
        return self._subscriptions[node]

    def _restore_subscription(self, node: str, issue: Issue) -> None:
        """Whoever closes an issue stays subscribed, so as to hear an objection."""
        progress = self.proposal.progress
        # A post that was finished has restored it, and of an undo only the reopening subscribes anew.
        touched = calls.REOPEN in progress.tried if self._undoing and self.proposal.posted_at else progress.tried
        if issue.closed or not touched:
            return
        try:
            spoke = self._undoing or calls.COMMENT in progress.tried
            self._channel.subscriptions.restore(node, progress.subscription, expect_change=spoke)
        except GitHubError as error:
            self._warn(f"Your subscription could not be restored, so you may be notified of this issue. {error}")

    def _keep(self, issue: Issue) -> None:
        """Saves the fresh copy, with what only a sync finds out carried over from the stored one."""
        (stored,) = self._store.issues.get([issue.key])
        can_push = {author.login for author in stored.authors if author.can_push}
        self._store.issues.save([replace(with_access(issue, can_push), pulls=stored.pulls)])

    def _give_up(self, why: str, state: State) -> Proposal:
        if self._undoing:
            state, why = State.POSTED if self.proposal.posted_at else State.LAPSED, f"The undo failed. {why}"
        if (self._undoing or state == State.FAILED) and (owed := calls.owed_labels(self.proposal)):
            names = ", ".join(map(repr, owed))
            state, why = State.FAILED, f"{names} was taken off for a refresh and is not back. Retry puts it back. {why}"
        event = Event.FAILED if self._undoing or state == State.FAILED else Event.LAPSED
        return self._record(event, why, replace(self.proposal, state=state, problem=why))

    def _warn(self, warning: str) -> None:
        if warning not in self.proposal.problem:
            self._channel.say(f"{self.proposal.key}: {warning}")
            self._record(
                Event.WARNING, warning, replace(self.proposal, problem=f"{self.proposal.problem} {warning}".strip())
            )

    def _journal(self, event: Event, detail: str, progress: PostingProgress) -> None:
        self._record(event, detail, replace(self.proposal, progress=progress))

    def _record(self, event: Event, detail: str, changed: Proposal) -> Proposal:
        saved = self._store.proposals.change([(changed, detail)], event, "", datetime.now(UTC))
        if not saved:
            raise OvertakenError
        self.proposal = self._channel.in_hand = saved[0]
        return self.proposal
