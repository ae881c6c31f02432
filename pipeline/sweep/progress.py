"""The progress bar of a sweep, on stderr. A log file gets a line now and then instead.

It gives no estimate of the time left: a few scripts that hang or compile for minutes decide that.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from pipeline.quantities import counted
from pipeline.textfiles import printable

_LOG_SECONDS = 30


class Reporter:
    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(quiet=True)

    def say(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True, markup=False, highlight=False)

    @contextmanager
    def stage(self, name: str, total: int) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with the number of issues done so far."""
        columns = (TextColumn(name), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        live = self._console.is_terminal
        logged = time.monotonic()
        with Progress(*columns, console=self._console, disable=not live) as bar:
            task = bar.add_task("", total=total)

            def update(done: int) -> None:
                nonlocal logged
                bar.update(task, completed=done)
                if not live and time.monotonic() - logged > _LOG_SECONDS:
                    self.say(f"{name}: {done:,} of {total:,}")
                    logged = time.monotonic()

            if not live:
                self.say(f"{name}: {counted(total, 'issue')}")
            yield update
