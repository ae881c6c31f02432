"""`decode` and `fixes`: the commands for issues that name a test of PyTorch's own suite."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.common import ConfigOption, StoreOption, open_store, out, say, settings, stored_issue
from pipeline.errors import UserError

if TYPE_CHECKING:
    from store.ci import CiTest

app = typer.Typer()

_LARGEST_LOG = 64 << 20


def _piped() -> str:
    from pipeline.textfiles import encoding_of

    data = sys.stdin.buffer.read(_LARGEST_LOG + 1)
    if len(data) > _LARGEST_LOG:
        raise UserError(f"The input is larger than {_LARGEST_LOG >> 20} MB. Pipe it through grep FAIL first.")
    return data.decode(encoding_of(data), "replace")


def _mentioned(name: str) -> list["CiTest"]:
    from pipeline.ci.ci_jobs import job_in
    from pipeline.ci.mentions import find_tests, named_tests

    text = _piped() if name == "-" else name
    if tests := find_tests(text) if "\n" in text.strip() else named_tests(text):
        return tests
    if job := job_in(text[:2000]):
        raise UserError(f"That names the CI job {job.name}, and no test.")
    where = "The input" if name == "-" else repr(name[:200])
    raise UserError(f"{where} names no test. A name looks like TestCommonCPU.test_out_add_cpu_float32.")


@app.command()
def decode(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A test's name or a title, or - to read a log.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each test, one a line.")] = False,
    release: Annotated[
        str | None, typer.Option(metavar="V", help="Whose operator names to use. The default is the newest installed.")
    ] = None,
    checkout: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A PyTorch checkout in which to find the template.")
    ] = None,
    store: StoreOption = None,
    config_file: ConfigOption = None,
) -> None:
    """Explain a generated test name, and print the command that runs it."""
    from pipeline.ci import checkouts, explain, names
    from pipeline.ci.installed import installed_catalog

    config = settings(config_file)
    tests = _mentioned(name)
    sources = [checkouts.open_checkout(checkout)] if checkout else checkouts.configured(config)
    sources.sort(key=lambda source: source.series, reverse=True)
    catalog = installed_catalog(config, release, say)
    for index, mention in enumerate(tests):
        located = (checkouts.locate(source, mention, catalog) for source in sources)
        test = next(filter(None, located), None) or names.split(mention, catalog)
        if as_json:
            print(json.dumps(explain.as_record(test)))
        else:
            rows = [f"  {label:<11}{value}" for label, value in explain.as_rows(test)]
            out.print("\n".join([*([""] if index else []), test.id, *rows]), soft_wrap=True)


@app.command()
def fixes(
    issues: Annotated[list[str] | None, typer.Argument(metavar="[N]...", help="Print these issues' patches.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Apply them to the checkout's working tree.")] = False,
    store: StoreOption = None,
    config_file: ConfigOption = None,
) -> None:
    """List the markers that fixed issues left in a checkout, and print or apply the patches that remove them."""
    from pipeline.ci import patches
    from pipeline.textfiles import printable

    if apply and not issues:
        raise UserError("Name the issues whose patches to apply: torchscrub fixes --apply N")
    opened = open_store(store, settings(config_file))
    patched = patches.on_offer(opened)
    keys = [stored_issue(opened, issue) for issue in issues] if issues else [finding.key for finding in patched]
    offered = [(finding, finding.ci.patch) for finding in patched if finding.key in keys and finding.ci.patch]
    if lacking := set(keys) - {finding.key for finding, _ in offered}:
        raise UserError(f"Issue {min(lacking).number} has no trivial fix. To list those that do: torchscrub fixes")
    if not offered:
        say("No trivial fix is on offer. Sweeps look for them in the checkouts that ci.checkouts names.")
    for finding, patch in offered:
        if apply:
            patches.apply(patch)
            say(f"The patch for {finding.key} is in {patch.checkout}. Nothing was committed.")
        elif issues:
            sys.stdout.write(patch.diff)
        else:
            print(printable(f"{finding.key}  {patches.state_of(patch)}  {finding.ci.trivial_fix}"))
