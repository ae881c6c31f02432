"""`torchscrub run`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import options
from pipeline.cli.common import ConfigOption, StoreOption, out, say, settings
from pipeline.cli.proposing import JsonOption, ScriptArgument

if TYPE_CHECKING:
    from pipeline.proposers.dossier import ShownRun

app = typer.Typer()

_HIGHEST_SEED = 2**32 - 1  # NumPy and PYTHONHASHSEED take no higher
_A_DAY = 86_400


@app.command()
def run(
    file: ScriptArgument,
    releases: Annotated[str | None, typer.Option(metavar="A,B,C", help="Default: all that are installed.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=_HIGHEST_SEED, help="Seed every generator.")] = 0,
    cold: Annotated[bool, typer.Option("--cold", help="Use a new process, not a fork of a warm one.")] = False,
    unobserved: Annotated[bool, typer.Option("--unobserved", help="Record only its output and its ending.")] = False,
    seconds: Annotated[float | None, typer.Option(metavar="S", min=0.1, max=_A_DAY, help="The time limit.")] = None,
    allow: Annotated[bool, typer.Option("--allow", help="Run it although the safety review flags it.")] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Run a script once on each release, and show what it did. It is not repaired, and nothing is stored."""
    from pipeline.execution.executor import open_executor
    from pipeline.execution.run_options import RunOptions
    from pipeline.proposers.dossier import shown_run
    from pipeline.proposers.submitting import checked_python
    from pipeline.sources.script_files import read_script_file
    from pipeline.sweep import single_script

    chosen, ladder, script = settings(config), options.releases(releases), checked_python(read_script_file(file))
    if not allow:
        single_script.refuse_flagged(script, "the script")
    with open_executor(chosen, say=say, hidden=[store or Path(chosen.store.path)], lingers=True) as executor:
        executor.choose(ladder)
        made = single_script.run(executor, script, RunOptions(seed, cold, not unobserved, seconds))
    runs = [shown_run(one_run, None) for one_run in made]
    if as_json:
        print(json.dumps({"runs": [asdict(shown) for shown in runs]}))
    for shown in () if as_json else runs:
        _print_run(shown)


def _print_run(run: "ShownRun") -> None:
    from pipeline.textfiles import printable

    out.print(f"torch {run.release}: {run.outcome} in {run.seconds} s", style="bold")
    observed = {name.replace("_", " "): value for name, value in asdict(run.observations).items()}
    for name, value in {"error": run.error, "stdout": run.stdout, "stderr": run.stderr, **observed}.items():
        if value:
            text = "\n".join(value) if isinstance(value, tuple) else str(value)
            out.print(printable(f"  {name}:\n{text.rstrip()}").replace("\n", "\n    "), soft_wrap=True)
