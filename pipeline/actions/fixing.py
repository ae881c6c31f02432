"""Finds the pull request that fixed an issue. It names one only when that is clear, and between the right releases."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from pipeline.actions.spans import last_before
from pipeline.environments.history import main_on
from pipeline.environments.versions import series
from pipeline.history.clone import Clone, CommitRange, GitError
from pipeline.history.wording import name_of
from pipeline.sources.github.mentions import issue_pattern, says_it_fixes
from store.findings import Finding, Outcome, Verdict
from store.issues import Issue, LinkedPull
from store.observations import Raised

# The day of a branch cut is known only roughly, so a pull request that landed this near one could be on either side.
_CUT_DOUBT = timedelta(days=14)
_FRAMES = 3  # the innermost. Those further out are the same for half of all bugs
_PHRASE_WORDS, _PHRASES = 5, 3
_TORCH_FILE = re.compile(r"(?:.*/)?(torch/[\w/]+\.py)")


@dataclass(frozen=True)
class FixingPull:
    pull: int | None = None  # only when it is clear
    note: str = ""  # what points to it, or to one that is only likely


@dataclass(frozen=True)
class _Signs:
    """Pull requests, by what the code says of them."""

    removed_error: frozenset[int] = frozenset()
    changed_function: frozenset[int] = frozenset()
    alone_in_files: frozenset[int] = frozenset()


def find_fix(finding: Finding, issue: Issue, torch_repo: str, clone: Clone | None) -> FixingPull:
    bad, good = last_before(finding, Outcome.BUG, finding.span.fixed_in), finding.span.fixed_in
    if finding.verdict != Verdict.FIXED or not bad or not good:
        return FixingPull()
    if commit := next((culprit.commit for culprit in finding.culprits if not culprit.began), None):
        return FixingPull(None if commit.reverts else commit.pull, f"Bisection found {name_of(commit)}.")
    linked = [pull for pull in issue.pulls if pull.repo == torch_repo]
    if clone:
        clone.start_clock()
        if span := clone.span(bad, good):
            return _by_history(finding, issue, linked, torch_repo, clone, span)
    closing = {pull.number for pull in linked if pull.closes and pull.landed_at and _between(pull.landed_at, bad, good)}
    return (
        _only(closing, f"says that it fixes the issue, and by its date landed between {bad} and {good}") or FixingPull()
    )


def _between(landed: datetime, bad: str, good: str) -> bool:
    earliest, latest = (series(main_on((landed + shift).date())) for shift in (-_CUT_DOUBT, _CUT_DOUBT))
    return series(bad) < earliest and latest <= series(good)


def _by_history(
    finding: Finding, issue: Issue, linked: list[LinkedPull], torch_repo: str, clone: Clone, span: CommitRange
) -> FixingPull:
    messages = {pull: message for pull, message in span.messages.items() if str(issue.number) in message}
    pattern = re.compile(issue_pattern(issue.key, torch_repo), re.IGNORECASE)
    closing = {pull for pull, message in messages.items() if says_it_fixes(message, issue.key, torch_repo)}
    closing |= {pull.number for pull in linked if pull.closes} & span.messages.keys()
    where = f"is in {span.good} but not in {span.bad}"
    if fix := _only(closing, f"says that it fixes the issue, and {where}"):
        return fix
    naming = {pull for pull, message in messages.items() if pattern.search(message)}
    naming |= {pull.number for pull in linked} & span.messages.keys()
    signs = _signs(finding.symptom.seen if finding.symptom else (), clone, span)
    changed = signs.removed_error | signs.changed_function
    alone = frozenset() if closing else signs.removed_error & signs.alone_in_files
    fix = _only((closing or naming) & changed, f"refers to the issue, changed the code that failed, and {where}")
    fix = fix or _only(alone, f"removed the error, alone changed the files of its traceback, and {where}")
    likely = sorted(closing or signs.removed_error or naming or (changed if len(changed) <= _FRAMES else ()))
    return fix or FixingPull(
        None, f"The fix is not clear. Look at {', '.join(f'#{n}' for n in likely)}." if likely else ""
    )


def _only(pulls: set[int] | frozenset[int], why: str) -> FixingPull | None:
    return FixingPull(min(pulls), f"#{min(pulls)} {why}.") if len(pulls) == 1 else None


def _signs(chain: tuple[Raised, ...], clone: Clone, span: CommitRange) -> _Signs:
    """From the exception that showed the bug. Part of the signs would mislead, so running out of time gives none."""
    if not chain:
        return _Signs()
    frames = [(found[1], frame.function) for frame in chain[-1].frames if (found := _TORCH_FILE.fullmatch(frame.file))]
    try:
        searches = (clone.removing(span, phrase) for phrase in _phrases(chain[-1].message))
        removed = frozenset(next((search for search in searches if search is not None), ()))
        changed = {pull for frame in dict.fromkeys(frames[-_FRAMES:]) for pull in clone.rewriting(span, *frame)}
        alone = frames and removed and clone.touching(span, {file for file, _ in frames}) == removed
    except GitError:
        return _Signs()
    return _Signs(removed, frozenset(changed), removed if alone else frozenset())


def _phrases(message: str) -> list[str]:
    """Runs of plain words, which are likelier than numbers and names to stand in the source as they are."""
    run = rf"\b[A-Za-z]+(?:,? [A-Za-z]+){{{_PHRASE_WORDS - 1}}}\b"
    return re.findall(run, message.strip().partition("\n")[0][:500])[:_PHRASES]
