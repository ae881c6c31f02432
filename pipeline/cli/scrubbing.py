"""The commands for one issue or one file: `scrub`, `bisect`, and a maintainer's word on a script."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import assisting, options
from pipeline.cli.common import ConfigOption, StoreOption, err, maintainer, open_store, out, say, settings, stored_issue
from pipeline.cli.sweeps import (
    AsOfOption,
    FromOption,
    NoMinimizeOption,
    ReleasesOption,
    advise_a_release,
    load_file,
    warn_of_newer_release,
)
from pipeline.errors import UserError
from store.culprits import Depth

if TYPE_CHECKING:
    from pipeline.config import Config
    from store.findings import Finding
    from store.issues import IssueKey
    from store.store import Store

app = typer.Typer()

IssueArgument = Annotated[str, typer.Argument(metavar="NUMBER|URL", show_default=False)]
ToOption = Annotated[Depth | None, typer.Option(case_sensitive=False, help="How far to bisect. Default: history.to.")]
_UPSTREAM = "pytorch/pytorch"


def _bring(store: "Store", config: "Config", reference: str, repo: str | None) -> "IssueKey":
    """A bare number means the stored issue, if there is one. Anything else is fetched."""
    from pipeline.sources.references import parse_reference

    named, number = parse_reference(reference)
    if not (named or repo) and store.issues.numbered(number):
        say("Using the copy in the store. Give the URL or --repo to fetch it again.")
        return stored_issue(store, reference)
    from pipeline.sources.github.sync import fetch_issues

    keys = fetch_issues(store, config, named or repo or _UPSTREAM, [number], say)
    if not keys:
        raise UserError(f"{named or repo or _UPSTREAM} has no issue {number}.")
    return keys[0]


@app.command()
def scrub(
    issue: IssueArgument,
    repo: Annotated[str | None, typer.Option(metavar="OWNER/NAME", help=f"Default: {_UPSTREAM}.")] = None,
    file: FromOption = None,
    releases: ReleasesOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the issue's row of the report.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print only its card, as Markdown.")] = False,
    no_minimize: NoMinimizeOption = False,
    reverify: Annotated[bool, typer.Option("--reverify", help="Run it even if a comment confirmed it lately.")] = False,
    as_of: AsOfOption = None,
    to: ToOption = None,
    assist: assisting.AssistOption = False,
    dry_run: assisting.DryRunOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Take one issue from start to finish, and explain the verdict."""
    from pipeline.reports import answers, card
    from pipeline.reports.edits import why_discounted
    from pipeline.reports.explanation import print_finding
    from pipeline.reports.wording import build_title
    from pipeline.sources.references import parse_reference
    from pipeline.sweep.loading import select
    from pipeline.sweep.options import SweepOptions
    from pipeline.sweep.progress import Reporter
    from pipeline.sweep.sweep import sweep
    from store.questions import Questions

    parse_reference(issue)
    chosen, day = settings(config), options.moment("--as-of", as_of)
    if as_json and (dry_run or markdown):
        raise UserError(f"{'--dry-run' if dry_run else '--markdown'} prints text, and so does not go with --json.")
    model = assisting.model_to_ask(chosen, assist, dry_run)
    how = SweepOptions(
        options.releases(releases), True, not no_minimize, reverify, day, alone=False, assist=model, depth=to
    )
    if file:
        opened, keys = load_file(file, store, chosen)
        key = select(opened, keys, [issue], (), None)[0]
    else:
        opened = open_store(store, chosen, create=True)
        key = _bring(opened, chosen, issue, repo)
    result = sweep(opened, chosen, [key], how, f"scrub {key}", Reporter(err))
    [finding], [stored] = opened.findings.get([key]), opened.issues.get([key])
    title, actions = f"{key} {stored.title}", opened.proposals.pending_actions().get(key, ())
    if as_json:
        print(json.dumps(answers.row_of(opened, key)))
    elif markdown:
        print(card.as_markdown(title, card.summary(finding, actions)))
    else:
        print_finding(out, finding, title, chosen.github.torch_repo)
        out.print()
        if finding.diagnosis:  # last, so that it is what stays on the screen
            card.print_card(out, title, card.summary(finding, actions))
        elif actions:
            out.print(f"Proposed: {', '.join(actions)}. Nothing is posted until you approve it.")
    edit = Questions(opened.database).last_edit(key)
    if edit.script and (why := why_discounted(edit.script, finding)):
        say(f"The script that {edit.by} saved decides nothing. {why}")
    for found in opened.builds.get([key]):
        if found.release in result.builds and not markdown:
            out.print()
            print_finding(out, found.finding, build_title(found.build), chosen.github.torch_repo, script=False)
    _explain_no_culprit(finding, to)
    advise_a_release(result)
    if finding.blocked.flags:
        say(f"To run the script in the sandbox as it stands: torchscrub allow {key.number}")
    warn_of_newer_release(finding.measured.current, chosen)
    assisting.conclude(opened, chosen, result, dry_run)


@app.command()
def bisect(
    file: Annotated[Path, typer.Argument(metavar="FILE", show_default=False)],
    releases: ReleasesOption = None,
    error: Annotated[str | None, typer.Option(metavar="TEXT", help="The error that is the bug.")] = None,
    reported: Annotated[str | None, typer.Option(metavar="V", help="Start at this release, not the newest.")] = None,
    allow: Annotated[bool, typer.Option("--allow", help="Run it although the safety review flags it.")] = False,
    to: ToOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Find the releases in which a script began and ceased to fail."""
    from pipeline.execution.executor import open_executor
    from pipeline.history.stage import check_means
    from pipeline.reports import answers
    from pipeline.reports.explanation import print_finding
    from pipeline.scripts.demands import compiles
    from pipeline.sources.script_files import read_script_file
    from pipeline.sweep import single_script

    chosen, ladder = settings(config), options.releases(releases)
    start = next((release for release in options.releases(reported) if release[0].isdigit()), None)
    repro = single_script.read_script(read_script_file(file), file.name, allowed=allow)
    opened = open_store(store, chosen, create=True)
    depth = to or chosen.history.to
    check_means(chosen, depth)
    with open_executor(chosen, opened, say, lingers=True) as executor:
        executor.choose(ladder, early=not compiles(repro.script))
        finding = single_script.bisect(executor, repro, error, start, depth)
    if as_json:
        print(json.dumps(answers.of_bisection(finding)))
    else:
        print_finding(out, finding, file.name, chosen.github.torch_repo, script=False)
    _explain_no_culprit(finding, to)
    warn_of_newer_release(finding.measured.current, chosen)


def _explain_no_culprit(finding: "Finding", to: Depth | None) -> None:
    if to not in (None, Depth.RELEASE) and not finding.culprits:
        say(f"Bisecting to the {to} needs a decided script, with one release that has the bug and one that passes.")


def _rule(references: list[str], folder: Path | None, config: Path | None, ruling: str) -> None:
    from pipeline.actions.drafting import catch_up
    from store.findings import Ruling

    chosen = settings(config)
    store = open_store(folder, chosen)
    keys = [stored_issue(store, reference) for reference in references]
    held = {
        finding.key: finding.repro.script
        for finding in store.findings.get(keys)
        if finding.blocked.flags and finding.repro
    }
    if free := [str(key) for key in keys if key not in held]:
        raise UserError(f"The safety review holds no script of {', '.join(free)}.")
    for key, script in held.items():
        store.issues.rule(key, script, Ruling(ruling), maintainer(), datetime.now(UTC))
    catch_up(store, chosen, datetime.now(UTC), keys)
    say("Recorded, for exactly this text. The next sweep acts on it.")


IssuesArgument = Annotated[list[str], typer.Argument(metavar="N...", show_default=False)]


@app.command()
def allow(issues: IssuesArgument, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Let scripts that the safety review holds run in the sandbox. Read them first, with scrub."""
    _rule(issues, store, config, "allow")


@app.command()
def skip(issues: IssuesArgument, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Never run these held scripts, and stop asking."""
    _rule(issues, store, config, "skip")


@app.command()
def edit(
    issue: IssueArgument,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE|-]", help="Leave out to use the issue's own.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Have sweeps run your script in place of an issue's."""
    from pipeline.actions.drafting import catch_up
    from pipeline.sources.script_files import read_script_file
    from pipeline.sweep.single_script import read_script
    from store.questions import Questions

    script = read_script(read_script_file(file), file.name, allowed=True).script if file else None
    chosen = settings(config)
    opened = open_store(store, chosen)
    key = stored_issue(opened, issue)
    earlier = Questions(opened.database).last_edit(key)
    opened.issues.set_script(key, script, maintainer(), datetime.now(UTC))
    catch_up(opened, chosen, datetime.now(UTC), [key])
    if earlier.script not in (None, script) and earlier.by != maintainer():
        say(
            f"This replaces the script that {earlier.by} saved on {earlier.at:%Y-%m-%d}, which was:\n\n{earlier.script}"
        )
    say("Recorded. Nothing is proposed for the issue until the next sweep has acted on it.")
