"""Commands about this machine: `envs` and `doctor`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.common import ConfigOption, StoreOption, open_store, out, say, settings
from pipeline.environments.requests import PackageSource, ReleaseRequest
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.config import Config
    from pipeline.config.sweeping import EnvironmentsConfig
    from store.runs import Environment

app = typer.Typer()
envs = typer.Typer(
    help="List, build and remove the torch releases that scripts run on, and allow packages.", no_args_is_help=True
)
app.add_typer(envs, name="envs")


def _print(environments: Sequence["Environment"]) -> None:
    from rich.table import Table

    table = Table("Name", "Release", "Python", "Source", "Works", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for environment in environments:
        table.add_row(
            environment.name,
            environment.release,
            environment.python_version,
            environment.source,
            " ".join(environment.capabilities),
        )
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
        print(
            json.dumps(
                [asdict(environment) | {"problems": dict(environment.problems)} for environment in found], indent=2
            )
        )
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
        typer.Option("--with", metavar="PKG", help="Install this into the release itself; with none, into all."),
    ] = None,
    cuda: Annotated[bool, typer.Option("--cuda", help="A CUDA build.")] = False,
    source: Annotated[
        PackageSource, typer.Option(help="auto takes conda-forge's build if there is one.")
    ] = PackageSource.AUTO,
    index: Annotated[
        str | None, typer.Option(metavar="URL", help="A wheel index to take torch from. A nightly needs one.")
    ] = None,
    for_backlog: Annotated[
        bool, typer.Option("--for-backlog", help="Build the releases that would settle the most issues of the store.")
    ] = False,
    disk: Annotated[
        str | None, typer.Option(metavar="SIZE", help="How much --for-backlog may take, such as 10GB.")
    ] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Build an environment for each release, or add packages to those that are there."""
    from pipeline.environments.versions import check_request
    from pipeline.execution.environments import Environments

    wanted = [check_request(request) for words in releases or () for request in words.split(",") if request.strip()]
    if for_backlog:
        if wanted or packages or index:
            raise UserError("--for-backlog chooses the releases itself, so it takes no release, --with or --index.")
        _add_for_backlog(store, settings(config), _gigabytes(disk), ReleaseRequest("", source, cuda))
        return
    if disk is not None:
        raise UserError("--disk goes with --for-backlog.")
    if not wanted and (not packages or cuda or index or source != PackageSource.AUTO):
        raise UserError("Name the releases to build, as in: torchscrub envs add 2.6 2.8.0 latest")
    environments = Environments(settings(config), say)
    requests = [
        ReleaseRequest(release, source, cuda, index, tuple(packages or ())) for release in dict.fromkeys(wanted)
    ]
    added = environments.add(requests) if requests else environments.add_packages(packages or ())
    _print(added)
    if cuda:
        _advise_on_cuda(added)


def _advise_on_cuda(added: Sequence["Environment"]) -> None:
    """A build that cannot use this machine's GPU is kept, since it still runs scripts on the CPU."""
    from pipeline.environments.cuda import remedies
    from pipeline.sandbox.gpus import common_cuda, local_gpus
    from store.runs import Capability

    if gpus := local_gpus():
        without = [environment for environment in added if Capability.CUDA not in environment.capabilities]
        releases, names = [build.release for build in without], [build.name for build in without]
        for sentence in remedies(releases, names, common_cuda(gpus)):
            say(sentence)


def _gigabytes(size: str | None) -> float | None:
    from pydantic import ByteSize, TypeAdapter, ValidationError

    if size is None:
        return None
    try:
        return TypeAdapter(ByteSize).validate_python(f"{size}GB" if size[-1:].isdigit() else size).to("GB")
    except ValidationError as error:
        raise UserError(f"--disk takes a size such as 10GB or 1500MB, and {size!r} is none.") from error


def _add_for_backlog(store: Path | None, config: "Config", gigabytes: float | None, like: ReleaseRequest) -> None:
    from pipeline.execution.environments import Environments
    from store.findings import Verdict

    unlocks = open_store(store, config).findings.unlocks()
    waiting = {unlock.need: unlock.issues for unlock in unlocks if unlock.verdict == Verdict.NO_BASELINE}
    if not waiting:
        say("No issue of the store waits for a release.")
    elif built := Environments(config, say).add_for_backlog(waiting, gigabytes, like):
        _print(built)
        say("Sweep again to use them.")
    else:
        say("No release was built.")


@envs.command()
def allow(
    packages: Annotated[
        list[str] | None, typer.Argument(metavar="[PKG]...", help="Such as einops or 'transformers<5'.")
    ] = None,
    suggested: Annotated[bool, typer.Option("--suggested", help="All of the setting environments.suggested.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Let sweeps fetch these packages for the scripts that import them. With none, show which are allowed."""
    from pipeline.environments import allowance
    from pipeline.environments.layer_records import LayerRecords
    from pipeline.environments.packages import name_of

    own = settings(config).environments
    if not packages and not suggested:
        _print_allowed(own)
        return
    suggestions = allowance.suggestions(own) if suggested else []
    allowed = allowance.allow(own, [*suggestions, *(packages or ())])
    LayerRecords(own).retry({name_of(package) for package in allowed})
    say(f"Allowed {', '.join(allowed) or 'nothing'}. The next sweep fetches those that its issues import.")


def _print_allowed(config: "EnvironmentsConfig") -> None:
    from pipeline.environments.allowance import load_allowance
    from pipeline.environments.layer_records import LayerRecords
    from pipeline.textfiles import printable

    allowed, layers = load_allowance(config).requirements, list(LayerRecords(config).all())
    if not allowed:
        say(f"No package is allowed. torchscrub envs allow --suggested accepts: {', '.join(config.suggested)}")
    for name, requirement in sorted(allowed.items()):
        print(requirement)
        for layer in sorted(layers, key=lambda layer: layer.base):
            if layer.requirements == (requirement,):
                state = layer.versions.get(name) or layer.problem or "part of the environment"
                print(printable(f"  torch {layer.base}: {state}"))


@envs.command()
def revoke(
    packages: Annotated[list[str], typer.Argument(metavar="PKG...", help="As envs allow shows it.")],
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Take back what envs allow has allowed."""
    from pipeline.environments import allowance

    revoked = allowance.revoke(settings(config).environments, packages)
    say(f"Revoked {', '.join(revoked)}. To free the disk, run: torchscrub envs prune")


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
    """Remove every nightly but the newest, the downloaded conda packages, and the layers of revoked packages."""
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
