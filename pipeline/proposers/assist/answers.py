"""What a model's answer amounts to. Of all that it says, only a script and an error are ever used."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pipeline.errors import UserError
from pipeline.proposers.submitting import submission_of
from store.exchanges import Exchange, ReplyEnding
from store.submissions import Submission

AUTHOR = "torchscrub"
_START = re.compile(r'\{\s*"')
_MOST_STARTS = 50  # each is parsed to its end, and an answer may be nothing but starts
_DECODER = json.JSONDecoder(strict=False)  # models put real line breaks into strings


@dataclass(frozen=True)
class Declined:
    """The model refused, or sees no way to a script."""


@dataclass(frozen=True)
class Unreadable:
    why: str


Answer = Submission | Declined | Unreadable


def read_answer(exchange: Exchange) -> Answer:
    if exchange.reply.ending == ReplyEnding.REFUSED:
        return Declined()
    fields = _last_object(exchange.reply.text)
    script, error = fields.get("script"), fields.get("error")
    if not script and fields.get("give_up"):
        return Declined()
    if not fields and exchange.reply.ending == ReplyEnding.CUT_OFF:
        return Unreadable("It was cut off at the limit of tokens. Keep it shorter.")
    if not isinstance(script, str) or not isinstance(error, str | None):
        return Unreadable('It holds no valid JSON object in which "script" is a string and "error" a string or null.')
    try:
        return submission_of(script, AUTHOR, error, exchange.model)
    except UserError as mistake:
        return Unreadable(str(mistake))


def _last_object(text: str) -> dict[str, Any]:
    """It may stand in a fence or among prose, and after drafts."""
    for start in reversed(list(_START.finditer(text))[-_MOST_STARTS:]):
        with suppress(ValueError, RecursionError):
            fields: dict[str, Any] = _DECODER.raw_decode(text, start.start())[0]
            if fields.keys() & {"script", "give_up"}:
                return fields
    return {}
