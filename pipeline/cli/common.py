"""What all commands share. Commands import the rest of torchscrub only when they run, to keep `--help` quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

if TYPE_CHECKING:
    from pipeline.config import Config
    from store.issues import IssueKey
    from store.store import Store

StoreOption = Annotated[Path | None, typer.Option("--store", metavar="DIR", help="The store's folder.")]
ConfigOption = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A TOML file of settings.")]

# Markup is off, since much of what we print comes from issues.
out = Console(markup=False, highlight=False, emoji=False)
if not out.is_terminal:  # a pipe or a file gets each line whole
    out.width = 100_000
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(message: str) -> None:
    """A line of progress."""
    from pipeline.textfiles import printable

    err.print(printable(message), soft_wrap=True)


def settings(file: Path | None) -> "Config":
    from pipeline.config import load_config

    return load_config(file)


def open_store(
    folder: Path | None, config: "Config", *, create: bool = False, only_reading: bool = False, untouched: bool = False
) -> "Store":
    """The store. Only commands that fill one create it, so that a mistyped name is an error and not an empty report."""
    from pipeline.errors import UserError
    from store.database import Database
    from store.store import Store

    path = (folder or Path(config.store.path)).expanduser()
    Database(path).refuse_if_missing()
    if not create and not Database(path).file.exists():
        raise UserError(f"There is no store in {path}. Name one with --store, or make one with torchscrub sweep.")
    return Store(path, only_reading=only_reading, untouched=untouched)


def stored_issue(store: "Store", reference: str) -> "IssueKey":
    from pipeline.sources.references import stored_key

    return stored_key(store, reference)


def maintainer() -> str:
    """Whom a decision made at this terminal is recorded under."""
    from pipeline.access import local_user

    return local_user()
