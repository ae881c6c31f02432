"""Reads issues from a file. A bad record is reported with its position, and the rest go on."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from pathlib import Path

from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.quantities import counted
from pipeline.sources.entries import InputEntry
from pipeline.sources.formats import FORMATS, file_entries
from pipeline.sources.pages import unwrapped
from pipeline.sources.records import RecordError, is_pull, update_from
from pipeline.sources.updates import Update
from pipeline.textfiles import NestingError

# A file that starts with this many bad records is something else, however long it is.
_PATIENCE = 100


def read_issues(path: Path, config: Config, say: Callable[[str], None]) -> Iterator[Update]:
    """What the file says of issues, a record at a time. ``say`` is told of each record that had to be skipped.

    Raises UserError, before the first issue, if the file cannot be read or holds nothing usable.
    """
    usable = pulls = 0
    unsaid: list[str] = []  # held back while the whole file may still turn out to be the problem
    entries = file_entries(path, int(config.input.record_mb * 2**20))
    for entry in chain.from_iterable(map(unwrapped, entries)):
        try:
            update = _update(entry)
        except (RecordError, NestingError) as error:
            unsaid.append(f"{entry.position}: {error}")
            update = None
        else:
            usable += 1
            pulls += update is None
        if usable:
            for problem in unsaid:
                say(f"Skipped a record of {path} at {problem}.")
            unsaid.clear()
        elif len(unsaid) >= _PATIENCE:
            raise UserError(f"None of the first {_PATIENCE} records of {path} is an issue. At {unsaid[0]}. {FORMATS}")
        if update:
            yield update
    if unsaid:
        raise UserError(f"{path} holds no usable issue. At {unsaid[0]}. {FORMATS}")
    if pulls:
        say(f"Left out {counted(pulls, 'pull request')} in {path}.")


def _update(entry: InputEntry) -> Update | None:
    """None for a pull request."""
    if entry.problem:
        raise RecordError(entry.problem)
    if not isinstance(entry.value, Mapping):
        raise RecordError("it is not a JSON object")
    return None if is_pull(entry.value) else update_from(entry.value)
