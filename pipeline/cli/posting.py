"""The commands that post, stop and undo, and that show what was done."""

import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import options
from pipeline.cli.common import ConfigOption, StoreOption, open_store, say, settings, stored_issue
from pipeline.cli.deciders import AsJson, By, InBatch, Issues, fail_if_refused, name_of, require_issues_or_batch, show
from pipeline.errors import UserError
from pipeline.quantities import counted

if TYPE_CHECKING:
    from pipeline.actions.deciding import Decided
    from pipeline.actions.posting import Summary
    from store.proposals import Proposal
    from store.store import Store

app = typer.Typer()

DryRun = Annotated[bool, typer.Option("--dry-run", help="Print every call, and send nothing.")]
_LOOK_SECONDS = 0.2
_PAGE = 100
_LARGEST = 10**9  # keeps the product of --limit and --page within the store's integers


@app.command()
def post(
    batch: InBatch = None,
    dry_run: DryRun = False,
    retry: Annotated[bool, typer.Option("--retry", help="Also send what GitHub refused before.")] = False,
    only_failed: Annotated[bool, typer.Option("--retry-only", help="Send only what GitHub refused before.")] = False,
    as_json: AsJson = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Send what is approved to GitHub, each action once. It can be stopped at any moment, and run again."""
    from pipeline.actions import batches, deciding, posting
    from pipeline.quantities import duration
    from store.proposals import State

    loaded = settings(config)
    opened, now, retry = open_store(store, loaded), datetime.now(UTC), retry or only_failed
    failed, queue = opened.proposals.current([State.FAILED]), [] if only_failed else opened.proposals.queue()
    if batch is not None:
        members = {proposal.id for proposal in batches.members(opened, batches.find(opened, batch).number)}
        failed, queue = [one for one in failed if one.id in members], [one for one in queue if one.id in members]
    if failed and not retry:
        say(f"{counted(len(failed), 'proposal')} failed earlier. Add --retry to try again.")
    elif dry_run:
        queue += failed
    elif failed:
        posting.require_access()
        queue += deciding.retry(opened, [proposal.ticket for proposal in failed], name_of(None, loaded), now).done
    if queue:
        seconds = posting.pace_of(opened, loaded, now).time_for(posting.writes_left(queue), now.timestamp())
        say(f"{counted(len(queue), 'issue')} in the queue, which takes at least {duration(seconds)}.")
    else:
        say("Nothing is waiting to be posted.")
    if dry_run or not queue:
        _show_calls(opened, queue, as_json)
    else:
        _conclude(opened, posting.post(opened, loaded, say, only={proposal.id for proposal in queue}), as_json)


@app.command()
def stop(by: By = None, as_json: AsJson = False, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Stop posting after the issue in hand, wherever it was started. The rest stays approved."""
    from pipeline.actions.background import posting_status, stop_posting
    from pipeline.actions.dispatch import Dispatch
    from pipeline.cli import documents

    loaded = settings(config)
    opened = open_store(store, loaded)
    stopped, dispatch = stop_posting(opened, name_of(by, loaded)), Dispatch(opened)
    say("Stopping after the issue in hand." if stopped else "Nothing is being posted.")
    # Whoever starts new work meanwhile clears the name, and that work is not ours to wait for.
    while dispatch.is_running() and dispatch.read().stopped_by:
        time.sleep(_LOOK_SECONDS)
    if queued := posting_status(opened, loaded, datetime.now(UTC)).queued:
        choices = "`torchscrub post` goes on, and `torchscrub take-back --batch last` returns a batch to review."
        say(f"Left in the queue: {counted(queued, 'proposal')}. {choices}")
    if as_json:
        documents.print_document({"stopped": stopped, "queued": queued})


@app.command()
def undo(
    issues: Issues = None,
    batch: InBatch = None,
    dry_run: DryRun = False,
    by: By = None,
    as_json: AsJson = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Take back the latest post to each issue: reopen it, restore its labels and remove our comment.

    For a batch, what is not posted yet goes back to review.
    """
    from pipeline.actions import batches, deciding, posting
    from pipeline.actions.selecting import latest_post
    from store.proposals import State

    require_issues_or_batch(issues, batch)
    loaded = settings(config)
    opened, name, now = open_store(store, loaded), name_of(by, loaded), datetime.now(UTC)
    number = None if batch is None else batches.find(opened, batch).number
    if number is None:
        posts = [latest_post(opened, key) for key in dict.fromkeys(stored_issue(opened, one) for one in issues or ())]
    else:
        posts = [one for one in batches.members(opened, number) if one.can_undo or one.state == State.UNDOING]
    if dry_run:
        _show_calls(opened, [replace(proposal, state=State.UNDOING) for proposal in posts], as_json)
        return
    if posts:
        posting.require_access()
    if number is None:
        decided = deciding.undo(opened, [one.ticket for one in posts if one.state != State.UNDOING], name, now)
        refused = {refusal.key for refusal in decided.refused}
        own = {proposal.id for proposal in posts if proposal.key not in refused}
    else:
        taken_back, decided = batches.undo(opened, number, name, now)
        own = batches.undoing(opened, number)
        say(f"Batch {number}: returned {len(taken_back.done):,} to review, and has {len(own):,} to undo.")
    _conclude(opened, posting.post(opened, loaded, say, only=own), as_json, decided)


@app.command()
def batches(as_json: AsJson = False, store: StoreOption = None, config: ConfigOption = None) -> None:
    """List what was approved in one step, the latest first, and where each batch stands."""
    from pipeline.actions.batches import standing
    from pipeline.cli import documents
    from store.outbox import Outbox

    found = Outbox(open_store(store, settings(config)).database).batches()
    if as_json:
        documents.print_document({"batches": [documents.of_batch(batch) for batch in found]})
        return
    for batch in found:
        show(f"{batch.number}\t{batch.approved_at:%Y-%m-%dT%H:%M:%SZ}\t{batch.approved_by}\t{standing(batch)}")


@app.command()
def audit(
    issue: Annotated[str | None, typer.Argument(metavar="[ISSUE]", help="Only this issue's entries.")] = None,
    event: Annotated[list[str] | None, typer.Option("--event", metavar="EVENT", help="Such as rejected.")] = None,
    by: Annotated[str | None, typer.Option("--by", metavar="NAME", help="Only what this person did.")] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="From the start of this day, in UTC.")] = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Only entries whose detail has this.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, max=_LARGEST, metavar="COUNT", help="Entries on a page.")] = None,
    page: Annotated[int | None, typer.Option(min=1, max=_LARGEST, metavar="N", help="1 has the latest.")] = None,
    as_json: AsJson = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Print the log of every edit, decision and write to GitHub, oldest first."""
    from pipeline.cli import documents
    from pipeline.textfiles import tidy
    from store.audit import AuditFilter, AuditLog
    from store.proposals import Event

    if unknown := set(event or ()) - set(Event):
        raise UserError(f"There is no event {min(unknown)!r}. Choose from {', '.join(Event)}.")
    start = options.moment("--since", since)
    if start and len(since or "") <= len("2026-03-31"):
        start = start.replace(hour=0, minute=0, second=0)
    opened = open_store(store, settings(config))
    repo, number = stored_issue(opened, issue) if issue else (None, None)
    chosen = AuditFilter(repo, number, tuple(map(Event, event or ())), by and tidy(by), start, search and tidy(search))
    size = limit or (_PAGE if page else None)
    found = AuditLog(opened.database).page(chosen, size, page or 1)
    pages = max(1, -(-found.total // size)) if size else 1
    if size:
        say(f"Page {page or 1:,} of {pages:,}, counted from the latest. {found.total:,} entries match.")
    if as_json:
        entries = [documents.of_entry(entry) for entry in found.entries]
        documents.print_document({"entries": entries, "total": found.total, "page": page or 1, "pages": pages})
        return
    for entry in found.entries:
        detail = entry.detail.partition("\n")[0]
        show("\t".join([f"{entry.at:%Y-%m-%dT%H:%M:%SZ}", str(entry.key), entry.event, entry.actor, detail]).rstrip())


def _show_calls(store: "Store", proposals: list["Proposal"], as_json: bool) -> None:
    from pipeline.actions.posting import Summary, dry_run
    from pipeline.cli import documents

    calls = dry_run(store, proposals)
    if as_json:
        documents.print_document(documents.of_posting(Summary(), len(store.proposals.queue()), calls))
    elif calls:
        show("\n".join(calls))


def _conclude(store: "Store", summary: "Summary", as_json: bool, decided: "Decided | None" = None) -> None:
    from pipeline.actions.trouble import Cause
    from pipeline.cli import documents

    queued, trouble = len(store.proposals.queue()), summary.trouble
    if as_json:
        documents.print_document(documents.of_posting(summary, queued))
    counts = Counter(proposal.state.value for proposal in summary.finished) + Counter(failed=len(summary.failed))
    outcome = ", ".join(f"{count} {state}" for state, count in counts.items()) or "nothing sent"
    left = f" Left in the queue: {counted(queued, 'proposal')}." if queued else ""
    say(f"{f'Stopped by {summary.stopped_by}' if summary.stopped_by else 'Done'}: {outcome}.{left}")
    if trouble and trouble.cause in (Cause.TOKEN, Cause.RATE_LIMIT):
        raise UserError(str(trouble))
    if trouble:
        say(str(trouble))
    if decided:
        fail_if_refused(decided)
    if summary.failed:
        raise typer.Exit(1)
