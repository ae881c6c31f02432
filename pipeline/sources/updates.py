"""What a file says of an issue, and how that changes the stored copy. What a file leaves out stays as it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from store.issues import Author, Comment, Issue, IssueKey


@dataclass(frozen=True)
class IssueUpdate:
    issue: Issue
    given: frozenset[str]  # the fields that the record has, among those for which empty is a value
    whole_thread: bool  # the issue has no comments but those listed

    @property
    def key(self) -> IssueKey:
        return self.issue.key


@dataclass(frozen=True)
class LoneComment:
    """A record of an export of comments."""

    key: IssueKey
    comment: Comment


Update = IssueUpdate | LoneComment


def updated(stored: Issue | None, update: Issue | Update) -> Issue | None:
    """The issue after ``update``. None for a comment on an unknown issue. A whole Issue replaces the stored one."""
    match update:
        case Issue():
            return update
        case IssueUpdate():
            return _merged(stored, update) if stored else update.issue
        case LoneComment():
            return _with_comments(stored, [update.comment]) if stored else None


def _merged(stored: Issue, update: IssueUpdate) -> Issue:
    new = update.issue
    issue = replace(
        stored,
        **{field: getattr(new, field) for field in update.given},
        author=_merged_author(stored.author, new.author),
        created_at=new.created_at or stored.created_at,
        updated_at=new.updated_at or stored.updated_at,
        url=new.url or stored.url,
        pulls=stored.pulls or new.pulls,
    )
    if update.whole_thread:
        return replace(issue, comments=new.comments, comment_count=new.comment_count)
    return _with_comments(issue, new.comments)


def _merged_author(stored: Author, new: Author) -> Author:
    if new.login and new.login != stored.login:
        return new
    return replace(stored, association=new.association or stored.association)


def _with_comments(issue: Issue, comments: Sequence[Comment]) -> Issue:
    """Adds part of a thread. A comment that is there already takes its new text."""
    thread = list(issue.comments)
    places = {_identity(comment): place for place, comment in enumerate(thread)}
    for comment in comments:
        place = places.get(_identity(comment))
        if place is None:
            thread.append(comment)
        else:
            thread[place] = replace(comment, author=_merged_author(thread[place].author, comment.author))
    if all(comment.created_at for comment in thread):
        thread.sort(key=attrgetter("created_at"))
    return replace(issue, comments=tuple(thread), comment_count=max(issue.comment_count, len(thread)))


def _identity(comment: Comment) -> tuple[object, ...]:
    """The store keeps no ids of comments. gh drops the "[bot]" from a commenter's login."""
    return (comment.author.login.removesuffix("[bot]"), comment.created_at or comment.body)
