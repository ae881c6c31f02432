"""The options and helpers that the commands for deciding and for posting share."""

from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.common import maintainer, stored_issue
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.actions.deciding import Decided
    from pipeline.config import Config
    from store.proposals import Proposal
    from store.store import Store

Issues = Annotated[list[str] | None, typer.Argument(metavar="[ISSUE]...", help="Numbers, OWNER/NAME#NUMBER or URLs.")]
By = Annotated[str | None, typer.Option("--by", metavar="NAME", help="Who decides. Comments show this name.")]
InBatch = Annotated[str | None, typer.Option("--batch", metavar="NUMBER|last", help="Those of this batch.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]


def show(text: str) -> None:
    from pipeline.textfiles import printable

    print(printable(text))


def name_of(by: str | None, config: "Config") -> str:
    return by or config.actions.maintainer or maintainer()


def named(store: "Store", references: list[str]) -> list["Proposal"]:
    keys = list(dict.fromkeys(stored_issue(store, reference) for reference in references))
    found = store.proposals.get(keys)
    if missing := set(keys) - {proposal.key for proposal in found}:
        raise UserError(f"{min(missing)} has no proposal yet. Sweep it first.")
    return found


def require_issues_or_batch(issues: list[str] | None, batch: str | None) -> None:
    if bool(issues) == (batch is not None):
        raise UserError("Either name the issues, or a batch with --batch NUMBER or --batch last.")


def fail_if_refused(decided: "Decided") -> None:
    if decided.refused:
        raise UserError("\n".join(f"{refusal.key}: {refusal.reason}" for refusal in decided.refused))
