"""What the comments say about an issue: that it is resolved, a duplicate, or still there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pipeline.environments import history
from pipeline.environments.versions import series
from pipeline.text.markdown import Post
from pipeline.text.marker import is_ours
from pipeline.triage.setting import stated_release
from store.issues import Comment, Issue

_CONFIRMS = re.compile(
    r"\bstill (\w+ ){0,2}?(repro\w*|happen\w*|occur\w*|fail\w*|crash\w*|broken|present|exists?|persists?|there|see\w*"
    r"|get\w*|hit\w*"
    r"|an? (issue|problem|bug))|\b(can|could|able to) (also |still )?(repro\w*|confirm (this|the) (bug|issue))"
    r"|\b(reproduced|reproducible|reproduces|repros) (it |this )?(on|with|in)\b"
    r"|\b(same|this) (issue|error|problem|bug) (here|on|with|in|too|as well|persists)\b"
    r"|\b(not|n't) (been |yet |really )?(fixed|resolved)"
)
_RESOLVES = re.compile(
    r"\b(is|was|been|seems|looks|appears to be|got|already|now|it's) (now |already )?(fixed|resolved|solved)\b"
    r"|^(fixed|resolved|solved) (in|by|on|via|with)\b"
    r"|\bno longer (repro\w*|happens|occurs|fails|an issue)|\bclosing (this|as|since|it|the issue)\b"
    r"|\bworks (fine )?now\b|\bcan be closed\b"
    r"|\b(not|n't) (repro\w*|happen\w*|occur\w*|see \w+)( it| this)? any ?more"
    r"|\b(that|this) (fixed|solved|resolved) (it|my|the)\b"
)
_DOUBT = re.compile(
    r"\?$|\b(if|whether|once|when|until|unless|will|would|should|might|may|maybe|hope\w*|think|possibl\w+|probabl\w+"
    r"|please|partial\w*)\b"
)
_DENIAL = re.compile(r"(\bnot|n't|\bcannot|\bunable|\bno longer|\bnever)\b")
_DUPLICATE = re.compile(r"\b(?:duplicate|dupe?) (?:of|with|to):? (?:issue )?(?:#|https?://\S{1,200}/issues/)(\d{1,12})")
_LONGEST = 3000  # people say these things first


@dataclass(frozen=True)
class Confirmation:
    at: datetime | None
    release: str | None

    def speaks_against(self, fixed_in: str) -> bool:
        """Whether it may be about a release that should have the fix."""
        if self.release:
            return series(self.release) >= series(fixed_in)
        out = history.released_on(fixed_in)
        return not (self.at and out and self.at.date() < out)


@dataclass(frozen=True)
class Thread:
    resolved: bool = False  # and not disputed since
    duplicate_of: int | None = None
    confirmations: tuple[Confirmation, ...] = ()


def is_human(comment: Comment) -> bool:
    return not comment.author.is_bot and not is_ours(comment)


def _sentences(prose: str) -> list[str]:
    own = "\n".join(line for line in prose[:_LONGEST].lower().split("\n") if not line.lstrip().startswith(">"))
    return [each.strip() for each in re.split(r"(?<=[.!?])\s+|\n|,? but\b", own.replace("\u2019", "'")) if each.strip()]


def read_thread(issue: Issue, comments: Sequence[tuple[Comment, Post]]) -> Thread:
    resolved, duplicate_of, confirmations = False, None, []
    for comment, post in comments:
        confirms = resolves = False
        for sentence in _sentences(post.prose):
            if _DOUBT.search(sentence):
                continue
            if found := _CONFIRMS.search(sentence):
                confirms = confirms or not _DENIAL.search(sentence[: found.start()] + found[0] * ("still" in found[0]))
            elif found := _RESOLVES.search(sentence):
                resolves = resolves or not _DENIAL.search(sentence[: found.start()])
            if (found := _DUPLICATE.search(sentence)) and int(found[1]) != issue.number:
                duplicate_of = None if _DENIAL.search(sentence[: found.start()]) else int(found[1])
            elif "not a dup" in sentence:
                duplicate_of = None
        if confirms:
            version = re.search(r"\b(?:on|in|with|of) v?([12]\.\d{1,2}(?:\.\d{1,2})?)\b", post.prose[:_LONGEST])
            release = stated_release(post.prose[:_LONGEST]) or (version[1] if version else None)
            confirmations.append(Confirmation(comment.created_at, release))
        resolved = not confirms and (resolves or resolved)
    return Thread(resolved, duplicate_of, tuple(confirmations))


def last_activity(issue: Issue) -> datetime | None:
    """When a person last wrote, or None if that cannot be told. Label edits do not count."""
    dates = [issue.created_at, *(comment.created_at for comment in issue.comments if is_human(comment))]
    if issue.comment_count > len(issue.comments):
        dates.append(issue.updated_at)  # comments that we were not given may be as late as this
    return None if None in dates else max(date for date in dates if date)
