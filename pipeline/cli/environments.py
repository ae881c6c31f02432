"""Commands about this machine: `envs` and `doctor`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.common import ConfigOption, StoreOption, out, say, settings
from pipeline.environments.requests import Request, Source
from pipeline.errors import UserError

if TYPE_CHECKING:
    from store.runs import Environment

app = typer.Typer()
envs = typer.Typer(help="List, build and remove the torch releases that scripts run on.", no_args_is_help=True)
app.add_typer(envs, name="envs")


def _print(environments: Sequence["Environment"]) -> None:
    from rich.table import Table

    table = Table("Name", "Release", "Python", "Source", "Works", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for each in environments:
        table.add_row(each.name, each.release, each.python_version, each.source, " ".join(each.capabilities))
    out.print(table)


@envs.command("list")
def list_environments(
    as_json: Annotated[bool, typer.Option("--json", help="Print every detail, as JSON.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show the environments, and what works in each."""
    from pipeline.execution.environments import Environments

    found = Environments(settings(config), say).all()
    if as_json:
        print(json.dumps([asdict(each) | {"problems": dict(each.problems)} for each in found], indent=2))
    elif found:
        _print(found)
    else:
        say("No torch release is installed. Run, for example: torchscrub envs add 2.6 2.8 latest")


@envs.command()
def add(
    releases: Annotated[
        list[str] | None, typer.Argument(metavar="[RELEASE]...", help="Such as 2.6, 2.8.0, latest or nightly.")
    ] = None,
    packages: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="PKG", help="Also install this from PyPI; with no release, into all."),
    ] = None,
    cuda: Annotated[bool, typer.Option("--cuda", help="A CUDA build.")] = False,
    source: Annotated[Source, typer.Option(help="auto takes conda-forge's build if there is one.")] = Source.AUTO,
    index: Annotated[
        str | None, typer.Option(metavar="URL", help="A wheel index to take torch from. A nightly needs one.")
    ] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Build an environment for each release, or add packages to those that are there."""
    from pipeline.environments.versions import check_request
    from pipeline.execution.environments import Environments

    wanted = [check_request(each) for words in releases or () for each in words.split(",") if each.strip()]
    if not wanted and (not packages or cuda or index or source != Source.AUTO):
        raise UserError("Name the releases to build, as in: torchscrub envs add 2.6 2.8.0 latest")
    environments = Environments(settings(config), say)
    requests = [Request(release, source, cuda, index, tuple(packages or ())) for release in dict.fromkeys(wanted)]
    _print(environments.add(requests) if requests else environments.add_packages(packages or ()))


@envs.command()
def remove(
    releases: Annotated[list[str], typer.Argument(metavar="RELEASE...", help="A release or an environment's name.")],
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Remove environments that torchscrub built. Their runs stay in the store."""
    from pipeline.execution.environments import Environments

    for name in Environments(settings(config), say).remove(releases):
        say(f"Removed {name}.")


@envs.command()
def prune(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Remove every nightly but the newest, and the downloaded conda packages."""
    from pipeline.execution.environments import Environments

    removed = Environments(settings(config), say).prune()
    say(f"Removed {', '.join(removed)}." if removed else "There was no older nightly to remove.")


@envs.command()
def probe(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="As envs list shows it.")],
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Try again what works in an environment, as after mending a driver or a compiler."""
    from pipeline.execution.environments import Environments

    _print(Environments(settings(config), say).probe_again(names))


@app.command()
def doctor(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Say what is missing on this machine, and how to get it. Exits with 1 if scripts cannot be run."""
    from datetime import date

    from rich.text import Text

    from pipeline.doctor import State, examine
    from pipeline.textfiles import printable

    colours = {State.OK: "green", State.OPTIONAL: "yellow", State.MISSING: "red"}
    healthy = True
    for check in examine(settings(config), store, date.today(), say):
        healthy = healthy and check.state != State.MISSING
        lines = printable(f"{check.subject}: {check.found}\n{check.remedy}".strip()).replace("\n", "\n" + " " * 9)
        out.print(Text.assemble((f"{check.state:9}", colours[check.state]), lines), soft_wrap=True)
    raise typer.Exit(0 if healthy else 1)
