"""Who changed an issue. It is asked only to explain a lapse, so a failure just leaves a name out."""

from contextlib import suppress
from enum import StrEnum

from pipeline.sources.github.client import Client, GitHubError
from pipeline.sources.github.rest import Live, issue_path

_EDITOR = "query Editor($id: ID!) { node(id: $id) { ... on Issue { editor { __typename login } } } }"


class Deed(StrEnum):
    """By the names of GitHub's timeline events. An edit of the report is none."""

    CLOSED = "closed"
    LOCKED = "locked"
    RENAMED = "renamed"
    LABELED = "labeled"
    UNLABELED = "unlabeled"
    ASSIGNED = "assigned"
    UNASSIGNED = "unassigned"
    EDITED = "edited"


def read_doers(client: Client, live: Live) -> dict[tuple[Deed, str], str]:
    """The login of whoever last did each deed, with the label or the assignee that it was about, if any."""
    doers = {}
    with suppress(GitHubError):
        for event in list(client.items(f"{issue_path(live.issue.key)}/timeline")):
            if event.get("event") in tuple(Deed):
                about = (event.get("label") or {}).get("name") or (event.get("assignee") or {}).get("login") or ""
                doers[Deed(event["event"]), about] = (event.get("actor") or {}).get("login", "")
    with suppress(GitHubError):
        editor = (client.graphql(_EDITOR, {"id": live.node}).get("node") or {}).get("editor")
        # Only the last editor is known. If that is the bot which keeps up the `cc` line, it hides the one that matters.
        if editor and editor["__typename"] != "Bot":
            doers[Deed.EDITED, ""] = editor["login"]
    return doers
