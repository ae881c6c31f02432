"""What the fake GitHub knows, and the ways in which a test plays the other people on it."""

import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

LONG_AGO = datetime(2024, 1, 1, tzinfo=UTC)
LABELS = ("triaged", "needs reproduction", "feature", "better-engineering", "tracker")
_EVENTS = {"closed_at": "closed", "locked": "locked", "title": "renamed"}
_LIST_EVENTS = {"labels": ("labeled", "unlabeled"), "assignees": ("assigned", "unassigned")}


def stamp(moment):
    return moment and f"{moment:%Y-%m-%dT%H:%M:%SZ}"


@dataclass
class Remark:
    id: int
    body: str
    author: str | None  # None for a deleted user; a bot's name ends in [bot]
    created_at: datetime
    association: str = "NONE"


@dataclass
class Thread:
    """An issue or a pull request."""

    number: int
    title: str = "A bug"
    body: str | None = "It breaks."
    author: str | None = "reporter"
    association: str = "NONE"
    labels: list[str] = field(default_factory=list)
    assignees: list[str] = field(default_factory=list)
    comments: list[Remark] = field(default_factory=list)
    locked: bool = False
    closed_at: datetime | None = None
    state_reason: str | None = None
    created_at: datetime = LONG_AGO
    updated_at: datetime = LONG_AGO
    deleted: bool = False
    moved_to: str | None = None  # the repository that it was transferred to
    is_pull: bool = False
    hidden: bool = False  # from GraphQL, as a pull request in a repository that the token may not see
    merged_at: datetime | None = None
    mentioned_by: list["Thread"] = field(default_factory=list)
    closed_by: list["Thread"] = field(default_factory=list)
    events: list[tuple] = field(default_factory=list)  # what was done, by whom, and to which label or assignee
    editor: str | None = None  # of its body
    subscription: str = "UNSUBSCRIBED"  # of the token's user
    subscribes_in: int | None = None  # GitHub subscribes a commenter late: here, after this many looks

    @property
    def closed(self):
        return self.closed_at is not None

    @property
    def final_subscription(self):
        return self.subscription if self.subscribes_in is None else "SUBSCRIBED"


class State:
    def __init__(self, repo):
        self.repo = repo
        self.user, self.token = "maintainer", "ghp_fake0token0for0tests"
        self.issues = {}  # by number, pull requests too
        self.labels = list(LABELS)
        self.permissions = {self.user: "write"}
        self.has_graphql = True
        self.scopes = {"repo", "read:org", "notifications"}
        self._ahead = timedelta()
        self._ids = itertools.count(1000)

    @property
    def now(self):
        return (datetime.now(UTC) + self._ahead).replace(microsecond=0)

    @property
    def may_write(self):
        return self.permissions.get(self.user) in ("write", "admin")

    def advance(self, **time):
        self._ahead += timedelta(**time)

    def open(self, number, **fields):
        """Adds an issue that was last changed long ago."""
        self.issues[number] = thread = Thread(number, **fields)
        self.labels += [name for name in thread.labels if name not in self.labels]
        return thread

    def mirror(self, issues):
        """Adds copies of issues of the store."""
        for issue in issues:
            self.open(
                issue.number,
                title=issue.title,
                body=issue.body,
                author=issue.author.login or None,
                labels=list(issue.labels),
                assignees=list(issue.assignees),
                locked=issue.locked,
                closed_at=LONG_AGO if issue.closed else None,
                created_at=issue.created_at or LONG_AGO,
                comments=[
                    Remark(next(self._ids), each.body, each.author.login or None, each.created_at or LONG_AGO)
                    for each in issue.comments
                ],
            )

    def change(self, number, **fields):
        thread = self.issues[number]
        for name, value in {"updated_at": self.now, **fields}.items():
            setattr(thread, name, value)
        return thread

    def change_as(self, login, number, **fields):
        """Like `change`, and leaves the traces by which GitHub tells who it was."""
        thread = self.issues[number]
        for name, (added, removed) in _LIST_EVENTS.items():
            old, new = getattr(thread, name), fields.get(name, getattr(thread, name))
            thread.events += [(added, login, item) for item in new if item not in old]
            thread.events += [(removed, login, item) for item in old if item not in new]
        thread.events += [(event, login, None) for name, event in _EVENTS.items() if fields.get(name)]
        thread.editor = login if "body" in fields else thread.editor
        return self.change(number, **fields)

    def comment(self, number, body, author="passerby", **fields):
        remark = Remark(next(self._ids), body, author, self.now, **fields)
        self.change(number).comments.append(remark)
        return remark

    def pull(self, number, refers_to, closes=False, **fields):
        """Adds a pull request that mentions an issue."""
        body = f"{'Fixes' if closes else 'See'} #{refers_to}"
        thread = self.open(number, is_pull=True, body=body, **fields)
        self.issues[refers_to].mentioned_by.append(thread)
        if closes:
            self.issues[refers_to].closed_by.append(thread)
        return thread

    def listed(self, states, since, pulls):
        """Oldest first."""
        found = [
            each
            for each in self.issues.values()
            if not (each.deleted or each.moved_to or (each.is_pull and not pulls))
            and ("closed" if each.closed else "open") in states
            and (not since or each.updated_at >= datetime.fromisoformat(since))
        ]
        return sorted(found, key=lambda each: each.number)

    def participate(self, thread):
        if thread.subscription == "UNSUBSCRIBED" and thread.subscribes_in is None:
            thread.subscribes_in = 2
