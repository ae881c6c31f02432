"""The commands that decide on proposals and post them."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.common import ConfigOption, StoreOption, maintainer, open_store, say, settings, stored_issue
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.actions.deciding import Decided
    from pipeline.actions.posting import Summary
    from pipeline.config import Config
    from store.proposals import Proposal
    from store.store import Store

app = typer.Typer()

Issues = Annotated[list[str] | None, typer.Argument(metavar="[ISSUE]...", help="Numbers, OWNER/NAME#NUMBER or URLs.")]
Verdicts = Annotated[list[str] | None, typer.Option("--verdict", metavar="VERDICT", help="Those with this verdict.")]
Labels = Annotated[list[str] | None, typer.Option("--label", metavar="LABEL", help="Those with this label.")]
Everything = Annotated[bool, typer.Option("--all", help="All that are preselected.")]
By = Annotated[str | None, typer.Option("--by", metavar="NAME", help="Who decides. Comments show this name.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print every call, and send nothing.")]


@app.command()
def proposals(
    issues: Issues = None,
    verdict: Verdicts = None,
    label: Labels = None,
    by: By = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List the proposals that wait for a decision, or show the named ones in full."""
    from pipeline.actions.deciding import preview
    from pipeline.actions.selecting import matching

    loaded = settings(config)
    opened = open_store(store, loaded)
    for each in _named(opened, issues) if issues else matching(opened, verdict or (), label or ()):
        state = "preselected" if each.preselected and each.state == "proposed" else each.state
        actions = "; ".join(each.actions.describe())
        _show("\t".join([str(each.key), each.verdict, state, actions, each.problem or each.why]).rstrip())
        if issues:
            for part in filter(None, (each.fix_note, preview(each, loaded, _name(by, loaded)))):
                _show(f"\n{part}\n")


@app.command()
def approve(
    issues: Issues = None,
    verdict: Verdicts = None,
    label: Labels = None,
    everything: Everything = False,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Your own words, to open each comment.")] = None,
    close: Annotated[
        bool | None, typer.Option("--close/--no-close", help="Take a closure that is offered, or leave one out.")
    ] = None,
    by: By = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Approve proposals for posting. A filter takes only those that are preselected."""
    from pipeline.actions import deciding

    if close and not issues:
        raise UserError("--close needs the issues named one by one.")
    loaded = settings(config)
    opened, now = open_store(store, loaded), datetime.now(UTC)
    tickets = [each.ticket for each in _chosen(opened, issues, verdict, label, everything)]
    decided = deciding.approve(opened, loaded, tickets, _name(by, loaded), now, note=note, close=close)
    if warning := deciding.closure_warning(decided.done, loaded, now.date()):
        say(f"Warning: {warning} `torchscrub reject` takes an approval back.")
    if decided.done:
        count = deciding.counted(len(decided.done), "proposal")
        say(f"Approved {count}: {deciding.tally(decided.done)}. `torchscrub post` sends what is approved.")
    _fail_if_refused(decided)


@app.command()
def reject(
    issues: Issues = None,
    verdict: Verdicts = None,
    label: Labels = None,
    everything: Everything = False,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="For the audit log. It is not posted.")] = "",
    by: By = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Reject proposals, or take approvals back. A filter takes only those that are preselected."""
    from pipeline.actions import deciding

    loaded = settings(config)
    opened = open_store(store, loaded)
    tickets = [each.ticket for each in _chosen(opened, issues, verdict, label, everything)]
    decided = deciding.reject(opened, tickets, _name(by, loaded), datetime.now(UTC), reason)
    if decided.done:
        say(f"Rejected {deciding.counted(len(decided.done), 'proposal')}.")
    _fail_if_refused(decided)


@app.command()
def post(
    dry_run: DryRun = False,
    retry: Annotated[bool, typer.Option("--retry", help="Also send what GitHub refused before.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Send what is approved to GitHub, each action once. It can be stopped at any moment, and run again."""
    from pipeline.actions import deciding, posting
    from pipeline.sources.github.client import duration
    from store.proposals import State

    loaded = settings(config)
    opened, now = open_store(store, loaded), datetime.now(UTC)
    failed = opened.proposals.current([State.FAILED])
    if retry and not dry_run:
        deciding.retry(opened, [each.ticket for each in failed], _name(None, loaded), now)
    queue = opened.proposals.queue() + (failed if retry and dry_run else [])
    if failed and not retry:
        say(f"{deciding.counted(len(failed), 'proposal')} failed earlier. Add --retry to try again.")
    if not queue:
        say("Nothing is waiting to be posted.")
        return
    seconds = posting.pace_of(opened, loaded, now).time_for(posting.writes_left(queue), now.timestamp())
    say(f"{deciding.counted(len(queue), 'issue')} in the queue, which takes at least {duration(seconds)}.")
    if dry_run:
        _show("\n".join(posting.dry_run(opened, queue)))
    else:
        _conclude(posting.post(opened, loaded, say))


@app.command()
def undo(
    issues: Annotated[list[str], typer.Argument(metavar="ISSUE...", help="Numbers, OWNER/NAME#NUMBER or URLs.")],
    dry_run: DryRun = False,
    by: By = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Take back the latest post to each issue: reopen it, restore its labels and remove our comment."""
    from dataclasses import replace

    from pipeline.actions import deciding, posting
    from pipeline.actions.selecting import latest_post
    from store.proposals import State

    loaded = settings(config)
    opened = open_store(store, loaded)
    posts = [latest_post(opened, key) for key in dict.fromkeys(stored_issue(opened, each) for each in issues)]
    if dry_run:
        _show("\n".join(posting.dry_run(opened, [replace(each, state=State.UNDOING) for each in posts])))
        return
    posting.require_access()
    tickets = [each.ticket for each in posts if each.state != State.UNDOING]
    decided = deciding.undo(opened, tickets, _name(by, loaded), datetime.now(UTC))
    refused = {each.key for each in decided.refused}
    summary = posting.post(opened, loaded, say, only={each.id for each in posts if each.key not in refused})
    _fail_if_refused(decided)
    _conclude(summary)


@app.command()
def audit(
    issue: Annotated[str | None, typer.Argument(metavar="[ISSUE]", help="Only this issue's entries.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Print the log of every edit, decision and write to GitHub."""
    opened = open_store(store, settings(config))
    for entry in opened.proposals.audit(stored_issue(opened, issue) if issue else None):
        detail = entry.detail.partition("\n")[0]
        _show("\t".join([f"{entry.at:%Y-%m-%dT%H:%M:%SZ}", str(entry.key), entry.event, entry.actor, detail]).rstrip())


def _show(text: str) -> None:
    from pipeline.textfiles import printable

    print(printable(text))


def _name(by: str | None, config: "Config") -> str:
    return by or config.actions.maintainer or maintainer()


def _named(store: "Store", references: list[str]) -> list["Proposal"]:
    keys = list(dict.fromkeys(stored_issue(store, each) for each in references))
    found = store.proposals.get(keys)
    if missing := set(keys) - {each.key for each in found}:
        raise UserError(f"{min(missing)} has no proposal yet. Sweep it first.")
    return found


def _chosen(
    store: "Store", issues: list[str] | None, verdicts: list[str] | None, labels: list[str] | None, everything: bool
) -> list["Proposal"]:
    from pipeline.actions.deciding import counted
    from pipeline.actions.selecting import matching

    if bool(issues) == bool(verdicts or labels or everything):
        raise UserError("Either name the issues, or choose them with --verdict, --label or --all.")
    if issues:
        return _named(store, issues)
    found = matching(store, verdicts or (), labels or ())
    chosen = [each for each in found if each.preselected]
    if left := len(found) - len(chosen):
        say(f"Left out {counted(left, 'proposal')} that must be named one by one. `torchscrub proposals` says why.")
    if not found:
        say("No waiting proposal matches.")
    return chosen


def _fail_if_refused(decided: "Decided") -> None:
    if decided.refused:
        raise UserError("\n".join(f"{each.key}: {each.reason}" for each in decided.refused))


def _conclude(summary: "Summary") -> None:
    from collections import Counter

    counts = Counter(each.state.value for each in summary.finished) + Counter(failed=len(summary.failed))
    say(f"Done: {', '.join(f'{count} {state}' for state, count in counts.items()) or 'another process sent it all'}.")
    if summary.failed:
        raise typer.Exit(1)
