"""Commands that read the store out: `report` and `export`."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli.common import ConfigOption, StoreOption, open_store, out, say, settings, stored_issue
from store.findings import Kind, Verdict

app = typer.Typer()


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    MARKDOWN = "markdown"


@app.command()
def report(
    format: Annotated[Format, typer.Option(case_sensitive=False, help="How to write it.")] = Format.TABLE,
    verdict: Annotated[
        list[Verdict] | None, typer.Option(metavar="VERDICT", help="Only this verdict. May be repeated.")
    ] = None,
    kind: Annotated[list[Kind] | None, typer.Option(metavar="KIND", help="Only this kind. May be repeated.")] = None,
    issue: Annotated[list[str] | None, typer.Option(metavar="N", help="Only this issue. May be repeated.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Print each issue's finding, and what would unlock the most issues."""
    from pipeline.reports import formats
    from pipeline.reports.rows import Report

    opened = open_store(store, settings(config))
    named = {stored_issue(opened, reference) for reference in issue or ()}
    found = Report(
        opened, [key for key in opened.findings.keys(verdict or (), kind or ()) if not named or key in named]
    )
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file is UTF-8 whatever the locale
        sys.stdout.reconfigure(encoding=None if format == Format.TABLE else "utf-8", errors="replace")
    if format == Format.TABLE:
        formats.print_table(found, out)
    else:
        writers = {Format.JSONL: formats.write_jsonl, Format.CSV: formats.write_csv}
        writers.get(format, formats.write_markdown)(found, sys.stdout)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write. Earlier exports there are replaced.")],
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Write every table of the store as a Parquet file."""
    written = open_store(store, settings(config)).export(folder.expanduser())
    say(f"Wrote {len(written)} Parquet files to {folder}.")
