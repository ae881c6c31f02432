"""GraphQL: queries are validated against GitHub's own schema, and executed on it."""

from functools import cache

import graphql

from tests.fake_github import contract
from tests.fake_github.rest import Reply
from tests.fake_github.state import stamp


@cache
def _checked(query):
    document = graphql.parse(query)
    return document, graphql.validate(contract.graphql_schema(), document)


class RefusalError(Exception):
    """The arguments are GitHub's type of error and its message."""


def connection(items, show, key=None):
    def resolve(info, first, after=None, **_):
        if not 1 <= first <= 100:
            raise ValueError("`first` must be between 1 and 100")
        rest = [(key(each) if key else place, each) for place, each in enumerate(items)]
        rest = [pair for pair in rest if after is None or pair[0] > int(after)]
        more = {"hasNextPage": len(rest) > first, "endCursor": str(rest[:first][-1][0]) if rest else None}
        return {"totalCount": len(items), "pageInfo": more, "nodes": [show(each) for _, each in rest[:first]]}

    return resolve


def _actor(login):
    return login and {"__typename": "Bot" if login.endswith("[bot]") else "User", "login": login.removesuffix("[bot]")}


class Queries:
    def __init__(self, github):
        self.github = github

    def answer(self, request):
        document, invalid = _checked(request.body["query"])
        root = {"repository": self.repository, "node": self.node, "updateSubscription": self.update_subscription}
        result = graphql.execute_sync(
            contract.graphql_schema(), document, root, variable_values=request.body.get("variables")
        )
        errors = []
        for each in [*invalid, *(result.errors or ())]:
            if isinstance(each.original_error, RefusalError):
                errors.append(dict(zip(("type", "message"), each.original_error.args, strict=True), path=each.path))
            else:
                self.github.violations.append(f"GraphQL: {each.message}")
                errors.append({"message": each.message, "extensions": {}})
        return Reply(200, {"data": result.data, **({"errors": errors} if errors else {})})

    def repository(self, info, owner, name, **_):
        if f"{owner}/{name}" != self.github.repo:
            raise RefusalError("NOT_FOUND", "Could not resolve to a Repository.")

        def issues(info, states, orderBy, filterBy=None, **arguments):
            found = self.github.listed([each.lower() for each in states], (filterBy or {}).get("since"), False)
            sign = 1 if orderBy["direction"] == "ASC" else -1
            return connection(found[::sign], self._thread, key=lambda each: sign * each.number)(info, **arguments)

        return {"issues": issues}

    def node(self, info, id):
        return self._thread(self.github.issues[int(id.removeprefix("I_"))])

    def update_subscription(self, info, input):
        if "notifications" not in self.github.scopes:
            raise RefusalError("INSUFFICIENT_SCOPES", "Your token has not been granted the scope 'notifications'.")
        thread = self.github.issues[int(input["subscribableId"].removeprefix("I_"))]
        thread.subscription = input["state"]
        return {"subscribable": {"__typename": "Issue", "viewerSubscription": thread.subscription}}

    def _subscription(self, thread):
        if thread.subscribes_in is not None:
            thread.subscribes_in -= 1
            if not thread.subscribes_in:
                thread.subscription, thread.subscribes_in = "SUBSCRIBED", None
        return thread.subscription

    def _post(self, post):
        written = {"author": _actor(post.author), "authorAssociation": post.association}
        return {**written, "body": post.body or "", "createdAt": stamp(post.created_at)}

    def _thread(self, thread):
        return {
            **self._post(thread),
            "__typename": "PullRequest" if thread.is_pull else "Issue",
            "id": f"I_{thread.number}",
            "number": thread.number,
            "title": thread.title,
            "url": f"{self.github.url}/{self.github.repo}/issues/{thread.number}",
            "repository": {"nameWithOwner": self.github.repo},
            "editor": _actor(thread.editor),
            "closed": thread.closed,
            "locked": thread.locked,
            "closedAt": stamp(thread.closed_at),
            "mergedAt": stamp(thread.merged_at),
            "updatedAt": stamp(thread.updated_at),
            "viewerSubscription": lambda info: self._subscription(thread),
            "labels": connection(thread.labels, lambda name: {"name": name}),
            "assignees": connection(thread.assignees, lambda login: {"login": login}),
            "comments": connection(thread.comments, self._post),
            "closedByPullRequestsReferences": connection(thread.closed_by, self._thread),
            "timelineItems": connection(thread.mentioned_by, self._reference),
        }

    def _reference(self, pull):
        def source(info):
            if pull.hidden:
                raise RefusalError("FORBIDDEN", "Resource not accessible by integration")
            return self._thread(pull)

        return {"__typename": "CrossReferencedEvent", "source": source}
