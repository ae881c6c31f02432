"""`torchscrub check`."""

from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import options
from pipeline.cli.common import ConfigOption, StoreOption, err, open_store, out, settings
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.config import Config
    from pipeline.history.proven import Proven
    from store.store import Store

app = typer.Typer()

_BREAKS, _INCONCLUSIVE = 1, 3  # exit codes

LabelOption = Annotated[
    list[str] | None, typer.Option(metavar="L", help="Only issues with this label. If repeated, with all of them.")
]


class CheckFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"
    JUNIT = "junit"


def proven_scripts(store: "Store", config: "Config", labels: list[str] | None) -> "list[Proven]":
    """Also those of issues that have been closed since."""
    from pipeline.history.proven import proven_among
    from pipeline.reports.choosing import choose

    findings = store.findings.get(choose(store, labels=labels or ()), counted=True)
    if scripts := proven_among(findings, config.verdict):
        return scripts
    which = f"issue with the label {' and '.join(labels)}" if labels else "issue"
    raise UserError(f"No {which} in {store.folder} has a script that has shown its bug. Sweep it first.")


@app.command()
def check(
    release: Annotated[str | None, typer.Option(metavar="V", help="A release, or a build that envs lists.")] = None,
    python: Annotated[Path | None, typer.Option(metavar="PATH", help="A Python that has your torch.")] = None,
    wheel: Annotated[Path | None, typer.Option(metavar="FILE", help="A wheel of torch.")] = None,
    checkout: Annotated[Path | None, typer.Option(metavar="DIR", help="Its Python files, over a release.")] = None,
    base: Annotated[str | None, typer.Option(metavar="V", help="Compare with this, not with the last sweep.")] = None,
    label: LabelOption = None,
    format: Annotated[CheckFormat, typer.Option(case_sensitive=False, help="How to write it.")] = CheckFormat.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Run every proven script on a build, and list what it fixes and breaks.

    Exits with 1 if it breaks any, and else with 3 if it could judge none, or fewer than the base.
    """
    from pipeline.reports import checks
    from pipeline.sweep import checking
    from pipeline.sweep.progress import Reporter

    chosen = settings(config)
    release = None if release is None else options.release("--release", release)
    asked = checking.Asked(release, python, wheel, checkout, None if base is None else options.release("--base", base))
    opened = open_store(store, chosen, only_reading=True)
    result = checking.check(opened, chosen, proven_scripts(opened, chosen, label), asked, Reporter(err))
    if not label:  # the dashboard shows what is stored as the comparison of all scripts
        opened.checks.save(result, datetime.now(UTC))
    if format == CheckFormat.TABLE:
        checks.print_table(result, chosen.github.torch_repo, out)
    else:
        writers = {
            CheckFormat.JSON: checks.as_json,
            CheckFormat.MARKDOWN: checks.as_markdown,
            CheckFormat.JUNIT: checks.as_junit,
        }
        print(writers[format](result, chosen.github.torch_repo))
    if result.breaks:
        raise typer.Exit(_BREAKS)
    if not result.is_conclusive:
        raise typer.Exit(_INCONCLUSIVE)
