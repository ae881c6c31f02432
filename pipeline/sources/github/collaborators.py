"""Who may push to a repository. Their scripts can be trusted more, so any failure to find out means no."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from urllib.parse import quote

from pipeline.sources.github.client import Client, GitHubError, Say
from store.issues import Author, Issue

_NEEDS = "Asking needs a token with push access and the scopes repo and read:org."


def everyone(client: Client, repo: str, say: Say) -> set[str]:
    """For a whole backlog: one request for each hundred of them."""
    try:
        listed = client.items(f"/repos/{repo}/collaborators", permission="push") if client.has_token else ()
        return {collaborator["login"] for collaborator in listed if (collaborator.get("permissions") or {}).get("push")}
    except GitHubError as error:
        say(f"Could not list the collaborators of {repo}, so nobody counts as one in this sync. {error} {_NEEDS}")
        return set()


def among(client: Client, repo: str, logins: Iterable[str], say: Say) -> set[str]:
    """For a few issues: one request for each author."""
    can_push, unknown = set(), {}
    for login in sorted(set(logins) - {""}) if client.has_token else ():
        try:
            if _can_push(client, repo, login):
                can_push.add(login)
        except GitHubError as error:
            unknown[login] = error
    if unknown:
        names, first_error = ", ".join(unknown), next(iter(unknown.values()))
        say(
            f"Could not check these for collaborators of {repo}, so none counts as one: {names}. {first_error} {_NEEDS}"
        )
    return can_push


def _can_push(client: Client, repo: str, login: str) -> bool:
    reply = client.get(f"/repos/{repo}/collaborators/{quote(login, safe='')}/permission")
    return bool(reply.data) and reply.data.get("permission") in ("admin", "write")


def with_access(issue: Issue, can_push: Collection[str]) -> Issue:
    def marked(author: Author) -> Author:
        return replace(author, can_push=author.login in can_push)

    comments = tuple(replace(comment, author=marked(comment.author)) for comment in issue.comments)
    return replace(issue, author=marked(issue.author), comments=comments)
