"""The command by which a maintainer overrules a verdict."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.common import ConfigOption, StoreOption, open_store, say, settings, stored_issue
from pipeline.cli.deciders import By, name_of, show
from pipeline.errors import UserError
from store.overrulings import Judgement, Overruling

if TYPE_CHECKING:
    from pipeline.reports.side_by_side import SideBySide

app = typer.Typer()


@app.command()
def overrule(
    issue: Annotated[str, typer.Argument(metavar="NUMBER|URL", show_default=False)],
    right: Annotated[str | None, typer.Option(metavar="V", help="The output on this release is right.")] = None,
    bug: Annotated[str | None, typer.Option(metavar="V", help="The output on this release is the bug.")] = None,
    expected: Annotated[bool, typer.Option("--expected", help="What the issue reports is no bug.")] = False,
    not_duplicate: Annotated[bool, typer.Option("--not-duplicate", help="It repeats no other issue.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Take back the rulings on it.")] = False,
    by: By = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Say which output is right, or that an issue is expected or no duplicate. With no option, show the outputs."""
    from pipeline.actions.drafting import catch_up
    from pipeline.reports.overruling import on_offer
    from pipeline.reports.side_by_side import side_by_side
    from store.questions import Answer, Questions

    given = sum((right is not None, bug is not None, expected, not_duplicate, clear))
    if given > 1:
        raise UserError("Give one of --right, --bug, --expected, --not-duplicate and --clear.")
    loaded = settings(config)
    opened, name, now = open_store(store, loaded), name_of(by, loaded), datetime.now(UTC)
    key, questions = stored_issue(opened, issue), Questions(opened.database)
    revision = questions.revision(key)
    finding = next(iter(opened.findings.get([key])), None)
    if not finding:
        raise UserError(f"{key} has no finding yet. Sweep it first.")
    shown = side_by_side(opened, finding, loaded.verdict.text_match)
    offers = on_offer(finding, shown, name, loaded.verdict.text_match)
    if not given:
        _print_outputs(shown, offers)
        return
    if clear:
        standing = opened.issues.guidance_on(key)
        answers = [Answer.overruling(key, revision, None)] if standing.overruling else []
        answers += [Answer.not_duplicate(key, revision, False)] if standing.not_duplicate else []
        if not answers:
            raise UserError(f"There is no ruling on {key} to take back.")
    elif not_duplicate:
        answers = [Answer.not_duplicate(key, revision, True)]
    else:
        judgement = Judgement.EXPECTED if expected else Judgement.BUG if right is None else Judgement.RIGHT
        answers = [Answer.overruling(key, revision, _chosen(offers, judgement, right or bug or ""))]
    if conflicts := questions.answer(answers, name, now):
        raise UserError(f"Not saved: {conflicts[0].answered_by} has just answered on {key}.")
    catch_up(opened, loaded, now, [key])
    say("Recorded. Nothing is proposed for the issue until the next sweep has acted on it.")


def _option(offer: Overruling) -> str:
    return f"--{offer.judgement} {offer.release}".rstrip()


def _choices(offers: list[Overruling]) -> str:
    return ", ".join([*map(_option, offers), "--not-duplicate"])


def _chosen(offers: list[Overruling], judgement: Judgement, release: str) -> Overruling:
    """``release`` may name a series, such as 2.6."""
    for offer in offers:
        if offer.judgement == judgement and f"{offer.release}.".startswith(f"{release}."):
            return offer
    raise UserError(f"Its runs do not allow that ruling, or say so already. It can take: {_choices(offers)}.")


def _print_outputs(shown: "SideBySide | None", offers: list[Overruling]) -> None:
    for side in shown.sides if shown else ():
        show(f"torch {side.release}{f': {side.outcome}' if side.outcome else ''}")
        for line in side.lines:
            show(f"  {line.label:<9}{line.text}")
    say(f"It can take: {_choices(offers)}.")
