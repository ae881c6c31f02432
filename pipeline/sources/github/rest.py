"""Issues by REST: a request for each page of the list, and up to two more for each issue that changed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from pipeline.config.github import GitHubConfig
from pipeline.sources.github.client import Client, GitHubError, Json, RefusedError
from pipeline.sources.github.listing import IssuePage, landing, moment, stamp
from pipeline.sources.github.mentions import says_it_fixes
from pipeline.sources.references import repo_of
from pipeline.textfiles import tidy
from store.issues import Author, Comment, Issue, IssueKey, LinkedPull


class GoneError(GitHubError):
    """The issue was deleted or transferred, or the number is a pull request's."""


@dataclass(frozen=True)
class Live:
    """An issue as it is this moment, with the names by which GitHub knows it and its comments."""

    issue: Issue
    node: str = ""
    comment_ids: tuple[int, ...] = ()
    read_at: datetime | None = None  # by GitHub's clock, as is the next
    closed_at: datetime | None = None
    state_reason: str | None = None


def issue_path(key: IssueKey) -> str:
    return f"/repos/{key.repo}/issues/{key.number}"


def read_issue(client: Client, key: IssueKey) -> Live:
    """Without its linked pull requests."""
    try:
        reply = client.get(issue_path(key))
    except RefusedError as error:
        if error.status == 410:
            raise GoneError(f"{key} was deleted.") from error
        raise
    data = reply.data
    if "pull_request" in data:
        raise GoneError(f"{key} is a pull request, not an issue.")
    # PyGithub follows the redirect to wherever the issue went.
    if (found := IssueKey(repo_of(data["repository_url"]), data["number"])) != key:
        raise GoneError(f"{key} was transferred, and is now {found}.")
    # The count of comments is not trusted here: it may lag behind one that we have just written.
    comments = list(client.items(f"{issue_path(key)}/comments"))
    issue, ids = _issue(key.repo, data, comments), tuple(comment["id"] for comment in comments)
    return Live(issue, data["node_id"], ids, reply.date, moment(data.get("closed_at")), data.get("state_reason"))


def read_labels(client: Client, key: IssueKey) -> list[str]:
    return _labels(client.get(issue_path(key)).data)


def with_pulls(client: Client, issue: Issue, config: GitHubConfig) -> Issue:
    pulls = {}
    for event in client.items(f"{issue_path(issue.key)}/timeline"):
        source = (event.get("source") or {}).get("issue") or {}
        if event.get("event") == "cross-referenced" and "pull_request" in source:
            repo = repo_of(source["repository_url"])
            landed = landing(source["pull_request"].get("merged_at"), source.get("closed_at"), _labels(source), config)
            closes = says_it_fixes(source.get("body") or "", issue.key, repo)
            pulls[repo, source["number"]] = LinkedPull(repo, source["number"], closes, landed)
    return replace(issue, pulls=tuple(pulls[pull] for pull in sorted(pulls)))


class RestListing:
    api = "rest"

    def __init__(
        self, client: Client, repo: str, config: GitHubConfig, stored: Callable[[Sequence[IssueKey]], list[Issue]]
    ) -> None:
        self._client, self._repo, self._config, self._stored = client, repo, config, stored
        self._path = f"/repos/{repo}/issues"

    def pages(self, since: datetime | None, cursor: str | None) -> Iterator[IssuePage]:
        wanted = {"state": "all", "since": stamp(since)} if since else {"state": "open"}
        start = f"{self._path}?" + "&".join(f"{name}={value}" for name, value in wanted.items())
        here: str | None = cursor or f"{start}&sort=created&direction=asc&per_page=100"
        while here:
            reply = self._client.get(here)
            listed = {IssueKey(self._repo, item["number"]): item for item in reply.data if "pull_request" not in item}
            stored = {issue.key: issue for issue in self._stored(list(listed))}
            for key, data in listed.items():
                if issue := self._changed(data, stored.get(key)):
                    yield IssuePage((issue,), (), here)  # one at a time, since a quota of 60 does not last for a page
            here = reply.next_page
            yield IssuePage((), tuple(key.number for key in listed), here)

    def open_count(self) -> None:
        """The repository's own count includes pull requests."""

    def open_numbers(self) -> set[int]:
        listed = self._client.items(self._path, state="open", sort="created", direction="asc")
        return {item["number"] for item in listed if "pull_request" not in item}

    def _changed(self, data: Json, stored: Issue | None) -> Issue | None:
        issue = _issue(self._repo, data, [])
        if not stored and issue.closed:
            return None
        if stored and _is_complete(stored) and _summary(stored) == _summary(issue):
            return None
        try:
            comments = list(self._client.items(f"{issue_path(issue.key)}/comments")) if data["comments"] else []
            return with_pulls(self._client, _issue(self._repo, data, comments), self._config)
        except RefusedError as error:
            if error.status in (404, 410):  # since the page was listed
                return stored and replace(stored, closed=True)
            raise


def _is_complete(stored: Issue) -> bool:
    """False for a copy that came from a file."""
    return stored.author.can_push is not None and len(stored.comments) == stored.comment_count


def _summary(issue: Issue) -> tuple[object, ...]:
    """All that a list shows. The time of the last update alone is too coarse: it is given to the second."""
    return (issue.updated_at, issue.comment_count, issue.closed, issue.locked, issue.labels, issue.title, issue.body)


def _issue(repo: str, data: Json, comments: list[Json]) -> Issue:
    return Issue(
        repo,
        data["number"],
        tidy(data["title"]),
        tidy(data.get("body") or ""),
        _author(data),
        closed=data["state"] == "closed",
        locked=data["locked"],
        labels=tuple(sorted(_labels(data))),
        assignees=tuple(sorted(assignee["login"] for assignee in data.get("assignees") or () if assignee)),
        created_at=moment(data["created_at"]),
        updated_at=moment(data["updated_at"]),
        url=data["html_url"],
        comments=tuple(
            Comment(tidy(comment.get("body") or ""), _author(comment), moment(comment["created_at"]))
            for comment in comments
        ),
        comment_count=len(comments) or data["comments"],
    )


def _labels(data: Json) -> list[str]:
    return [label if isinstance(label, str) else label["name"] for label in data.get("labels") or ()]


def _author(post: Json) -> Author:
    login = (post.get("user") or {}).get("login", "")
    return Author("" if login == "ghost" else login, post.get("author_association") or "", can_push=False)
