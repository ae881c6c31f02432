"""What the comments say about an issue: that it is resolved, a duplicate, or still there.

The two mistakes differ in cost. A confirmation that is missed can close a live bug, so only a word that plainly
governs one takes it back. A resolution or a duplicate stops the work, so any doubt in its sentence takes it back.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pipeline.environments import history
from pipeline.environments.versions import series
from pipeline.text.cues import Cue
from pipeline.text.markdown import Post
from pipeline.text.marker import is_ours
from pipeline.text.sentences import clauses, sentences
from pipeline.triage.builds import builds_in, newest_build, stated_build
from store.issues import Comment, Issue

_BUG = r"(?:issue|problem|bug|error|crash|failure|behaviou?r)s?"
_SHOWS = (
    r"(?:repro|happen|occur|fail|crash|hang|break|broke|rais|throw|segfault|persist|exist|present|affect"
    r"|see|get|hit|fac|experienc|encounter|observ)\w{0,9}"
)
_FIXED = r"(?:fixed|resolved|solved)"

_STILL_THERE = Cue(
    "the bug is still there",
    rf"\bstill (?:(?!not )\w+ ){{0,3}}?(?:{_SHOWS}|there|here|wrong|incorrect|relevant|valid|the case|{_BUG})\b"
    rf"|\bstill (?:\w+ )?not (?:work|match|compile|run|pass)|\b(?:the )?{_BUG} (?:remains|persists|is back)"
    rf"|\b(?:not|never) (?:(?:think|believe) (?:\w+ ){{1,4}})?(?:(?:been|yet|seem|look|to|be|\w+ly) ){{0,3}}{_FIXED}",
    matches=("It still fails.", "Still doesn't match.", "The problem remains.", "This isn't fixed.", "Still a bug"),
    misses=("I still can't reproduce it.", "I am still not convinced.", "It remains to be seen.", "It is fixed."),
)
_SEEN_TOO = Cue(
    "the commenter has the bug too",
    rf"\bsame (?:here|for me|{_BUG})\b|\bme too\b|^\+1\b(?! (?:to|for|on) [a-z])|^also (?:on|in|with) v?\d"
    rf"|\bthis {_BUG} (?:here|on|with|in|too|as well)\b|\b(?:also|i|we) (?:am |are |just |also ){{0,2}}"
    rf"(?:{_SHOWS}|(?:ran|run|running) into) this\b|\balso (?:happens|occurs|fails|crashes|broken)\b"
    r"|\b(?:can|could|able to) (?:also |still )?(?:repro|confirm(?: this| it)?\W?$|confirm (?:this|the) (?:bug|issue))"
    r"|\b(?:reproduced|reproducible|reproduces|repros|confirmed) (?:it |this )?(?:on|with|in)\b",
    matches=("Same here", "+1", "We just ran into this.", "I can reproduce it.", "Reproduced on 2.7"),
    misses=("+1 to that design", "Use the same seed.", "I can't reproduce it.", "Here is a repro."),
)
_TAKEN_BACK = Cue(
    "the words just before a confirmation deny it, suppose it or ask for it",
    r"(?:\b(?:not|never|no longer|nobody|no one) (?:(?:see|get|hav|hit|be|able|to|the|seem)\w{0,4} |\w+ly ){0,4}"
    r"|(?:\b(?:if|whether|unless|in case)|^(?:@\S+ )?(?:is|are|does|do|did|can|could|has|have|was)) "
    rf"(?:it|this|that|you|there|they|any(?:one|body)(?: else)?|some(?:one|body)|(?:the|this|that) {_BUG}) "
    r"(?:(?:is|are|was|has|have|can|does|do|get|see|the)(?:s|t?ing)? ){0,3}|\b(?:if|whether|unless) )\Z",
    matches=("I don't get the ", "Reopen if it ", "Tell us whether you are ", "Is this ", "Does anyone have the "),
    misses=("If I compile it, it ", "I don't know why it ", "I think it ", "Why does it "),
)
_RESOLVED = Cue(
    "the bug is gone",
    rf"\b(?:is|was|been|seems|looks|to be|got|already|now) (?:now |already )?{_FIXED}\b|^{_FIXED}(?:\W?$| (?:in|by|on"
    rf"|via|with)\b)|\b(?:that|this) {_FIXED} (?:it|my|the)\b|\bworks (?:fine )?now\b"
    rf"|\bno longer (?:{_SHOWS}|an? {_BUG})|\bnot {_SHOWS}(?: \w+){{0,2}} any ?more"
    r"|\bclosing (?:this|as|since|it|the issue)\b|\bcan be closed\b",
    matches=("It's fixed.", "Fixed by #7", "It doesn't crash anymore.", "Closing this."),
    misses=("Use a fixed seed.", "It can be fixed.", "It doesn't work anymore."),
)
_DUPLICATE = Cue(
    "it is a duplicate, and of what",
    r"\b(?:duplicate|dupe?) (?:of|with|to):? (?:issue )?(?:\[[^\]]{0,100}\]\()?"
    r"(?:https?://[\w.:-]{1,100}/)?(?P<repo>[\w.-]{1,100}/[\w.-]{1,100})?(?:#|/issues/)(?P<number>\d{1,12})",
    matches=("Duplicate of #4", "Dup of owner/name#4", "A duplicate of https://host.example/owner/name/issues/4"),
    misses=("A duplicate of the key", "See #4"),
)
_DOUBT = Cue(
    "a question, a condition or a guess",
    r"\?$|\b(?:if|whether|once|when|until|unless|will|would|should|might|may|maybe|hope\w*|think|possibl\w+|probabl\w+"
    r"|partial\w*|partly|please (?:check|confirm|verify|make sure))\b",
    matches=("Is it fixed?", "It should be fixed.", "Possibly a duplicate", "Please check that it is fixed."),
    misses=("It is fixed, please close.",),
)
_DENIAL = Cue(
    "a denial",
    r"\b(?:not|unable|no longer|never|nothing)\b",
    matches=("It isn't", "Nothing was"),
    misses=("Note that it is",),
)
_ASIDE = Cue(
    "a sentence that only thanks, or asks to close",
    r"\bthank|\bclos(e|ing)\b",
    matches=("Thanks!", "Shall we close it?"),
    misses=("Look at half.",),
)
_RESERVATION = Cue(
    "a reservation",
    r"\b(?:but|however|although|though|except|only|still|yet|not close|open)\b",
    matches=("It is fixed, but slow.", "Fixed on the CPU only."),
    misses=("It is fixed in 2.8.",),
)
_LONGEST = 3000  # people say these things first


@dataclass(frozen=True)
class ConfirmingComment:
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
    duplicate_of: int | None = None  # in the issue's own repository
    confirmations: tuple[ConfirmingComment, ...] = ()


def is_human(comment: Comment) -> bool:
    return not comment.author.is_bot and not is_ours(comment)


def _confirms(sentence: str) -> bool:
    for clause in clauses(sentence):
        for claim in (*_STILL_THERE.regex.finditer(clause), *_SEEN_TOO.regex.finditer(clause)):
            is_bare_question = clause == f"{claim[0]}?"  # "Still an issue?"
            if not is_bare_question and not _TAKEN_BACK.search(clause[: claim.start()]):
                return True
    return False


def _resolves(sentence: str) -> bool:
    claim = _RESOLVED.search(sentence)
    return bool(claim and not _DOUBT.search(sentence) and not _DENIAL.search(sentence[: claim.start()]))


def says_only_that_it_is_fixed(comment: Comment) -> bool:
    said = sentences(comment.body[:_LONGEST])
    is_plain = all(
        (_resolves(sentence) or _ASIDE.search(sentence)) and not _RESERVATION.search(sentence) for sentence in said
    )
    return is_plain and any(map(_resolves, said)) and not any(map(_confirms, said))


def _duplicate_after(sentence: str, issue: Issue, known: int | None) -> int | None:
    """The issue that this one repeats, once the sentence is taken into account."""
    if "not a dup" in sentence:
        return None
    claim = _DUPLICATE.search(sentence)
    if not claim or _DOUBT.search(sentence):
        return known
    own_repo = (issue.repo or history.REPOSITORY).lower()
    number = int(claim["number"])
    if claim["repo"] not in (None, own_repo) or number == issue.number:
        return known
    return None if _DENIAL.search(sentence[: claim.start()]) else number


def _confirmation(comment: Comment, post: Post) -> ConfirmingComment:
    """On the newest build that the comment names and does not say works."""
    day = comment.created_at.date() if comment.created_at else None
    builds = [build for build in builds_in(post.prose[:_LONGEST], day) if build.fails is not False]
    pasted = "\n".join([post.versions, *(block.text for block in post.blocks)])
    if stated := stated_build(pasted):
        builds.append(stated)
    newest = newest_build(builds, day)
    release = newest.release_on(day) if newest and not newest.and_later else None
    return ConfirmingComment(comment.created_at, release)


def read_thread(issue: Issue, comments: Sequence[tuple[Comment, Post]]) -> Thread:
    resolved = False
    duplicate_of: int | None = None
    confirmations: list[ConfirmingComment] = []
    for comment, post in comments:
        said = sentences(post.prose[:_LONGEST])
        for sentence in said:
            duplicate_of = _duplicate_after(sentence, issue, duplicate_of)
        if any(map(_confirms, said)):
            confirmations.append(_confirmation(comment, post))
            resolved = False
        elif any(map(_resolves, said)):
            resolved = True
    return Thread(resolved, duplicate_of, tuple(confirmations))


def last_activity(issue: Issue) -> datetime | None:
    """When a person last wrote, or None if that cannot be told. Label edits do not count."""
    dates = [issue.created_at, *(comment.created_at for comment in issue.comments if is_human(comment))]
    if issue.comment_count > len(issue.comments):
        dates.append(issue.updated_at)  # comments that we were not given may be as late as this
    return None if None in dates else max(date for date in dates if date)
