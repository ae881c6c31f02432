"""Turns one record, an issue or a comment as GitHub's APIs, ``gh`` or a table write it, into an update of an issue.

Any field but the number may be missing or null. One that is there and makes no sense is an error, never a guess.
"""

import ast
import json
import re
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from pipeline.sources.pages import connection_items
from pipeline.sources.references import is_pull_request, is_repo, number_of, repo_of
from pipeline.sources.updates import IssueUpdate, LoneComment, Update
from pipeline.textfiles import parse_nested, tidy
from store.issues import Author, Comment, Issue, IssueKey, LinkedPull

Record = Mapping[str, Any]

_LARGEST_NUMBER = 10**15 - 1
# As seconds this would be the year 5138, and as milliseconds it is 1973. pandas writes milliseconds.
_FIRST_MILLISECOND = 10**11
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}
_SINCE_1970 = re.compile(r"\d{9,13}(\.\d+)?")
_GH_COMMENT_LIMIT = 100  # gh gives no more than this, and does not say so

_URLS = ("html_url", "url", "issue_url", "repository_url")
_REPO = ("repo", "repository", "repository.nameWithOwner")
_AUTHOR = ("user", "author", "user.login", "author.login")
_ASSOCIATION = ("author_association", "authorAssociation")
_LOCKED = ("locked", "isLocked")
_CREATED = ("created_at", "createdAt")
_UPDATED = ("updated_at", "updatedAt")
_COMMENT_COUNT = ("commentsCount", "comments_count", "comment_count")
# Every name that is read. A table's header is matched against them.
FIELDS = (
    *("fix_pr", "fix_commit_at"),
    *("number", "title", "body", "state", "closed", "labels", "assignees", "assignee", "comments", "comments_data"),
    *("pull_request", "is_pull_request", "reason_code"),
    *(*_URLS, *_REPO, *_AUTHOR, *_ASSOCIATION, *_LOCKED, *_CREATED, *_UPDATED, *_COMMENT_COUNT),
)


class RecordError(ValueError):
    """A record that is no issue. The message is a clause that names the field."""


def is_pull(record: Record) -> bool:
    """Whether this is a pull request, which GitHub lists among the issues."""
    link = record.get("pull_request")
    # A table gives every row the column, and for an issue fills its fields with nulls.
    linked = (not link or any(link.values())) if isinstance(link, Mapping) else bool(link)
    flagged = _flag(record, "is_pull_request", "isPullRequest") or record.get("__typename") == "PullRequest"
    return linked or flagged or any(is_pull_request(str(record.get(key))) for key in ("html_url", "url"))


def update_from(record: Record) -> Update:
    """What ``record`` says of an issue."""
    if _is_comment(record):
        return _lone_comment(record)
    if "reason_code" in record:
        record = _from_our_report(record)
    issue = issue_from(record)
    return IssueUpdate(issue, _given_fields(record), _has_whole_thread(record, issue))


def issue_from(record: Record, repo: str = "") -> Issue:
    """The issue in ``record``. It belongs to ``repo`` if that is given, and else to the repository that it names."""
    urls = [_text(record, key).strip() for key in ("html_url", "url", "repository_url")]
    pages = [url for url in urls[:2] if number_of(url)]
    comments = _comments(record)
    return Issue(
        repo=repo or _repo(record, urls),
        number=_number(record, pages),
        title=_text(record, "title"),
        body=_text(record, "body"),
        author=_author(record),
        closed=_closed(record),
        locked=_flag(record, *_LOCKED),
        labels=_names(record, "labels", "name"),
        assignees=_names(record, "assignees", "login") or _names(record, "assignee", "login"),
        created_at=_moment(record, *_CREATED),
        updated_at=_moment(record, *_UPDATED),
        url=next((url for url in pages if "/repos/" not in url), ""),
        comments=comments,
        comment_count=max(len(comments), _comment_count(record) or 0),
        pulls=_fix(record, next(filter(None, map(repo_of, urls)), "")),
    )


def _fix(record: Record, repo: str) -> tuple[LinkedPull, ...]:
    """The pull request that is known to have fixed the issue."""
    key, written = _field(record, "fix_pr")
    if written is None:
        return ()
    if not (number := _whole(written)):
        raise _wrong(key, written, "the number of a pull request")
    return (LinkedPull(repo, number, True, _moment(record, "fix_commit_at")),)


def comment_from(record: Record) -> Comment:
    return Comment(_text(record, "body"), _author(record), _moment(record, *_CREATED))


def _from_our_report(row: Record) -> Record:
    """What a row of `report` says of the issue. Its "author" is whoever submitted the script."""
    # The CSV puts an apostrophe before a title that looks like a formula, but a title may have one of its own.
    title = None if _text(row, "title").startswith("'") else row.get("title")
    return {"repo": row.get("repo"), "number": row.get("number"), "url": row.get("url"), "title": title}


def _is_comment(record: Record) -> bool:
    """A comment's URL holds the number of its issue, so it would pass for that issue with another body."""
    if _text(record, "title"):
        return False
    linked = any("#issuecomment-" in _text(record, key) or "/issues/comments/" in _text(record, key) for key in _URLS)
    return linked or bool(_text(record, "issue_url"))


def _lone_comment(record: Record) -> LoneComment:
    for key in _URLS:
        url = _text(record, key).strip()
        if number := number_of(url):
            return LoneComment(IssueKey(repo_of(url), number), comment_from(record))
    raise RecordError('it is a comment, and has no "issue_url" to say on which issue')


def _given_fields(record: Record) -> frozenset[str]:
    """The fields of Issue for which the record has a value, even an empty one."""
    given = {
        "title": record.get("title") is not None,
        "body": "body" in record,  # GitHub writes an empty body as null
        "closed": _field(record, "state", "closed")[1] is not None,
        "locked": _field(record, *_LOCKED)[1] is not None,
        "labels": _list(record, "labels") is not None,
        "assignees": _list(record, "assignees") is not None or "assignee" in record,
        "comment_count": _comment_count(record) is not None,
    }
    return frozenset(field for field, has_value in given.items() if has_value)


def _has_whole_thread(record: Record, issue: Issue) -> bool:
    count = _comment_count(record)
    if count is None:
        return _listed_comments(record) is not None and len(issue.comments) != _GH_COMMENT_LIMIT
    return len(issue.comments) >= count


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
        if "cells" in record:
            raise RecordError("it is a notebook, which bisect, minimize and edit take")
        if "body" in record and "title" not in record:
            raise RecordError('it has no "number"; if this is an export of comments, each needs its "issue_url"')
        raise RecordError('it has no "number"')
    if not number:
        raise _wrong("number", written, "an issue number")
    # Whatever is decided about this record would be posted to another issue than the one it came from.
    if other := next((url for url in urls if number_of(url) != number), None):
        raise RecordError(f'"number" is {number}, but its URL is that of issue {number_of(other)}')
    return number


def _repo(record: Record, urls: list[str]) -> str:
    key, written = _field(record, *_REPO)
    written = _nested(written)
    name = _text(written, "nameWithOwner", "full_name") if isinstance(written, Mapping) else _text(record, key)
    named, linked = name.strip().lower(), next(filter(None, map(repo_of, urls)), "")
    if linked and is_repo(named) and named != linked:
        raise RecordError(f'"{key}" is {named}, but its URL is in {linked}')
    if named and not linked and not is_repo(named):
        raise _wrong(key, name, "a repository as OWNER/NAME")
    return linked or named


def _flag(record: Record, *keys: str) -> bool:
    key, value = _field(record, *keys)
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
    if isinstance(value, str) and _SINCE_1970.fullmatch(value):
        value = float(value)
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            moment = datetime.fromtimestamp(value / 1000 if value >= _FIRST_MILLISECOND else value, UTC)
        elif isinstance(value, str | date):
            moment = datetime.fromisoformat(str(value).strip().upper().removesuffix(" UTC").replace("/", "-"))
        else:
            raise ValueError(value)
        if moment.year == 1:  # how gh writes "never"
            return None
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise _wrong(key, value, "a date such as 2024-01-31T12:00:00Z") from error


def _nested(value: Any) -> Any:
    """``value``, or the list or object that it spells: flat tables keep those as JSON, or as Python prints them."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, MemoryError):
                return parse_nested(parse, value)
    return value


def _list(record: Record, key: str) -> list[Any] | None:
    """The items under ``key``. None if the record does not list them, as where GraphQL gives only their count."""
    value = _nested(record.get(key))
    if isinstance(value, Mapping) and not value.keys().isdisjoint({"nodes", "edges", "totalCount"}):
        value = connection_items(value)
    if value is None or value != value:
        return None
    return [item for item in (value if isinstance(value, list) else [value]) if item not in (None, "")]


def _names(record: Record, key: str, field: str) -> tuple[str, ...]:
    items = _list(record, key) or []
    if items == [record.get(key)] and isinstance(items[0], str):  # one text, as opposed to a list of one
        items = re.split("[,;\n]", items[0])
    names = (_text({key: item.get(field) if isinstance(item, Mapping) else item}, key).strip() for item in items)
    return tuple(dict.fromkeys(name.replace("\xa0", " ") for name in names if name))


def _author(record: Record) -> Author:
    key, user = _field(record, *_AUTHOR)
    user = _nested(user)
    if not isinstance(user, Mapping):
        user = {"login": _text({key: user}, key)}
    login = _text(user, "login").strip()
    is_bot = user.get("is_bot") is True or "Bot" in (user.get("type"), user.get("__typename"))
    if login and is_bot and not login.endswith("[bot]"):
        login = login.removeprefix("app/") + "[bot]"
    return Author(login, _text(record, *_ASSOCIATION).strip().upper())


def _comment_count(record: Record) -> int | None:
    """How many comments the issue has, if the record says so apart from listing them."""
    key, count = _field(record, *_COMMENT_COUNT)
    if count is not None and _whole(count) is None:
        raise _wrong(key, count, "a count")
    if count is None:
        comments = _nested(record.get("comments"))
        count = comments.get("totalCount") if isinstance(comments, Mapping) else comments
    return _whole(count)


def _listed_comments(record: Record) -> list[Any] | None:
    separate = _list(record, "comments_data")
    if separate or _whole(record.get("comments")) is not None:
        return separate
    listed = _list(record, "comments")
    return separate if listed is None else listed


def _comments(record: Record) -> tuple[Comment, ...]:
    listed = _listed_comments(record) or []
    try:
        return tuple(comment_from(item if isinstance(item, Mapping) else {"body": item}) for item in listed)
    except RecordError as error:
        raise RecordError(f"in a comment, {error}") from error
