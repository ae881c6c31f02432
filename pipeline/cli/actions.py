"""The commands that decide on proposals."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.common import ConfigOption, StoreOption, open_store, say, settings
from pipeline.cli.deciders import (
    AsJson,
    By,
    InBatch,
    Issues,
    fail_if_refused,
    name_of,
    named,
    require_issues_or_batch,
    show,
)
from pipeline.errors import UserError
from pipeline.quantities import counted

if TYPE_CHECKING:
    from pipeline.actions.deciding import Decided
    from pipeline.actions.record import Distrust
    from store.proposals import Proposal
    from store.store import Store

app = typer.Typer()

Verdicts = Annotated[list[str] | None, typer.Option("--verdict", metavar="VERDICT", help="Those with this verdict.")]
Labels = Annotated[list[str] | None, typer.Option("--label", metavar="LABEL", help="Those with this label.")]
Everything = Annotated[bool, typer.Option("--all", help="All that are preselected.")]


@app.command()
def proposals(
    issues: Issues = None,
    verdict: Verdicts = None,
    label: Labels = None,
    state: Annotated[
        list[str] | None, typer.Option("--state", metavar="STATE", help="Those in this state, such as rejected.")
    ] = None,
    by: By = None,
    as_json: AsJson = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List the proposals that wait for a decision, or show the named ones in full."""
    from pipeline.actions.deciding import preview
    from pipeline.actions.drafting import catch_up
    from pipeline.actions.record import distrust
    from pipeline.actions.selecting import matching
    from pipeline.cli import documents

    loaded = settings(config)
    opened, name = open_store(store, loaded), name_of(by, loaded)
    catch_up(opened, loaded, datetime.now(UTC))
    found = named(opened, issues) if issues else matching(opened, verdict or (), label or (), state or ())
    found = distrust(opened, loaded).applied_to(found)
    if as_json:
        documents.print_document(
            {"proposals": [documents.of_proposal(one, preview(one, loaded, name)) for one in found]}
        )
        return
    titles = {issue.key: " ".join(issue.title.split()) for issue in opened.issues.get([one.key for one in found])}
    for proposal in found:
        standing = "preselected" if proposal.preselected and proposal.state == "proposed" else proposal.state
        remark = " ".join((proposal.reason or proposal.problem or proposal.why).split())
        actions = "; ".join(proposal.actions.describe())
        show("\t".join([str(proposal.key), titles[proposal.key], proposal.verdict, standing, actions, remark]).rstrip())
        if issues:
            for part in filter(None, (proposal.fix_note, preview(proposal, loaded, name))):
                show(f"\n{part}\n")
            if proposal.set_aside:
                show(f"\nWritten by a maintainer for an earlier draft, and not posted:\n\n{proposal.set_aside}\n")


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
    as_json: AsJson = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Approve proposals for posting. A filter takes only those that are preselected."""
    from pipeline.actions import deciding
    from pipeline.actions.record import distrust
    from store.outbox import Outbox

    if close and not issues:
        raise UserError("--close needs the issues named one by one.")
    loaded = settings(config)
    opened, now = open_store(store, loaded), datetime.now(UTC)
    chosen = _chosen(opened, issues, verdict, label, everything, distrust(opened, loaded))
    tickets = [proposal.ticket for proposal in chosen]
    decided = deciding.approve(opened, loaded, tickets, name_of(by, loaded), now, note=note, close=close)
    if warning := deciding.closure_warning(decided.done, loaded, now.date()):
        say(f"Warning: {warning} `torchscrub take-back --batch last` returns them to review.")
    batch = Outbox(opened.database).batch_of(decided.done[0].id) if decided.done else None
    if decided.done:
        count, tally = counted(len(decided.done), "proposal"), deciding.tally(decided.done)
        say(f"Approved {count} as batch {batch}: {tally}. `torchscrub post` sends what is approved.")
    _conclude(decided, as_json, batch=batch)


@app.command()
def reject(
    issues: Issues = None,
    verdict: Verdicts = None,
    label: Labels = None,
    everything: Everything = False,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Shown with the proposal. It is not posted.")] = "",
    by: By = None,
    as_json: AsJson = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Reject proposals, approved or not. A filter takes only those that were drafted as preselected."""
    from pipeline.actions import deciding

    loaded = settings(config)
    opened = open_store(store, loaded)
    tickets = [proposal.ticket for proposal in _chosen(opened, issues, verdict, label, everything)]
    decided = deciding.reject(opened, tickets, name_of(by, loaded), datetime.now(UTC), reason)
    if decided.done:
        say(f"Rejected {counted(len(decided.done), 'proposal')}.")
    _conclude(decided, as_json)


@app.command("take-back")
def take_back(
    issues: Issues = None,
    batch: InBatch = None,
    by: By = None,
    as_json: AsJson = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Return approved, rejected or undone proposals to review. It works while posting runs."""
    from pipeline.actions import batches, taking_back

    require_issues_or_batch(issues, batch)
    loaded = settings(config)
    opened, name, now = open_store(store, loaded), name_of(by, loaded), datetime.now(UTC)
    if batch is None:
        decided = taking_back.return_to_review(opened, loaded, named(opened, issues or []), name, now)
    else:
        number = batches.find(opened, batch).number
        decided = batches.return_to_review(opened, loaded, number, name, now)
        say(f"Batch {number} now has {batches.standing(batches.find(opened, str(number)))}.")
    say(f"Returned {counted(len(decided.done), 'proposal')} to review.")
    _conclude(decided, as_json)


def _chosen(
    store: "Store",
    issues: list[str] | None,
    verdicts: list[str] | None,
    labels: list[str] | None,
    everything: bool,
    distrust: "Distrust | None" = None,
) -> list["Proposal"]:
    from pipeline.actions.selecting import matching

    if bool(issues) == bool(verdicts or labels or everything):
        raise UserError("Either name the issues, or choose them with --verdict, --label or --all.")
    if issues:
        return named(store, issues)
    found = matching(store, verdicts or (), labels or ())
    if distrust:
        for sentence in sorted({distrust.reasons[one.id] for one in found if one.id in distrust.reasons}):
            say(sentence)
        found = distrust.applied_to(found)
    chosen = [proposal for proposal in found if proposal.preselected]
    if left := len(found) - len(chosen):
        say(f"Left out {counted(left, 'proposal')} that must be named one by one. `torchscrub proposals` says why.")
    if not found:
        say("No waiting proposal matches.")
    return chosen


def _conclude(decided: "Decided", as_json: bool, **more: object) -> None:
    from pipeline.cli import documents

    if as_json:
        documents.print_document({**documents.of_decision(decided), **more})
    fail_if_refused(decided)
