"""Who may push to a repository. Their scripts can be trusted more, so any failure to find out means no."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from urllib.parse import quote

from pipeline.sources.github.client import Client, GitHubError
from store.issues import Author, Issue


def everyone(client: Client, repo: str) -> set[str]:
    """For a whole backlog: one request for each hundred of them."""
    try:
        listed = client.items(f"/repos/{repo}/collaborators", permission="push") if client.has_token else ()
        return {each["login"] for each in listed if (each.get("permissions") or {}).get("push")}
    except GitHubError:
        return set()


def among(client: Client, repo: str, logins: Iterable[str]) -> set[str]:
    """For a few issues: one request for each author."""
    return {login for login in sorted(set(logins)) if login and client.has_token and _can_push(client, repo, login)}


def _can_push(client: Client, repo: str, login: str) -> bool:
    try:
        reply = client.get(f"/repos/{repo}/collaborators/{quote(login, safe='')}/permission")
    except GitHubError:
        return False
    return bool(reply.data) and reply.data.get("permission") in ("admin", "write")


def with_access(issue: Issue, can_push: Collection[str]) -> Issue:
    def marked(author: Author) -> Author:
        return replace(author, can_push=author.login in can_push)

    comments = tuple(replace(each, author=marked(each.author)) for each in issue.comments)
    return replace(issue, author=marked(issue.author), comments=comments)
