"""What there is to ask a model, by what the store holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pipeline.config.assist import AssistConfig
from pipeline.proposers.assist.conversation import Conversation
from pipeline.proposers.assist.requests import Request
from pipeline.proposers.dossier import read_dossier
from pipeline.proposers.wanted import needing_help
from store.exchanges import Exchange
from store.issues import IssueKey
from store.store import Store


def open_conversations(store: Store, keys: Sequence[IssueKey], config: AssistConfig) -> list[Conversation]:
    """Those with a try left, or with an answer that a killed sweep did not get to prove. The most promising first."""
    wanted = needing_help(store, keys)
    stored, found = store.exchanges.of(wanted), {}
    for page in store.findings.pages(wanted):
        for finding in page:
            conversation = Conversation.about(finding, stored.get(finding.key, ()), config)
            if not conversation.is_over or conversation.untried([attempt.submission for attempt in finding.attempts]):
                found[finding.key] = conversation
    return [found[key] for key in wanted if key in found]


def next_requests(
    store: Store, keys: Sequence[IssueKey], releases: Sequence[str], config: AssistConfig
) -> Iterator[tuple[IssueKey, Request]]:
    """What a sweep would send first for each issue, were there no end to the sweep's tokens."""
    for conversation in open_conversations(store, keys, config):
        dossier = read_dossier(store, conversation.key)
        if dossier and (request := conversation.next_request(dossier, releases)):
            yield conversation.key, request


@dataclass(frozen=True)
class Assisted:
    """What came of asking a model in one sweep."""

    exchanges: tuple[Exchange, ...] = ()
    submitted: tuple[IssueKey, ...] = ()  # these need a new finding
    settled: int = 0
    too_costly: int = 0  # issues whose next request would not fit into assist.issue_tokens
    left: int = 0  # issues that the next sweep goes on with
