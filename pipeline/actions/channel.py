"""The GitHub client, the pacing and the interruptible waits that one run of `post` shares among its issues."""

import time
from datetime import UTC, datetime, timedelta

from pipeline.actions import calls, trouble
from pipeline.actions.dispatch import Dispatch
from pipeline.actions.pacing import Pace
from pipeline.actions.subscriptions import Subscriptions
from pipeline.actions.trouble import Cause
from pipeline.config import Config
from pipeline.quantities import duration
from pipeline.sources.github.access import Access
from pipeline.sources.github.client import Client, LimitedError, RefusedError, Say, UnsureError
from store.proposals import Proposal
from store.store import Store

_WORTH_SAYING_SECONDS = 5
# During a wait, the list is a small file and is read often. The store is shared with pages and sweeps.
_LIST_SECONDS, _STORE_SECONDS = 0.2, 3


class PostingStoppedError(Exception):
    """A maintainer stopped posting, or changed the proposal, while it waited."""


class Channel:
    def __init__(self, store: Store, config: Config, access: Access, pace: Pace, say: Say) -> None:
        self.store, self.config, self.pace, self.say = store, config, pace, say
        self.dispatch = Dispatch(store)
        self.client = Client(config.github, say, access, self._wait_out)
        self.subscriptions = Subscriptions(self.client, config.actions.posting)
        self.in_hand: Proposal | None = None
        self.waits = 0  # how many there have been, of any kind
        self._labels: dict[tuple[str, str], bool] = {}

    def has_label(self, repo: str, name: str) -> bool:
        """Adding a label that the repository lacks would create it."""
        if (repo, name) not in self._labels:
            try:
                self._labels[repo, name] = bool(self.client.get(calls.label_path(repo, name)).data)
            except RefusedError as error:
                if error.status != 404:
                    raise
                self._labels[repo, name] = False
        return self._labels[repo, name]

    def make_room(self, writes: int) -> None:
        """Waits until this many writes can go out together."""
        seconds = self.pace.wait(time.time(), writes)
        if seconds <= 0:
            return
        if seconds <= _WORTH_SAYING_SECONDS:
            self.waits += 1
            time.sleep(seconds)
            return
        what = f"Waiting {duration(seconds)}, to stay within GitHub's limits on writing."
        self.say(what)
        self._wait(Cause.PACE, what, seconds)
        self.dispatch.report(None)

    def check_listed(self) -> None:
        if self.in_hand and self.in_hand.id not in self.dispatch.read().listed:
            raise PostingStoppedError

    def _wait_out(self, error: UnsureError | LimitedError, seconds: float) -> None:
        self._wait(Cause.RATE_LIMIT if isinstance(error, LimitedError) else Cause.OUTAGE, str(error), seconds)

    def _wait(self, cause: Cause, what: str, seconds: float) -> None:
        self.waits += 1
        self.dispatch.report(trouble.waiting(cause, what, datetime.now(UTC) + timedelta(seconds=seconds)))
        looked = time.monotonic()
        end = looked + seconds
        while (now := time.monotonic()) < end:
            self.check_listed()
            if now - looked > _STORE_SECONDS:
                self._check_unchanged()
                looked = now
            time.sleep(min(_LIST_SECONDS, end - now))

    def _check_unchanged(self) -> None:
        if (held := self.in_hand) and self.store.proposals.by_id([held.id])[held.id].ticket != held.ticket:
            raise PostingStoppedError
