"""One issue's conversation with one model: how far it has got, and what is to be sent next. Pure."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from pipeline.config.assist import AssistConfig
from pipeline.proposers.assist import prompts
from pipeline.proposers.assist.answers import Answer, Declined, Unreadable, read_answer
from pipeline.proposers.assist.requests import Request
from pipeline.proposers.dossier import Dossier, shown_attempt
from store.exchanges import Exchange
from store.findings import Finding
from store.issues import IssueKey
from store.submissions import Submission


@dataclass(frozen=True)
class Conversation:
    key: IssueKey
    issue_digest: str  # what people have written since is worth a new conversation
    config: AssistConfig
    turns: tuple[Exchange, ...] = ()  # those that the model answered

    @classmethod
    def about(cls, finding: Finding, stored: Iterable[Exchange], config: AssistConfig) -> "Conversation":
        """As far as ``stored``, the issue's exchanges from the oldest on, have taken it."""
        conversation = cls(finding.key, finding.inputs.text, config)
        for exchange in stored:
            if (exchange.issue_digest, exchange.model) == (conversation.issue_digest, config.model):
                conversation = conversation.after(exchange)
        return conversation

    def after(self, exchange: Exchange) -> "Conversation":
        """Of two sweeps that asked for the same turn at once, the first counts."""
        counts = exchange.reply.ending.is_the_models and exchange.turn == len(self.turns) + 1
        return replace(self, turns=(*self.turns, exchange)) if counts else self

    @property
    def answer(self) -> Answer | None:
        """The last one."""
        return read_answer(self.turns[-1]) if self.turns else None

    @property
    def is_over(self) -> bool:
        return len(self.turns) >= self.config.tries or isinstance(self.answer, Declined)

    def untried(self, tried: Collection[str]) -> Submission | None:
        """The script of the last answer, unless its id is among ``tried``."""
        answer = self.answer
        return answer if isinstance(answer, Submission) and answer.id not in tried else None

    def next_request(self, dossier: Dossier, releases: Sequence[str]) -> Request | None:
        """None when the tries or the issue's tokens are used up. ``dossier`` tells what came of the last script."""
        if self.is_over:
            return None
        answer = self.answer
        if isinstance(answer, Submission):
            attempts = {attempt.id: attempt for attempt in dossier.attempts}
            prompt = prompts.after_attempt(attempts.get(answer.id) or shown_attempt(answer, None, ()))
        elif isinstance(answer, Unreadable):
            prompt = prompts.after_unreadable(answer.why)
        else:
            prompt = prompts.opening(dossier, releases, self.config.report_characters)
        earlier = tuple((turn.prompt, turn.reply.text) for turn in self.turns)
        request = Request(prompts.INSTRUCTIONS, earlier, prompt, self.config.answer_tokens, self.config.timeout_seconds)
        spent = sum(turn.reply.tokens for turn in self.turns)
        return request if spent + request.most_tokens <= self.config.issue_tokens else None
