"""The commands by which a person or a program proposes a script: `dossier`, `submit`, `withdraw` and `mcp`."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli import options
from pipeline.cli.common import ConfigOption, StoreOption, err, maintainer, open_store, out, say, settings, stored_issue
from pipeline.cli.scrubbing import IssueArgument, IssuesArgument
from pipeline.errors import UserError

app = typer.Typer()

ScriptArgument = Annotated[Path, typer.Argument(metavar="FILE|-", show_default=False)]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
SweptReleasesOption = Annotated[
    str | None, typer.Option("--releases", metavar="A,B,C", help="Default: those of the store's last sweep.")
]


@app.command()
def dossier(issues: IssuesArgument, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Print what the author of a script needs, a line of JSON for each issue: its thread, runs and attempts."""
    from pipeline.reports import answers

    opened = open_store(store, settings(config), only_reading=True)
    for found in [answers.dossier_of(opened, stored_issue(opened, issue)) for issue in issues]:
        print(json.dumps(asdict(found)))


@app.command()
def submit(
    issue: IssueArgument,
    file: ScriptArgument,
    by: Annotated[str, typer.Option(metavar="NAME", help="Who submits it.", show_default=False)],
    error: Annotated[str | None, typer.Option(metavar="TEXT", help="The error that is the bug.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that wrote it.")] = None,
    releases: SweptReleasesOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Propose a script for an issue, and see what it proves. Later sweeps keep using it."""
    from pipeline.execution.executor import open_executor
    from pipeline.proposers.submitting import submission_of
    from pipeline.reports import answers
    from pipeline.reports.escaping import one_line
    from pipeline.reports.explanation import print_finding
    from pipeline.sources.script_files import read_script_file
    from pipeline.sweep import single_issue

    chosen, ladder = settings(config), options.releases(releases)
    submission = submission_of(read_script_file(file), by, error, model)
    opened = open_store(store, chosen)
    key = stored_issue(opened, issue)
    with open_executor(chosen, opened, say, lingers=True) as executor:
        single_issue.choose_releases(executor, ladder or single_issue.releases_of(opened))
        single_issue.submit(executor, key, submission)
    answer = answers.of_submission(opened, key, submission)
    if as_json:
        print(json.dumps(answer))
        return
    attempt = answer["submission"]
    out.print(f"Submission {submission.id}: {attempt['verdict'] or 'it does not settle the issue'}", style="bold")
    for sentence in (attempt["reason"], *attempt["notes"]):
        out.print(f"  {one_line(sentence)}", soft_wrap=True)
    out.print()
    print_finding(out, opened.findings.get([key])[0], f"{key} {answer['title']}", script=False)


@app.command()
def withdraw(
    issue: IssueArgument,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID...]", help="Leave out for all of them.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Have sweeps do without scripts that were submitted for an issue."""
    from pipeline.actions.drafting import catch_up

    chosen = settings(config)
    opened = open_store(store, chosen)
    key = stored_issue(opened, issue)
    known = [submission.id for submission in opened.submissions.of(key)]
    if not known:
        raise UserError(f"{key} has no submission.")
    if unknown := [name for name in ids or () if name not in known]:
        raise UserError(f"{key} has no submission {unknown[0]}. It has: {', '.join(known)}.")
    for name in ids or known:
        opened.submissions.withdraw(key, name, maintainer())
    catch_up(opened, chosen, datetime.now(UTC), [key])
    say("Recorded. Nothing is proposed for the issue until the next sweep has acted on it.")


@app.command()
def mcp(releases: SweptReleasesOption = None, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Serve an MCP client over stdio. It can read issues and try scripts, and cannot approve, post or install."""
    from pipeline.mcp_server import serve

    chosen = settings(config)
    serve(open_store(store, chosen), chosen, options.releases(releases), err)
