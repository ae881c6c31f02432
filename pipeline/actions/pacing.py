"""Keeps writes within GitHub's limits on creating content. Times are seconds since the epoch."""

from collections.abc import Iterable

from pipeline.config.github import PostingConfig


class Pace:
    def __init__(self, config: PostingConfig, past: Iterable[float] = ()) -> None:
        self._config = config
        self._writes = list(past)

    def note(self, at: float) -> None:
        self._writes.append(at)

    def wait(self, now: float, writes: int = 1) -> float:
        """How long to wait before this many writes can go out one after another."""
        config, past = self._config, self._writes
        free = [now, past[-1] + config.write_seconds] if past else [now]
        for limit, window in ((config.writes_per_minute, 60), (config.writes_per_hour, 3600)):
            room = max(1, limit - writes + 1)
            if len(past) >= room:
                free.append(past[-room] + window)
        return max(free) - now

    def time_for(self, writes: int, now: float) -> float:
        """The least that this many more writes will take."""
        future, clock = Pace(self._config, self._writes), now
        for _ in range(writes):
            clock += future.wait(clock)
            future.note(clock)
        return clock - now
