"""`torchscrub dashboard` and `torchscrub stats`."""

import os
import socket
import sys
from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli.common import ConfigOption, StoreOption, open_store, settings

app = typer.Typer()


@app.command()
def dashboard(
    port: Annotated[int | None, typer.Option(metavar="N", min=1, max=65535, help="The port. Default: 8501.")] = None,
    address: Annotated[str | None, typer.Option(metavar="HOST", help="Where to listen. Default: loopback.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Let nobody decide, edit, run or post.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Serve the analytics and the review queue to a browser."""
    from pipeline.access import check_exposure
    from pipeline.config import load_config

    given = {"port": port, "address": address, "read_only": read_only}
    chosen = load_config(config, dashboard={key: value for key, value in given.items() if value})
    check_exposure(chosen.dashboard)
    # A first visit with no store yet gets a page that says how to fill one. A mistyped --store is still an error.
    read_only = chosen.dashboard.read_only
    opened = open_store(store, chosen, create=not read_only and (store is None or store.is_dir()), untouched=read_only)
    _check_free(chosen.dashboard.address, chosen.dashboard.port)
    # The dashboard package imports this one, so it is started and not imported.
    arguments = [str(opened.folder), chosen.dashboard.model_dump_json(), *([_absolute(config)] if config else [])]
    del opened  # with any temporary copy, which nothing would remove after the next line
    os.execv(sys.executable, [sys.executable, "-P", "-m", "dashboard.serve", *arguments])


@app.command()
def stats(
    as_json: Annotated[bool, typer.Option("--json", help="Print every row, as one JSON object.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Print the analytics: what is fixed and what reproduces, by release, label, age and symptom."""
    from pydantic import TypeAdapter

    from pipeline import stats as figures
    from pipeline.cli.stats_tables import print_stats

    found = figures.stats(open_store(store, settings(config), only_reading=True))
    if as_json:
        print(TypeAdapter(figures.Stats).dump_json(found, indent=2).decode())
    else:
        print_stats(found)


def _absolute(file: Path) -> str:
    return str(file.expanduser().absolute())


def _check_free(host: str, port: int) -> None:
    from pipeline.errors import UserError

    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such address"
        raise UserError(f"Cannot listen on {host}, port {port}: {why}. See --port and --address.") from error
