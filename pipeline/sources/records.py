"""Turns one record, a GitHub REST issue object or a row of ``gh issue list --json``, into an Issue.

Any field but the number may be missing or null. One that is there and makes no sense is an error, never a guess.
"""

import json
import reprlib
from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Any

from pipeline.sources.references import is_pull_request, number_of, repo_of
from pipeline.textfiles import tidy
from store.issues import Author, Comment, Issue

Record = Mapping[str, Any]

_LARGEST_NUMBER = 10**15 - 1
# As seconds this would be the year 5138, and as milliseconds it is 1973. pandas writes milliseconds.
_FIRST_MILLISECOND = 10**11
_FLAGS = {"true": True, "1": True, "false": False, "0": False, "": False}


class RecordError(ValueError):
    """A record that is no issue. The message is a clause that names the field."""


def is_pull(record: Record) -> bool:
    """Whether this is a pull request, which GitHub lists among the issues."""
    link = record.get("pull_request")
    # A table gives every row the column, and for an issue fills its fields with nulls.
    linked = (not link or any(link.values())) if isinstance(link, Mapping) else bool(link)
    flagged = record.get("is_pull_request") is True or record.get("isPullRequest") is True
    return linked or flagged or any(is_pull_request(str(record.get(key))) for key in ("html_url", "url"))


def issue_from(record: Record, repo: str = "") -> Issue:
    """The issue in ``record``. It belongs to ``repo`` if that is given, and else to the repository in its URL."""
    urls = [_text(record, key).strip() for key in ("html_url", "url", "repository_url")]
    pages = [url for url in urls[:2] if number_of(url)]
    comments = _comments(record)
    return Issue(
        repo=repo or next(filter(None, map(repo_of, urls)), ""),
        number=_number(record, pages),
        title=_text(record, "title"),
        body=_text(record, "body"),
        author=_author(record),
        closed=_closed(record),
        locked=_flag(record, "locked"),
        labels=_names(record, "labels", "name"),
        assignees=_names(record, "assignees", "login") or _names(record, "assignee", "login"),
        created_at=_moment(record, "created_at", "createdAt"),
        updated_at=_moment(record, "updated_at", "updatedAt"),
        url=next((url for url in pages if "/repos/" not in url), ""),
        comments=comments,
        comment_count=max(len(comments), _whole(record.get("comments")) or 0),
    )


def comment_from(record: Record) -> Comment:
    return Comment(_text(record, "body"), _author(record), _moment(record, "created_at", "createdAt"))


def _wrong(key: str, value: object, expected: str) -> RecordError:
    return RecordError(f'"{key}" is {reprlib.repr(value)}, not {expected}')


def _field(record: Record, *keys: str) -> tuple[str, Any]:
    """The first of ``keys`` that has a value. NaN, which is unequal to itself, is how tables write "missing"."""
    for key in keys:
        value = record.get(key)
        if value is not None and value != "" and value == value:
            return key, value
    return keys[0], None


def _text(record: Record, *keys: str) -> str:
    key, value = _field(record, *keys)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, bool) or not isinstance(value, str | int | float | None):
        raise _wrong(key, value, "text")
    return "" if value is None else tidy(str(value))


def _whole(value: object) -> int | None:
    """``value`` as a count, whether it is written 12, 12.0 or "12"."""
    if isinstance(value, str):
        digits = value.strip().removeprefix("#").removesuffix(".0")
        value = int(digits) if digits.isdecimal() and len(digits) < 20 else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if 0 <= value <= _LARGEST_NUMBER and value == int(value) else None


def _number(record: Record, urls: list[str]) -> int:
    _, written = _field(record, "number")
    number = next(map(number_of, urls), None) if written is None else _whole(written)
    if number is None and written is None:
        if "message" in record:
            raise RecordError(f"it is GitHub's error message {str(record['message'])[:200]!r}")
        raise RecordError('it has no "number"')
    if not number:
        raise _wrong("number", written, "an issue number")
    # Whatever is decided about this record would be posted to another issue than the one it came from.
    if other := next((url for url in urls if number_of(url) != number), None):
        raise RecordError(f'"number" is {number}, but its URL is that of issue {number_of(other)}')
    return number


def _flag(record: Record, key: str) -> bool:
    _, value = _field(record, key)
    flag = _FLAGS.get("" if value is None else str(value).strip().lower().removesuffix(".0"))
    if flag is None:
        raise _wrong(key, value, "true or false")
    return flag


def _closed(record: Record) -> bool:
    state = _text(record, "state").strip().lower()
    if state not in ("", "open", "closed"):
        raise _wrong("state", record["state"], "open or closed")
    return state == "closed" if state else _flag(record, "closed")


def _moment(record: Record, *keys: str) -> datetime | None:
    key, value = _field(record, *keys)
    if value is None:
        return None
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            moment = datetime.fromtimestamp(value / 1000 if value >= _FIRST_MILLISECOND else value, UTC)
        elif isinstance(value, str | date):
            moment = datetime.fromisoformat(str(value).strip().upper().removesuffix(" UTC"))
        else:
            raise ValueError(value)
        if moment.year == 1:  # how gh writes "never"
            return None
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise _wrong(key, value, "a date such as 2024-01-31T12:00:00Z") from error


def _nested(value: Any) -> Any:
    """``value``, or the list or object that it spells: flat tables keep those as JSON text."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def _items(record: Record, key: str) -> list[Any]:
    value = _nested(_field(record, key)[1])
    if isinstance(value, Mapping) and "nodes" in value:  # GraphQL's form of a list
        value = value["nodes"]
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _names(record: Record, key: str, field: str) -> tuple[str, ...]:
    items = _items(record, key)
    names = (_text({key: item.get(field) if isinstance(item, Mapping) else item}, key).strip() for item in items)
    return tuple(dict.fromkeys(filter(None, names)))


def _author(record: Record) -> Author:
    key, user = _field(record, "user", "author")
    user = _nested(user)
    if not isinstance(user, Mapping):
        user = {"login": _text({key: user}, key)}
    login = _text(user, "login").strip()
    if login and not login.endswith("[bot]") and (user.get("is_bot") is True or user.get("type") == "Bot"):
        login = login.removeprefix("app/") + "[bot]"
    return Author(login, _text(record, "author_association", "authorAssociation").strip().upper())


def _comments(record: Record) -> tuple[Comment, ...]:
    key = "comments_data" if _items(record, "comments_data") else "comments"
    if _whole(record.get(key)) is not None:
        return ()
    try:
        return tuple(
            comment_from(each if isinstance(each, Mapping) else {"body": each}) for each in _items(record, key)
        )
    except RecordError as error:
        raise RecordError(f"in a comment, {error}") from error
