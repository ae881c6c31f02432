"""All that was sent to a model, and all that came back."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from enum import StrEnum

from store.database import Database, from_column, insert, to_column
from store.issues import IssueKey


class ReplyEnding(StrEnum):
    ANSWERED = "answered"
    CUT_OFF = "cut_off"  # at the limit of tokens
    REFUSED = "refused"
    RATE_LIMITED = "rate_limited"
    TIMED_OUT = "timed_out"
    UNUSABLE = "unusable"  # no server, no such model, a wrong key or no credit: other issues will fare the same
    FAILED = "failed"

    @property
    def is_the_models(self) -> bool:
        """Such an ending stands. After any other, the next sweep asks again."""
        return self in (ReplyEnding.ANSWERED, ReplyEnding.CUT_OFF, ReplyEnding.REFUSED)


@dataclass(frozen=True)
class Reply:
    ending: ReplyEnding
    text: str  # the model's, or else what went wrong
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class Exchange:
    """One request. It was sent with the earlier turns of the same issue's text and model before it."""

    key: IssueKey
    issue_digest: str
    model: str
    turn: int  # from 1
    instructions: str
    prompt: str
    reply: Reply
    asked_at: datetime


_REPLY = ", ".join(column.name for column in fields(Reply))


class ExchangeTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, exchange: Exchange, sweep: int | None = None) -> None:
        row = {
            "repo": exchange.key.repo,
            "number": exchange.key.number,
            "issue_digest": exchange.issue_digest,
            "model": exchange.model,
            "turn": exchange.turn,
            "instructions": exchange.instructions,
            "prompt": exchange.prompt,
            "asked_at": to_column(exchange.asked_at),
            "sweep": sweep,
            **asdict(exchange.reply),
        }
        with self._database.connect() as connection:
            insert(connection, "exchanges", [row])

    def of(self, keys: Collection[IssueKey]) -> dict[IssueKey, list[Exchange]]:
        """Oldest first. An issue with none is left out."""
        query = f"""
            SELECT repo, number, issue_digest, model, turn, instructions, prompt, asked_at, {_REPLY}
            FROM exchanges WHERE number IN (SELECT unnest(?::BIGINT[])) ORDER BY asked_at, turn"""
        with self._database.connect() as connection:
            rows = connection.execute(query, [[key.number for key in keys]]).fetchall()
        wanted = set(keys)
        found: dict[IssueKey, list[Exchange]] = {}
        for repo, number, issue_digest, model, turn, instructions, prompt, asked_at, ending, *rest in rows:
            key, reply, moment = IssueKey(repo, number), Reply(ReplyEnding(ending), *rest), from_column(asked_at)
            if key in wanted and moment:
                exchange = Exchange(key, issue_digest, model, turn, instructions, prompt, reply, moment)
                found.setdefault(key, []).append(exchange)
        return found
