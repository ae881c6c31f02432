"""Takes records out of what wraps them: a page of search results, or a GraphQL reply."""

from collections.abc import Iterator, Mapping
from typing import Any

from pipeline.sources.entries import InputEntry
from pipeline.sources.references import number_of

# Where a page keeps its records. GitHub's search answers with "items".
_LISTS = ("items", "issues", "nodes", "edges", "data", "comments")
# What else a query may ask of a repository. Most of these have numbers and titles too.
_NO_ISSUES = frozenset(
    {"labels", "milestone", "milestones", "pullRequest", "pullRequests", "pull_request", "discussion", "discussions"}
)
# Deeper than any query for issues goes.
_DEEPEST = 12


def unwrapped(entry: InputEntry) -> Iterator[InputEntry]:
    """The records in ``entry`` if it is a page, and else the entry itself."""
    page = entry.value
    if not isinstance(page, Mapping) or _is_record(page):
        yield entry
        return
    if isinstance(page.get("node"), Mapping):
        yield InputEntry(entry.position, page["node"])
        return
    records, errors = _records_in(page, _DEEPEST), page.get("errors")
    for index, record in enumerate(records or (), 1):
        yield InputEntry(f"{entry.position}, item {index}", record)
    if errors and isinstance(errors, list):
        message = errors[0].get("message") if isinstance(errors[0], Mapping) else errors[0]
        yield InputEntry(entry.position, problem=f"it holds GitHub's error message {str(message)[:200]!r}")
    elif records is None and isinstance(page.get("data"), Mapping):
        yield InputEntry(entry.position, problem='it is a GraphQL reply that lists no issues; ask for their "nodes"')
    elif records is None:
        yield entry


def connection_items(connection: Mapping[str, Any]) -> list[Any] | None:
    """The items of a list in either of GraphQL's forms. None if the query asked for neither."""
    if isinstance(nodes := connection.get("nodes"), list):
        return nodes
    if isinstance(edges := connection.get("edges"), list):
        return [_without_edge(edge) for edge in edges]
    return None


def _without_edge(item: object) -> object:
    return item.get("node", item) if isinstance(item, Mapping) else item


def _is_record(value: Mapping[str, Any]) -> bool:
    urls = (value.get("html_url"), value.get("url"))
    has_address = any(isinstance(url, str) and number_of(url) for url in urls)
    lists_issues = "items" in value or "issues" in value  # an export may have a title of its own
    return has_address or "number" in value or (("title" in value or "body" in value) and not lists_issues)


def _records_in(page: Mapping[str, Any], depth: int) -> list[Any] | None:
    """None if there is no list of records, not even an empty one. A query may give its fields any name."""
    for key in _LISTS:
        if isinstance(page.get(key), list):
            return [_without_edge(item) for item in page[key] if item is not None]
    found = None
    for key, value in page.items():
        if not isinstance(value, Mapping) or key in _NO_ISSUES or depth == 0:
            continue
        inner = [value] if _is_record(value) else _records_in(value, depth - 1)
        if inner is not None:
            found = [*(found or ()), *inner]
    return found
