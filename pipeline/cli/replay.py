"""`torchscrub replay`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli import options
from pipeline.cli.common import ConfigOption, StoreOption, say, settings

app = typer.Typer()

_HIGHEST_SEED = 2**32 - 1  # NumPy and PYTHONHASHSEED take no higher
_A_DAY = 86_400


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", show_default=False)],
    release: Annotated[str, typer.Option(metavar="V", help="The torch release.")] = "latest",
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=_HIGHEST_SEED, help="For every generator.")] = 0,
    cold: Annotated[bool, typer.Option("--cold", help="In a new process, not a fork of a warm one.")] = False,
    observed: Annotated[bool, typer.Option("--observed", help="Watch it as a sweep does, and print that.")] = False,
    seconds: Annotated[float | None, typer.Option(metavar="S", min=0.1, max=_A_DAY, help="The time limit.")] = None,
    allow: Annotated[bool, typer.Option("--allow", help="Run it although the safety review flags it.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Run FILE once in the sandbox, exactly as it is written, and say how it ended. Nothing is stored."""
    from pydantic import TypeAdapter

    from pipeline.execution import replaying
    from pipeline.proposers.submitting import checked_python
    from pipeline.sources.script_files import read_script_file
    from pipeline.sweep.bisecting import refuse_flagged
    from pipeline.symptoms.failures import describe
    from pipeline.textfiles import printable
    from store.observations import Observations

    chosen, script = settings(config), checked_python(read_script_file(file))
    how = replaying.Replay(options.release("--release", release), seed, cold, observed, seconds)
    if not allow:
        refuse_flagged(script, file.name)
    hidden = [(store or Path(chosen.store.path)).expanduser().absolute()]
    run = replaying.replay(script, how, chosen, hidden, say)
    for text, stream in ((run.stderr, sys.stderr), (run.stdout, sys.stdout)):
        if text.strip():
            print(printable(text).rstrip("\n"), file=stream)
    if run.observed:
        seen = TypeAdapter(Observations).dump_json(run.observed, exclude_defaults=True).decode()
        say(f"Observed: {seen}")
    print(
        printable(f"On torch {run.release}, {run.key.mode}, with seed {run.key.seed}, it ended with: {describe(run)}")
    )
