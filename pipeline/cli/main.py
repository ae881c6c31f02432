"""The `torchscrub` command."""

import gc
import io
import os
import sys

import typer

from pipeline.cli import (
    actions,
    backtesting,
    checking,
    ci,
    dashboard,
    doctor,
    environments,
    minimize,
    posting,
    proposing,
    reports,
    running,
    scrubbing,
    sweeps,
)
from pipeline.errors import SandboxError, UserError

_OBJECTS_PER_COLLECTION = 50_000  # with Python's 700, imports spend a fifth of their time looking for cycles

app = typer.Typer(
    help="Finds out which PyTorch issues still reproduce, and which release fixed the others.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_FINDING_OUT = (sweeps, scrubbing, checking, backtesting, running, proposing, minimize, ci)
for module in (*_FINDING_OUT, reports, actions, posting, dashboard, environments, doctor):
    app.add_typer(module.app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # an issue may hold what the locale cannot write
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        app(prog_name="torchscrub")
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        from pipeline.cli.common import say
        from store.database import StoreError

        if not isinstance(error, UserError | StoreError | SandboxError):
            raise
        say(f"torchscrub: {error}")
        sys.exit(1 if isinstance(error, SandboxError) else 2)
    finally:
        gc.freeze()  # or Python's exit looks through every imported object once more
