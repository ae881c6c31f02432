"""Brings issues into the store, and chooses which of them a sweep takes."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice

from pipeline.errors import UserError
from pipeline.sources.references import parse_reference
from pipeline.sources.updates import Update, updated
from store.issues import Issue, IssueKey
from store.store import Store

_ISSUES_PER_WRITE = 2000


def save_issues(
    store: Store, updates: Iterable[Issue | Update], say: Callable[[str], None] = lambda _: None
) -> list[IssueKey]:
    """Saves ``updates`` as they come, and returns the keys of their issues in order, each once."""
    keys: dict[IssueKey, None] = {}
    unknown: dict[IssueKey, None] = {}
    stream = iter(updates)
    while batch := list(islice(stream, _ISSUES_PER_WRITE)):
        issues = {issue.key: issue for issue in store.issues.get([update.key for update in batch])}
        for update in batch:
            if issue := updated(issues.get(update.key), update):
                issues[issue.key] = issue
                keys[issue.key] = None
            else:
                unknown[update.key] = None
        store.issues.save(list(issues.values()))
    if unknown:
        missing = f"issues that are not in the store ({len(unknown):,}, such as {next(iter(unknown))})"
        if not keys:
            raise UserError(f"This is an export of comments on {missing}. Read the issues first, then this file.")
        say(f"Left out the comments on {missing}. Read those issues first, then this file again.")
    return list(keys)


def select(
    store: Store, keys: Sequence[IssueKey], references: Sequence[str], labels: Collection[str], limit: int | None
) -> list[IssueKey]:
    """Those of ``keys`` that ``references`` name, if there are any, and that have all of ``labels``."""
    chosen = list(keys)
    if references:
        named = {reference: list(filter(_is_named(reference), keys)) for reference in references}
        if missing := [short for short, found in named.items() if not found]:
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
