"""The `torchscrub` command."""

import gc
import io
import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from pipeline.cli import (
    actions,
    backtesting,
    checking,
    ci,
    dashboard,
    doctor,
    environments,
    minimize,
    overruling,
    posting,
    proposing,
    reports,
    running,
    scrubbing,
    sweeps,
)
from pipeline.errors import SandboxError, UserError

_OBJECTS_PER_COLLECTION = 50_000  # with Python's 700, imports spend a fifth of their time looking for cycles

_COMMANDS_BY_JOB = {
    "Sweep a backlog": ("demo", "sweep", "dashboard", "report", "stats", "backtest"),
    "Look into one issue or script": ("scrub", "run", "bisect", "minimize", "decode"),
    "Help a sweep with an issue": ("allow", "skip", "edit", "overrule", "dossier", "submit", "withdraw", "mcp"),
    "Act on GitHub": ("proposals", "approve", "reject", "take-back", "post", "stop", "undo", "batches", "audit"),
    "Work on PyTorch": ("check", "fixes"),
    "Look after this machine": ("doctor", "envs", "export", "restore", "prune"),
}


class _GroupedHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each with the whole first sentence of its help."""
        for job, names in _COMMANDS_BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(9), self.commands[name].get_short_help_str(200)) for name in names])


app = typer.Typer(
    cls=_GroupedHelp,
    help="Finds out which PyTorch issues still reproduce, and which release fixed the others.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_MODULES = (
    actions, backtesting, checking, ci, dashboard, doctor, environments, minimize, overruling, posting, proposing,
    reports, running, scrubbing, sweeps,
)  # fmt: skip
for module in _MODULES:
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
