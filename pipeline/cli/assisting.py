"""`--assist` and `--dry-run`, which `sweep` and `scrub` share."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.common import say
from pipeline.errors import UserError
from pipeline.quantities import counted

if TYPE_CHECKING:
    from pipeline.config import Config
    from pipeline.config.assist import AssistConfig
    from pipeline.proposers.assist.agenda import Assisted
    from pipeline.proposers.assist.endpoint import Endpoint
    from pipeline.sweep.sweep import SweepResult
    from store.issues import IssueKey
    from store.store import Store

AssistOption = Annotated[
    bool, typer.Option("--assist", help="Ask the configured model for the scripts that are missing.")
]
DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="With --assist: print what would be sent, and ask nothing.")
]

_MOST_FAILURES = 5


def model_to_ask(config: "Config", assist: bool, dry_run: bool, run: bool = True) -> "Endpoint | None":
    if dry_run and not assist:
        raise UserError("--dry-run goes with --assist. A sweep itself never posts anything.")
    if dry_run or not assist:
        return None
    if not run:
        raise UserError("--assist has to run the model's scripts, and so does not go with --no-run.")
    from pipeline.proposers.assist.endpoint import take_endpoint

    return take_endpoint(config.assist)


def conclude(store: "Store", config: "Config", result: "SweepResult", dry_run: bool) -> None:
    """After a sweep: what the model was asked, or would have been."""
    if dry_run:
        _print_requests(store, result.keys, result.releases, config.assist)
    elif result.assisted:
        _summarize(result.assisted, config.assist)


def _print_requests(
    store: "Store", keys: Sequence["IssueKey"], releases: Sequence[str], config: "AssistConfig"
) -> None:
    from pipeline.proposers.assist.agenda import next_requests
    from pipeline.textfiles import printable

    issues = tokens = 0
    for key, request in next_requests(store, keys, releases, config):
        if tokens + request.most_tokens > config.sweep_tokens:
            say("assist.sweep_tokens would leave the other issues for a later sweep.")
            break
        if not issues:
            print(f"=== The instructions, which go with every request\n{request.instructions}\n")
        turn = f"try {len(request.earlier) + 1}, after the earlier ones, " if request.earlier else ""
        print(f"=== {key}: {turn}about {request.input_tokens:,} tokens\n{printable(request.prompt)}\n")
        issues, tokens = issues + 1, tokens + request.input_tokens
    most = min(config.sweep_tokens, issues * config.issue_tokens)
    say(
        f"Nothing was sent. {config.model or 'A model'} would be asked about {counted(issues, 'issue')}, in about "
        f"{tokens:,} tokens. With answers and further tries, the budgets allow at most {most:,}."
    )


def _summarize(assisted: "Assisted", config: "AssistConfig") -> None:
    from store.exchanges import ReplyEnding

    exchanges, replies = assisted.exchanges, [exchange.reply for exchange in assisted.exchanges]
    if replies and all(reply.ending == ReplyEnding.UNUSABLE for reply in replies):
        raise UserError(f"The sweep is saved, but {config.model} could not be asked: {replies[-1].text}")
    if replies:
        issues, tokens = len({exchange.key for exchange in exchanges}), sum(reply.tokens for reply in replies)
        asked = f"{counted(issues, 'issue')}, in {counted(len(replies), 'request')} and {tokens:,} tokens"
        say(f"Asked {config.model} about {asked}. Its scripts settled {assisted.settled:,}.")
    elif not assisted.left:
        say(f"There was nothing new to ask {config.model}. It is asked only about what `report --needs-help` lists.")
    failures = Counter(reply.text for reply in replies if not reply.ending.is_the_models)
    for cause, count in failures.most_common(_MOST_FAILURES):
        say(f"{counted(count, 'request')} failed: {cause}")
    if assisted.too_costly:
        say(f"For {counted(assisted.too_costly, 'issue')}, the next try would not fit into assist.issue_tokens.")
    if assisted.left:
        say(
            f"A failed request, assist.sweep_tokens or --budget left {counted(assisted.left, 'issue')} "
            "for the next sweep with --assist."
        )
