"""The progress bar of a sweep, on stderr. A log file gets a line now and then instead."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from pipeline.textfiles import printable

_LOG_SECONDS = 30


class Update(Protocol):
    def __call__(self, done: int, seconds_left: float | None = None, /) -> None: ...


def _time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"about {round(seconds / 60):,} min left" if seconds >= 90 else "about a minute left, or less"


class Reporter:
    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(quiet=True)

    def say(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True, markup=False, highlight=False)

    @contextmanager
    def stage(self, name: str, total: int) -> Iterator[Update]:
        """Gives a function to call with the number of issues done so far."""
        columns = (TextColumn(name), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        live = self._console.is_terminal
        logged = time.monotonic()
        with Progress(*columns, TextColumn("{task.description}"), console=self._console, disable=not live) as bar:
            task = bar.add_task("", total=total)

            def update(done: int, seconds_left: float | None = None, /) -> None:
                nonlocal logged
                left = _time_left(seconds_left)
                bar.update(task, completed=done, description=left)
                if not live and time.monotonic() - logged > _LOG_SECONDS:
                    self.say(f"{name}: {done:,} of {total:,}, {left}".rstrip(", "))
                    logged = time.monotonic()

            if not live:
                self.say(f"{name}: {total:,} issue{'s' * (total != 1)}")
            yield update
