"""Brings issues into the store, and chooses which of them a sweep takes."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice

from pipeline.errors import UserError
from pipeline.sources.references import parse_reference
from store.issues import Issue, IssueKey
from store.store import Store

_ISSUES_PER_WRITE = 2000


def save_issues(store: Store, issues: Iterable[Issue]) -> list[IssueKey]:
    """Saves ``issues`` as they come, and returns their keys in order, each once."""
    keys: dict[IssueKey, None] = {}
    stream = iter(issues)
    while batch := list(islice(stream, _ISSUES_PER_WRITE)):
        store.issues.save(batch)
        keys |= dict.fromkeys(issue.key for issue in batch)
    return list(keys)


def select(
    store: Store, keys: Sequence[IssueKey], references: Sequence[str], labels: Collection[str], limit: int | None
) -> list[IssueKey]:
    """Those of ``keys`` that ``references`` name, if there are any, and that have all of ``labels``."""
    chosen = list(keys)
    if references:
        named = {each: list(filter(_is_named(each), keys)) for each in references}
        if missing := [each for each, found in named.items() if not found]:
            raise UserError(f"There is no issue {', '.join(missing)} among those read.")
        chosen = list(dict.fromkeys(key for found in named.values() for key in found))
    if labels:
        labelled = store.issues.with_labels(labels)
        chosen = [key for key in chosen if key in labelled]
    return chosen[:limit]


def _is_named(reference: str) -> Callable[[IssueKey], bool]:
    repo, number = parse_reference(reference)
    return lambda key: key.number == number and repo in (None, key.repo)


def closed_as_fixed(store: Store, beside: Sequence[IssueKey]) -> list[IssueKey]:
    """Issues of the same repositories that were once found fixed. A new release may have broken them again."""
    repos = {key.repo for key in beside}
    return sorted(key for key in store.findings.ever_fixed() - set(beside) if key.repo in repos)
