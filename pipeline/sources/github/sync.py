"""Keeps the store's copy of a repository's issues up to date."""

import re
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from pipeline.config import Config
from pipeline.config.github import GitHubConfig
from pipeline.errors import UserError
from pipeline.sources.github import collaborators
from pipeline.sources.github.client import Client, NoGraphQLError, RefusedError, Say
from pipeline.sources.github.collaborators import with_access
from pipeline.sources.github.graphql import GraphQLListing
from pipeline.sources.github.listing import IssueLister, IssuePage
from pipeline.sources.github.rest import GoneError, RestListing, read_issue, with_pulls
from store.issues import Issue, IssueKey
from store.store import Store
from store.syncs import Sync

# The most work that a `kill -9` can lose. Any other end saves all that has arrived.
_SAVE_SECONDS = 5


def fetch_issues(store: Store, config: Config, repo: str, numbers: Sequence[int], say: Say) -> list[IssueKey]:
    """Saves the issues with these numbers, or with none the whole open backlog, and returns the keys to sweep.

    For a backlog those are all its open issues, and any that has closed since its finding was made.
    """
    repo = repository_name(repo)
    client = Client(config.github, say)
    now = check_repository(client, repo)
    if numbers:
        return _fetch_named(
            store, config.github, client, [IssueKey(repo, number) for number in dict.fromkeys(numbers)], say
        )
    if not client.has_token:
        say("Without a token, GitHub allows 60 requests an hour. Set GITHUB_TOKEN, or sign in with `gh auth login`.")
    backlog = _Backlog(store, config.github, client, repo, say)
    try:
        backlog.sync(GraphQLListing(client, repo, config.github, say), now)
    except NoGraphQLError as error:
        say(f"{error} Using REST, which takes more requests.")
        backlog.sync(RestListing(client, repo, config.github, store.issues.get), now)
    return sorted([*store.issues.open_in(repo), *store.issues.closed_since_swept(repo)])


def repository_name(text: str) -> str:
    repo = text.strip().lower()
    if not re.fullmatch(r"[\w-][\w.-]*/(?!\.\.?$)[\w.-]+", repo, re.ASCII):
        raise UserError(f"{repo!r} is not a repository. Write it like pytorch/pytorch.")
    return repo


def check_repository(client: Client, repo: str) -> datetime:
    """Returns the time by the server's clock."""
    try:
        reply = client.get(f"/repos/{repo}")
    except RefusedError as error:
        hint = "It does not exist, or is private to this token." if error.status == 404 else error
        raise UserError(f"Cannot read {repo} at {client.url}. {hint}") from error
    if not isinstance(reply.data, dict) or "full_name" not in reply.data:
        raise UserError(f"{client.url} does not answer as GitHub's API does. Check GITHUB_API_URL.")
    if reply.data["full_name"].lower() != repo:
        raise UserError(f"{repo} is now called {reply.data['full_name']}. Use that name.")
    return reply.date


def _fetch_named(store: Store, config: GitHubConfig, client: Client, keys: list[IssueKey], say: Say) -> list[IssueKey]:
    issues, problems = [], []
    for key in keys:
        try:
            issues.append(with_pulls(client, read_issue(client, key).issue, config))
        except GoneError as error:
            problems.append(str(error))
            _close(store, [key])
        except RefusedError as error:
            problems.append(f"There is no issue {key}." if error.status == 404 else f"{key}: {error}")
    if not issues:
        raise UserError(" ".join(problems))
    for problem in problems:
        say(problem)
    logins = [author.login for issue in issues for author in issue.authors if not author.is_bot]
    can_push = collaborators.among(client, keys[0].repo, logins, say)
    store.issues.save([with_access(issue, can_push) for issue in issues])
    return [issue.key for issue in issues]


def _close(store: Store, keys: Sequence[IssueKey]) -> None:
    """Closed, deleted and transferred issues have alike left the backlog. What is known of them is kept."""
    store.issues.save([replace(issue, closed=True) for issue in store.issues.get(keys)])


class _Backlog:
    def __init__(self, store: Store, config: GitHubConfig, client: Client, repo: str, say: Say) -> None:
        self._store, self._config, self._client, self._repo, self._say = store, config, client, repo, say
        self._can_push = collaborators.everyone(client, repo, say)

    def sync(self, listing: IssueLister, now: datetime) -> None:
        state = self._store.syncs.get(self._repo)
        if not state or state.server != self._client.url:
            state = Sync(self._client.url)
        if state.api == listing.api and state.started_at:
            self._say(f"Going on with the sync of {self._repo} that was interrupted.")
            state = self._pass(listing, state)  # its early pages are old by now, so a pass for changes follows
        state = self._pass(listing, Sync(state.server, state.complete_at, state.counted_at, now, listing.api))
        if state.counted_at != now and self._may_differ(listing, state, now):
            self._say(f"Listing the open issues of {self._repo}, to find any that were deleted or transferred.")
            self._reconcile(listing.open_numbers())
            self._store.syncs.save(self._repo, replace(state, counted_at=now))
        # An issue does not count as updated when its author gains or loses access.
        outdated = self._store.issues.with_outdated_authors(self._repo, self._can_push)
        self._save(self._store.issues.get(outdated))

    def _pass(self, listing: IssueLister, state: Sync) -> Sync:
        """Goes through the list from the state's cursor on. Issues are saved before the cursor that passes them."""
        since = state.complete_at and state.complete_at - timedelta(seconds=self._config.overlap_seconds)
        unsaved: list[IssuePage] = []
        saved_at = time.monotonic()
        try:
            for page in listing.pages(since, state.cursor):
                unsaved.append(page)
                if time.monotonic() - saved_at > _SAVE_SECONDS:
                    state, unsaved, saved_at = self._checkpoint(state, unsaved), [], time.monotonic()
        finally:
            state = self._checkpoint(state, unsaved)
        if not since:
            self._reconcile(set(state.seen))
        done = Sync(state.server, state.started_at, state.counted_at if since else state.started_at)
        self._store.syncs.save(self._repo, done)
        return done

    def _checkpoint(self, state: Sync, pages: list[IssuePage]) -> Sync:
        if not pages:
            return state
        issues = [issue for page in pages for issue in page.issues]
        known = {stored.key for stored in self._store.issues.get([issue.key for issue in issues if issue.closed])}
        self._save([issue for issue in issues if not issue.closed or issue.key in known])
        if numbers := [number for page in pages for number in page.numbers]:
            cursor = next((page.cursor for page in reversed(pages) if page.cursor), state.cursor)
            state = replace(state, cursor=cursor, seen=(*state.seen, *numbers))
            self._store.syncs.save(self._repo, state)
            total = f" of {pages[-1].total:,}" if pages[-1].total else ""
            which = "changed" if state.complete_at else "open"
            self._say(f"Fetched {len(set(state.seen)):,}{total} {which} issues of {self._repo}.")
        return state

    def _may_differ(self, listing: IssueLister, state: Sync, now: datetime) -> bool:
        if not state.counted_at or now - state.counted_at >= timedelta(days=self._config.recount_days):
            return True
        return listing.open_count() not in (None, len(self._store.issues.open_in(self._repo)))

    def _reconcile(self, live: Collection[int]) -> None:
        """Makes the store's open issues those with the numbers ``live``."""
        stored = {key.number for key in self._store.issues.open_in(self._repo)}
        _close(self._store, [IssueKey(self._repo, number) for number in sorted(stored.difference(live))])
        for number in sorted(set(live) - stored):
            try:
                issue = read_issue(self._client, IssueKey(self._repo, number)).issue
                self._save([with_pulls(self._client, issue, self._config)])
            except (GoneError, RefusedError) as error:
                self._say(f"Left out {self._repo}#{number}. {error}")

    def _save(self, issues: Sequence[Issue]) -> None:
        self._store.issues.save([with_access(issue, self._can_push) for issue in issues])
