"""Reads the values that people give to options."""

import re
from datetime import UTC, datetime, timedelta

from pipeline.errors import UserError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d{1,6}(?:\.\d+)?) ?([smhd])"


def duration(option: str, text: str | None) -> timedelta | None:
    if text is None:
        return None
    parts = re.findall(_PART, text.lower()) if re.fullmatch(rf"(?:{_PART} ?)+", text.lower()) else []
    seconds = sum(float(number) * _UNITS[unit] for number, unit in parts)
    if not seconds:
        raise UserError(f"{option} takes a length of time such as 45m, 2h or 1d, not {text!r}.")
    return timedelta(seconds=seconds)


def moment(option: str, text: str | None) -> datetime | None:
    """A date alone means the end of that day, in UTC."""
    if text is None:
        return None
    try:
        given = datetime.fromisoformat(text)
    except ValueError:
        raise UserError(f"{option} takes a date such as 2026-03-31, not {text!r}.") from None
    given = given.replace(hour=23, minute=59, second=59) if len(text) <= len("2026-03-31") else given
    return given if given.tzinfo else given.replace(tzinfo=UTC)


def releases(text: str | None) -> list[str]:
    from pipeline.environments.versions import check_request

    return [] if text is None else [check_request(request) for request in re.findall(r"[^,\s]+", text) or [text]]


def release(option: str, text: str) -> str:
    named = releases(text)
    if len(named) > 1:
        raise UserError(f"{option} takes one release, not {len(named)}.")
    return named[0]
