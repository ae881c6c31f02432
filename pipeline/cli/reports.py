"""Commands on the store as a whole: `report`, `export`, `restore` and `prune`."""

import io
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.checking import LabelOption, proven_scripts
from pipeline.cli.common import ConfigOption, StoreOption, open_store, out, say, settings, stored_issue
from pipeline.errors import UserError
from pipeline.quantities import counted
from store.diagnoses import TorchLayer
from store.findings import Kind, Verdict

if TYPE_CHECKING:
    from pipeline.config import Config
    from store.store import Store

app = typer.Typer()


class ReportFormat(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    MARKDOWN = "markdown"


@app.command()
def report(
    format: Annotated[ReportFormat, typer.Option(case_sensitive=False, help="How to write it.")] = ReportFormat.TABLE,
    verdict: Annotated[
        list[Verdict] | None, typer.Option(metavar="VERDICT", help="Only this verdict. May be repeated.")
    ] = None,
    kind: Annotated[list[Kind] | None, typer.Option(metavar="KIND", help="Only this kind. May be repeated.")] = None,
    issue: Annotated[list[str] | None, typer.Option(metavar="N", help="Only this issue. May be repeated.")] = None,
    label: LabelOption = None,
    fixed_in: Annotated[str | None, typer.Option(metavar="V", help="Only bugs that this release fixed.")] = None,
    introduced_in: Annotated[str | None, typer.Option(metavar="V", help="Only bugs that began in it.")] = None,
    search: Annotated[
        str, typer.Option(metavar="TEXT", help="Words of a title, label, reason or error; or numbers or URLs.")
    ] = "",
    layer: Annotated[
        list[TorchLayer] | None, typer.Option(metavar="LAYER", help="Only bugs in this layer. May be repeated.")
    ] = None,
    regressions: Annotated[
        bool, typer.Option("--regressions", help="Only live bugs that an older release lacks.")
    ] = False,
    expected: Annotated[bool, typer.Option("--expected", help="Only numerics that are probably expected.")] = False,
    duplicates: Annotated[bool, typer.Option("--duplicates", help="Only bugs that another issue has too.")] = False,
    needs_help: Annotated[
        bool, typer.Option("--needs-help", help="Only issues that a better script could settle, the likeliest first.")
    ] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Print each issue's finding, and what would unlock the most issues."""
    from pipeline.reports import formats
    from pipeline.reports.choosing import DiagnosisFilter, choose
    from pipeline.reports.rows import Report

    opened = open_store(store, settings(config), only_reading=True)
    keys = choose(
        opened,
        verdicts=verdict or (),
        kinds=kind or (),
        issues={stored_issue(opened, reference) for reference in issue or ()},
        labels=label or (),
        fixed_in=fixed_in,
        introduced_in=introduced_in,
        search=search,
        diagnosed=DiagnosisFilter(tuple(layer or ()), regressions, expected, duplicates),
    )
    if needs_help:
        from pipeline.proposers.wanted import needing_help

        keys = needing_help(opened, keys)
    found = Report(opened, keys, ranked=needs_help)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file is UTF-8 whatever the locale
        sys.stdout.reconfigure(encoding=None if format == ReportFormat.TABLE else "utf-8", errors="replace")
    if format == ReportFormat.TABLE:
        formats.print_table(found, out)
    else:
        writers = {ReportFormat.JSONL: formats.write_jsonl, ReportFormat.CSV: formats.write_csv}
        writers.get(format, formats.write_markdown)(found, sys.stdout)


@app.command()
def export(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Where to write. Earlier exports there are replaced.")
    ] = None,
    tests: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the proven scripts as pytest tests.")] = None,
    issue: Annotated[
        list[str] | None,
        typer.Option(metavar="N", help="With --tests: a failing test to start a fix from. May be repeated."),
    ] = None,
    label: LabelOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Write every table of the store as a Parquet file, or the proven scripts as tests."""
    if not folder and not tests:
        raise UserError("Name a folder: export DIR for Parquet files, or export --tests DIR for a pytest suite.")
    if (issue or label) and not tests:
        raise UserError("--issue and --label choose tests, and so go with --tests DIR.")
    chosen = settings(config)
    opened = open_store(store, chosen, only_reading=True)
    if folder:
        say(f"Wrote {len(opened.export(folder.expanduser()))} Parquet files to {folder}.")
    if tests and (issue or label):
        _export_failing_tests(opened, chosen, tests.expanduser(), issue or (), label or ())
    elif tests:
        from pipeline.reports.suite import write_suite

        scripts = proven_scripts(opened, chosen, None)
        written, left_out = write_suite(opened, scripts, tests.expanduser(), chosen.sandbox.seconds)
        say(f"Wrote {written:,} tests to {tests}. They run the issues' code with no sandbox.")
        if left_out:
            say(f"Left out {left_out:,} whose bug does not show in an exit code. torchscrub check runs those too.")


def _export_failing_tests(
    store: "Store", config: "Config", folder: Path, issues: Sequence[str], labels: Sequence[str]
) -> None:
    from pipeline.reports import fixer_files
    from pipeline.reports.choosing import choose

    named = {stored_issue(store, reference) for reference in issues}
    keys = choose(store, issues=named, labels=labels)
    if len(named) == len(keys) == 1:
        files, remarks = fixer_files.for_issue(store, config, keys[0])
    else:
        files, remarks = fixer_files.for_issues(store, config, keys)
    fixer_files.write(files, folder)
    say(
        "\n".join(
            [*remarks, f"Wrote {counted(len(files), 'file')} to {folder}. Tests run an issue's code with no sandbox."]
        )
    )


@app.command()
def restore(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What export wrote, or a store's parquet folder.")],
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Make a new store from a Parquet export. A store's own export also brings every decision made since."""
    from store import upkeep

    loaded = settings(config)
    restored = upkeep.restore(folder.expanduser(), (store or Path(loaded.store.path)).expanduser())
    opened = open_store(store, loaded)
    say(f"Restored {len(opened.findings.keys()):,} findings to {opened.folder}.")
    if not restored.had_export:
        say("There was no export, so it has only the issues on which something was decided. A sweep brings the rest.")
    if restored.damaged_entries:
        raise UserError(
            f"The journal is damaged, and {restored.damaged_entries:,} of its entries could not be read. Decisions or "
            "posts may be missing. Check `torchscrub audit` against GitHub before you approve or post."
        )
    if restored.had_journal:
        say("The journal brought back every decision, edit and post up to now.")
    else:
        say(
            "Warning: this export has no journal beside it. Whatever was decided or posted after it was written is "
            "missing. The parquet folder inside a store has one."
        )


@app.command()
def prune(
    days: Annotated[int, typer.Option(min=0, max=36500, help="Keep the logs of sweeps this recent.")] = 90,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Delete the output of old runs that no current finding rests on."""
    from datetime import UTC, datetime, timedelta

    from pipeline.sweep.locking import sweeping
    from store.upkeep import prune_logs

    opened = open_store(store, settings(config))
    before = opened.database.file.stat().st_size
    with sweeping(opened, alone=True):  # a sweep's newest runs belong to no finding yet
        pruned = prune_logs(opened.database, datetime.now(UTC) - timedelta(days))
    after = opened.database.file.stat().st_size
    say(
        f"Deleted the output of {pruned:,} runs. The store took {before / 2**20:.1f} MB, and takes {after / 2**20:.1f}."
    )
