"""`torchscrub minimize`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli import options
from pipeline.cli.common import ConfigOption, StoreOption, say, settings

app = typer.Typer()


@app.command()
def minimize(
    file: Annotated[Path, typer.Argument(metavar="FILE", show_default=False)],
    release: Annotated[str, typer.Option(metavar="V", help="A release on which the script fails.")] = "latest",
    good: Annotated[
        str | None, typer.Option(metavar="V", help="A release on which it passes, and must go on passing.")
    ] = None,
    thorough: Annotated[bool, typer.Option("--thorough", help="Go on until no edit makes it simpler.")] = False,
    allow: Annotated[bool, typer.Option("--allow", help="Run it although the safety review flags it.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the script and its conditions as JSON.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Print the smallest script that fails as FILE does. The file itself is left as it is."""
    from pipeline.execution.executor import open_executor
    from pipeline.reports import answers
    from pipeline.scripts.source import size
    from pipeline.sources.script_files import read_script_file
    from pipeline.sweep import single_script
    from pipeline.textfiles import printable

    chosen = settings(config)
    bad, passing = options.release("--release", release), good and options.release("--good", good)
    script = single_script.read_script(read_script_file(file), file.name, allowed=allow).script
    with open_executor(chosen, say=say, hidden=[store or Path(chosen.store.path)]) as executor:
        executor.choose([bad, passing] if passing else [bad])
        result = single_script.minimize(executor, script, bad, passing, thorough=thorough)
    notes = [note.text for note in result.notes]
    if as_json:
        print(json.dumps(answers.of_minimizing(result)))
    else:
        print(printable(result.script), end="")
    say(f"From {size(script)} lines to {size(result.script)} in {result.runs} runs and {result.seconds:.0f} s.")
    say(f"The search ended because {result.stop}.")
    for line in (*(f"The bug needs {condition}." for condition in result.conditions), *notes):
        say(line)
