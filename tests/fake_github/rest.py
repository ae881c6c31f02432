"""The part of GitHub's REST API that torchscrub uses, with the quirks that it must cope with."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlencode

from tests.fake_github import contract
from tests.fake_github.state import LONG_AGO, stamp

REPO = "/repos/{owner}/{repo}"
ISSUE = REPO + "/issues/{issue_number}"


@dataclass
class Reply:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def error(status, message, **headers):
    return Reply(status, {"message": message, "documentation_url": ""}, headers)


NOT_FOUND = error(404, "Not Found")


class Rest:
    def __init__(self, github):
        self.github = github
        self.routes = {
            ("GET", REPO): self.repository,
            ("GET", REPO + "/issues"): self.issues,
            ("GET", REPO + "/labels/{name}"): self.label,
            ("GET", REPO + "/collaborators"): self.collaborators,
            ("GET", REPO + "/collaborators/{username}/permission"): self.permission,
            ("DELETE", REPO + "/issues/comments/{comment_id}"): self.delete_comment,
            ("GET", ISSUE): lambda request, thread: Reply(200, self._issue(thread, request.repo)),
            ("PATCH", ISSUE): self.edit,
            ("GET", ISSUE + "/comments"): lambda request, thread: self._page(request, thread.comments, self._comment),
            ("POST", ISSUE + "/comments"): self.add_comment,
            ("POST", ISSUE + "/labels"): self.add_labels,
            ("DELETE", ISSUE + "/labels/{name}"): self.remove_label,
            ("GET", ISSUE + "/timeline"): self.timeline,
        }

    def answer(self, request):
        for (verb, template), handler in self.routes.items():
            found = re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template), request.path)
            if found and verb == request.verb:
                self.github.violations += contract.unknown_parameters(template, verb, request.query)
                if request.body is not None:
                    self.github.violations += contract.problems(template, verb, None, request.body)
                reply = self._dispatch(request, handler, {name: unquote(v) for name, v in found.groupdict().items()})
                if self.github.check_replies:
                    self.github.violations += contract.problems(template, verb, reply.status, reply.body)
                return reply
        self.github.violations.append(f"The fake has no route for {request}")
        return NOT_FOUND

    def _dispatch(self, request, handler, names):
        request.repo = f"{names.pop('owner')}/{names.pop('repo')}".lower()
        if "issue_number" not in names:
            return handler(request, **names) if request.repo == self.github.repo else NOT_FOUND
        thread = self.github.issues.get(int(names.pop("issue_number")))
        if not thread or request.repo not in (self.github.repo, thread.moved_to):
            return NOT_FOUND
        if thread.deleted:
            return error(410, "This issue was deleted")
        if thread.moved_to and request.repo != thread.moved_to:
            moved = self.github.url + request.path.replace(self.github.repo, thread.moved_to)
            return error(301, "Moved Permanently", Location=moved)
        return handler(request, thread, **names)

    def repository(self, request):
        owner, name = self.github.repo.split("/")
        dates = dict.fromkeys(("created_at", "updated_at", "pushed_at"), stamp(LONG_AGO))
        values = {"name": name, "full_name": self.github.repo, "owner": self._user(owner), **dates}
        return Reply(200, self._padded("full-repository", values))

    def issues(self, request):
        state = request.query.get("state", "open")
        found = self.github.listed(("open", "closed") if state == "all" else (state,), request.query.get("since"), True)
        return self._page(request, found, self._issue, key=lambda each: each.number)

    def label(self, request, name):
        known = _spelled(name, self.github.labels)
        return Reply(200, self._label(known)) if known else NOT_FOUND

    def collaborators(self, request):
        if not request.signed_in or not self.github.may_write:
            return NOT_FOUND
        roles = self.github.permissions
        found = [login for login in roles if roles[login] != "read" or request.query.get("permission") != "push"]

        def show(login):
            rights = {"pull": True, "push": roles[login] != "read", "admin": roles[login] == "admin"}
            return {**self._user(login), "role_name": roles[login], "permissions": rights}

        return self._page(request, found, show)

    def permission(self, request, username):
        if not request.signed_in or not self.github.may_write:
            return NOT_FOUND
        role = self.github.permissions.get(username, "read")
        return Reply(200, {"permission": role, "role_name": role, "user": {**self._user(username), "role_name": role}})

    def timeline(self, request, thread):
        events = [*map(self._event, thread.mentioned_by), *(self._deed(thread, *event) for event in thread.events)]
        return self._page(request, events, dict)

    def add_comment(self, request, thread):
        """Like GitHub, it lets a writer comment on a locked issue."""
        if len(request.body["body"]) > 65_536:
            return error(422, "Validation Failed")
        self.github.participate(thread)
        return Reply(201, self._comment(self.github.comment(thread.number, request.body["body"], self.github.user)))

    def delete_comment(self, request, comment_id):
        for thread in self.github.issues.values():
            if kept := [each for each in thread.comments if each.id == int(comment_id)]:
                self.github.change(thread.number).comments.remove(kept[0])
                return Reply(204)
        return NOT_FOUND

    def add_labels(self, request, thread):
        """Like GitHub, it creates a label that is unknown."""
        if not self.github.may_write:
            return NOT_FOUND
        for name in request.body["labels"]:
            if not _spelled(name, self.github.labels):
                self.github.labels.append(name)
            if not _spelled(name, thread.labels):
                self.github.change(thread.number).labels.append(_spelled(name, self.github.labels))
        return Reply(200, [self._label(name) for name in thread.labels])

    def remove_label(self, request, thread, name):
        if not self.github.may_write or not _spelled(name, thread.labels):
            return NOT_FOUND
        self.github.change(thread.number).labels.remove(_spelled(name, thread.labels))
        return Reply(200, [self._label(name) for name in thread.labels])

    def edit(self, request, thread):
        if not self.github.may_write:
            return error(403, "Must have triage rights to Repository.")
        if "labels" in request.body:
            thread.labels = list(request.body["labels"])
        if (closing := request.body.get("state") == "closed") != thread.closed and "state" in request.body:
            reason = request.body.get("state_reason")
            self.github.change(thread.number, closed_at=self.github.now if closing else None, state_reason=reason)
            self.github.participate(thread)
        return Reply(200, self._issue(thread))

    def _page(self, request, items, show, key=None):
        """Links carry a cursor, and a page that is asked for by number is refused."""
        if "page" in request.query:
            return error(422, "Pagination with the page parameter is not supported for large datasets")
        size, after = min(100, int(request.query.get("per_page", 30))), int(request.query.get("after", -1))
        rest = [(key(each) if key else place, each) for place, each in enumerate(items)]
        rest = [pair for pair in rest if pair[0] > after]
        headers = {}
        if len(rest) > size:
            query = urlencode({**request.query, "after": rest[size - 1][0]})
            headers["Link"] = f'<{self.github.url}{request.path}?{query}>; rel="next"'
        return Reply(200, [show(each) for _, each in rest[:size]], headers)

    def _padded(self, schema, values):
        return contract.padded(schema, values, self.github.url)

    def _user(self, login):
        return login and self._padded("simple-user", {"login": login, "type": "Bot" if "[" in login else "User"})

    def _label(self, name):
        return self._padded("label", {"name": name})

    def _post(self, post):
        written = {"user": self._user(post.author), "author_association": post.association}
        return {**written, "body": post.body, "created_at": stamp(post.created_at)}

    def _comment(self, remark):
        values = {**self._post(remark), "id": remark.id, "updated_at": stamp(remark.created_at)}
        return self._padded("issue-comment", values)

    def _event(self, pull):
        dates = dict.fromkeys(("created_at", "updated_at"), stamp(pull.created_at))
        return {"event": "cross-referenced", **dates, "source": {"type": "issue", "issue": self._issue(pull)}}

    def _deed(self, thread, event, login, about):
        label, assignee = {"label": {"name": about, "color": "ededed"}}, {"assignee": self._user(about)}
        schema, more = {
            "labeled": ("labeled-issue-event", label),
            "unlabeled": ("unlabeled-issue-event", label),
            "assigned": ("timeline-assigned-issue-event", assignee),
            "unassigned": ("timeline-unassigned-issue-event", assignee),
            "renamed": ("renamed-issue-event", {"rename": {"from": "", "to": thread.title}}),
            "locked": ("locked-issue-event", {}),
            "closed": ("state-change-issue-event", {}),
        }[event]
        return self._padded(schema, {"event": event, "actor": self._user(login), **more})

    def _issue(self, thread, repo=None):
        repo = repo or self.github.repo
        values = {
            **self._post(thread),
            "number": thread.number,
            "node_id": f"I_{thread.number}",
            "title": thread.title,
            "state": "closed" if thread.closed else "open",
            "state_reason": thread.state_reason,
            "locked": thread.locked,
            "labels": [self._label(name) for name in thread.labels],
            "assignees": [self._user(login) for login in thread.assignees],
            "comments": len(thread.comments),
            "closed_at": stamp(thread.closed_at),
            "updated_at": stamp(thread.updated_at),
            "html_url": f"{self.github.url}/{repo}/issues/{thread.number}",
            "repository_url": f"{self.github.url}/repos/{repo}",
        }
        if thread.is_pull:
            urls = dict.fromkeys(("url", "html_url", "diff_url", "patch_url"))
            values["pull_request"] = {**urls, "merged_at": stamp(thread.merged_at)}
        return self._padded("issue", values)


def _spelled(name, labels):
    return next((label for label in labels if label.casefold() == name.casefold()), None)
