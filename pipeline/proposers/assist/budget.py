"""Decides whether the next request of a sweep may go out. Any thread may ask."""

import threading
import time

from pipeline.config.assist import AssistConfig
from store.exchanges import Reply, ReplyEnding

_POLL_SECONDS = 0.5  # how soon a waiting thread notices that the sweep is stopping


class TokenBudget:
    """A request first reserves the most that it can cost, so that those under way cannot overspend together."""

    def __init__(self, config: AssistConfig, stopping: threading.Event) -> None:
        self._config, self._stopping = config, stopping
        self._changed = threading.Condition()
        self._reserved = self._under_way = self._unusable_in_a_row = 0
        self._paused_until = 0.0
        self._ran_out = False
        self.spent = 0

    @property
    def is_closed(self) -> bool:
        """Whether a request has been refused for want of tokens, or the server has shown that it cannot be used."""
        return self._ran_out or self._has_given_up

    @property
    def _has_given_up(self) -> bool:
        return self._unusable_in_a_row >= self._config.failures_in_a_row

    def reserve(self, tokens: int) -> bool:
        """Waits for its turn. False if the request is not to be made in this sweep."""
        with self._changed:
            while not self._stopping.is_set() and not self._has_given_up:
                room = self._config.sweep_tokens - self.spent
                if tokens > room:
                    self._ran_out = True
                    break
                is_its_turn = self._under_way < self._config.at_once and time.monotonic() >= self._paused_until
                if is_its_turn and self._reserved + tokens <= room:
                    self._reserved += tokens
                    self._under_way += 1
                    return True
                self._changed.wait(_POLL_SECONDS)
            return False

    def settle(self, reserved: int, reply: Reply, pause: float = 0) -> None:
        with self._changed:
            self._reserved -= reserved
            self._under_way -= 1
            self.spent += reply.tokens
            self._unusable_in_a_row = self._unusable_in_a_row + 1 if reply.ending == ReplyEnding.UNUSABLE else 0
            until = time.monotonic() + min(pause, self._config.longest_pause_seconds)
            self._paused_until = max(self._paused_until, until)
            self._changed.notify_all()
