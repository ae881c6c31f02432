"""How the text of a pull request or a commit refers to an issue."""

import re

from store.issues import IssueKey

_HEDGE = re.compile(r"\b(part(ly|ial\w*)|not|may|might|towards?|helps?|maybe|attempt\w*)\b|n't", re.IGNORECASE)


def issue_pattern(key: IssueKey, written_in: str) -> str:
    """A regular expression for the ways to name the issue in a text of the repository ``written_in``."""
    bare = r"|(?<![\w/])#" if written_in == key.repo else ""
    return rf"(?:https?://[\w.:-]+/{re.escape(key.repo)}/issues/|\b{re.escape(key.repo)}#{bare}){key.number}\b"


def says_it_fixes(text: str, key: IssueKey, written_in: str) -> bool:
    """Whether ``text`` has one of GitHub's closing keywords before the issue, and does not hedge it."""
    keyword = r"\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):?[ \t]+"
    for found in re.finditer(keyword + issue_pattern(key, written_in), text, re.IGNORECASE):
        before, after = text[max(0, found.start() - 30) : found.start()], text[found.end() : found.end() + 20]
        if not _HEDGE.search(before.rpartition("\n")[2] + " " + after.partition("\n")[0]):
            return True
    return False
