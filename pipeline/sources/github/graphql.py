"""Issues by GraphQL: one request for a page of them, with their comments and linked pull requests."""

from collections.abc import Iterator
from datetime import datetime

from pipeline.config.github import GitHubConfig
from pipeline.sources.github.client import Client, Json, NoGraphQLError, RefusedError, Say
from pipeline.sources.github.listing import IssuePage, landing, moment, stamp
from pipeline.sources.github.rest import GoneError, read_issue, with_pulls
from pipeline.textfiles import tidy
from store.issues import Author, Comment, Issue, IssueKey, LinkedPull

_POST = "body createdAt authorAssociation author { __typename login }"
_PULL = "number repository { nameWithOwner }"
_MORE = "pageInfo { hasNextPage endCursor }"
# An issue's lists that can pass 100 items: the arguments of each, and what is read of an item.
_LONG_LISTS = {
    "comments": ("", _POST),
    "timelineItems": (
        ", itemTypes: [CROSS_REFERENCED_EVENT]",
        f"... on CrossReferencedEvent {{ source {{ ... on PullRequest {{ {_PULL} }} }} }}",
    ),
}


def _list(name: str, after: str = "") -> str:
    arguments, item = _LONG_LISTS[name]
    return f"{name}(first: 100{after}{arguments}) {{ {_MORE} nodes {{ {item} }} }}"


# A query costs a point for each hundred lists that it might read. Labels are read only for the few pull requests
# that close the issue, which keeps a page of 50 at 5 points, and 15,000 issues well within an hour's 5,000.
ISSUES = f"""
query Issues($owner: String!, $name: String!, $size: Int!, $after: String, $states: [IssueState!], $since: DateTime,
             $order: OrderDirection! = ASC) {{
  repository(owner: $owner, name: $name) {{
    issues(first: $size, after: $after, states: $states, filterBy: {{since: $since}},
           orderBy: {{field: CREATED_AT, direction: $order}}) {{
      totalCount {_MORE}
      nodes {{
        id number title url closed locked updatedAt {_POST}
        labels(first: 100) {{ nodes {{ name }} }}
        assignees(first: 10) {{ nodes {{ login }} }}
        {_list("comments")}
        {_list("timelineItems")}
        closedByPullRequestsReferences(first: 5, includeClosedPrs: true) {{
          nodes {{ {_PULL} mergedAt closedAt labels(first: 100) {{ nodes {{ name }} }} }}
        }}
      }}
    }}
  }}
}}"""
NUMBERS = f"""
query Numbers($owner: String!, $name: String!, $size: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{
    issues(first: $size, after: $after, states: [OPEN], orderBy: {{field: CREATED_AT, direction: ASC}}) {{
      totalCount {_MORE} nodes {{ number }}
    }}
  }}
}}"""
OVERFLOW = {
    name: f"""
query More($id: ID!, $after: String) {{
  node(id: $id) {{ ... on Issue {{ {_list(name, ", after: $after")} }} }}
}}"""
    for name in _LONG_LISTS
}
# A slow page is a few long threads, so the size goes back up after this many pages that worked.
_PAGES_BEFORE_GROWING = 3


class GraphQLListing:
    api = "graphql"

    def __init__(self, client: Client, repo: str, config: GitHubConfig, say: Say) -> None:
        self._client, self._repo, self._config, self._say = client, repo, config, say
        self._names = dict(zip(("owner", "name"), repo.split("/"), strict=True))

    def pages(self, since: datetime | None, cursor: str | None) -> Iterator[IssuePage]:
        states = ["OPEN", "CLOSED"] if since else ["OPEN"]
        return self._pages({**self._names, "states": states, "since": since and stamp(since)}, cursor)

    def closed_pages(self, since: datetime) -> Iterator[IssuePage]:
        """Closed issues that changed from ``since`` on. Newest first."""
        return self._pages({**self._names, "states": ["CLOSED"], "since": stamp(since), "order": "DESC"}, None)

    def _pages(self, variables: Json, cursor: str | None) -> Iterator[IssuePage]:
        size, good = self._config.page_size, 0
        while True:
            variables.update(size=size, after=cursor)
            listed = self._client.graphql(ISSUES, variables, _halve)["repository"]["issues"]
            size, good = variables["size"], good + 1 if variables["size"] == size else 0
            if good >= _PAGES_BEFORE_GROWING:
                size, good = min(size * 2, self._config.page_size), 0
            nodes = _nodes(listed)
            issues = tuple(filter(None, map(self._issue_by_either_api, nodes)))
            cursor = _next(listed)
            yield IssuePage(issues, tuple(node["number"] for node in nodes), cursor, listed["totalCount"])
            if not cursor:
                return

    def open_count(self) -> int:
        return int(self._numbers(1, None)["totalCount"])

    def open_numbers(self) -> set[int]:
        numbers: set[int] = set()
        cursor = None
        while True:
            listed = self._numbers(100, cursor)
            numbers.update(node["number"] for node in _nodes(listed))
            if not (cursor := _next(listed)):
                return numbers

    def _numbers(self, size: int, cursor: str | None) -> Json:
        data = self._client.graphql(NUMBERS, {**self._names, "size": size, "after": cursor})
        listed: Json = data["repository"]["issues"]
        return listed

    def _whole(self, node: Json, name: str) -> list[Json]:
        part = node[name]
        items = _nodes(part)
        while cursor := _next(part):
            part = self._client.graphql(OVERFLOW[name], {"id": node["id"], "after": cursor})["node"][name]
            items += _nodes(part)
        return items

    def _issue_by_either_api(self, node: Json) -> Issue | None:
        """If the rest of one long thread is refused, REST fetches that issue alone, and the sync goes on."""
        key = IssueKey(self._repo, node["number"])
        try:
            return self._issue(node)
        except (NoGraphQLError, RefusedError) as error:
            self._say(f"Reading {key} by REST, since GraphQL refused the rest of its thread. {error}")
        try:
            return with_pulls(self._client, read_issue(self._client, key).issue, self._config)
        except (GoneError, RefusedError) as error:
            self._say(f"Left out {key}. {error}")
            return None

    def _issue(self, node: Json) -> Issue:
        comments = self._whole(node, "comments")
        sources = [event["source"] for event in self._whole(node, "timelineItems") if event.get("source")]
        pulls = {_pull_key(source): LinkedPull(*_pull_key(source)) for source in sources}
        for inner in _nodes(node["closedByPullRequestsReferences"]):
            landed = landing(inner["mergedAt"], inner["closedAt"], _labels(inner), self._config)
            pulls[_pull_key(inner)] = LinkedPull(*_pull_key(inner), True, landed)
        return Issue(
            self._repo,
            node["number"],
            tidy(node["title"]),
            tidy(node["body"]),
            _author(node),
            closed=node["closed"],
            locked=node["locked"],
            labels=tuple(sorted(_labels(node))),
            assignees=tuple(sorted(inner["login"] for inner in _nodes(node["assignees"]))),
            created_at=moment(node["createdAt"]),
            updated_at=moment(node["updatedAt"]),
            url=node["url"],
            comments=tuple(
                Comment(tidy(comment["body"]), _author(comment), moment(comment["createdAt"])) for comment in comments
            ),
            comment_count=len(comments),
            pulls=tuple(pulls[pull] for pull in sorted(pulls)),
        )


def _halve(variables: Json) -> None:
    variables["size"] = max(1, variables["size"] // 2)


def _nodes(connection: Json | None) -> list[Json]:
    return [node for node in (connection or {}).get("nodes") or () if node]


def _next(connection: Json) -> str | None:
    return connection["pageInfo"]["endCursor"] if connection["pageInfo"]["hasNextPage"] else None


def _labels(node: Json) -> list[str]:
    return [inner["name"] for inner in _nodes(node["labels"])]


def _pull_key(node: Json) -> tuple[str, int]:
    return node["repository"]["nameWithOwner"].lower(), node["number"]


def _author(post: Json) -> Author:
    author = post["author"] or {"login": "", "__typename": "User"}
    # REST spells a bot's name with this suffix, and the two must agree or every approval would lapse.
    login = author["login"] + "[bot]" * (author["__typename"] == "Bot")
    return Author("" if login == "ghost" else login, post["authorAssociation"], can_push=False)
