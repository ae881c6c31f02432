"""The ways in which people and GitHub name an issue or a repository."""

import re

from pipeline.errors import UserError
from store.issues import IssueKey
from store.store import Store

_REPO = r"[\w.-]+/[\w.-]+"
_ISSUE_URL = re.compile(rf"https?://[^/\s]+(?:/api/v3)?(?:/repos)?/({_REPO})/(issues|pull)/(\d{{1,15}})\b", re.ASCII)
_SHORT = re.compile(rf"(?:({_REPO})#|#)?(\d{{1,15}})", re.ASCII)


def repo_of(url: str) -> str:
    """The repository of an issue's web or API address, or of a repository's API address. Empty if it is none."""
    found = _ISSUE_URL.match(url) or re.fullmatch(rf"https?://\S+/repos/({_REPO})", url, re.ASCII)
    return found[1].lower() if found else ""


def number_of(url: str) -> int | None:
    """The number in an issue's web or API address."""
    found = _ISSUE_URL.match(url)
    return int(found[3]) if found else None


def is_pull_request(url: str) -> bool:
    found = _ISSUE_URL.match(url)
    return bool(found and found[2] == "pull")


def parse_reference(reference: str) -> tuple[str | None, int]:
    """The repository, if named, and the number in ``123``, ``owner/name#123`` or a URL."""
    if found := _ISSUE_URL.match(reference.strip()):
        return found[1].lower(), int(found[3])
    if found := _SHORT.fullmatch(reference.strip()):
        return found[1] and found[1].lower(), int(found[2])
    raise UserError(f"{reference!r} is not an issue. Give its number, OWNER/NAME#NUMBER or its URL.")


def is_repo(text: str) -> bool:
    return bool(re.fullmatch(_REPO, text, re.ASCII))


def stored_key(store: Store, reference: str) -> IssueKey:
    """The one stored issue that ``reference`` means: a number, ``owner/name#number`` or a URL."""
    repo, number = parse_reference(reference)
    keys = [key for key in store.issues.numbered(number) if repo in (None, key.repo)]
    if len(keys) > 1:
        raise UserError(f"{number} is in more than one repository. Write {' or '.join(map(str, keys))}.")
    if not keys:
        raise UserError(f"Issue {reference} is not in the store in {store.folder}.")
    return keys[0]
