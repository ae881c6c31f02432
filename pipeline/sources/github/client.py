"""Requests to GitHub, through PyGithub's requester.

PyGithub's own retries are off, because they send a POST again after a timeout and so post a comment twice.
Here a read is repeated until it works, and a write is sent once: its caller must look before sending it again.
"""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import github
from requests.utils import parse_header_links

from pipeline.config.github import GitHubConfig
from pipeline.errors import UserError
from pipeline.quantities import duration
from pipeline.sources.github.access import Access, find_access

Say = Callable[[str], None]
Json = dict[str, Any]

_API_VERSION = {"X-GitHub-Api-Version": "2022-11-28", "Accept": "application/vnd.github+json"}
_LIMITED = ("rate limit", "abuse detection", "submitted too quickly")
# With waits that double, the time limit comes first. This ends a run of limits that each ask for no wait at all.
_MOST_LIMITS = 30


class GitHubError(UserError):
    """A request that did not work."""


class RefusedError(GitHubError):
    """GitHub said no, and did nothing."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class UnsureError(GitHubError):
    """No clear answer came. A write may or may not have happened."""


class LimitedError(GitHubError):
    """A rate limit turned the request away."""

    def __init__(self, seconds: float | None) -> None:
        super().__init__("GitHub's rate limit was reached.")
        self.seconds = seconds


class NoGraphQLError(GitHubError):
    """The server has no GraphQL, or does not let this token use it."""


class TokenError(UserError):
    """A 401. It is no `GitHubError`, which callers may pass over, since no later request will fare better."""


class QuotaError(UserError):
    """A rate limit lasts longer than we wait."""

    def __init__(self, seconds: float) -> None:
        again = f"Run the command again in {duration(seconds)}; it goes on where it stopped."
        super().__init__(f"GitHub's rate limit was reached. {again}")
        self.seconds = seconds


# Lets some seconds pass because of an error.
Pause = Callable[[UnsureError | LimitedError, float], None]


@dataclass(frozen=True)
class Response:
    headers: Mapping[str, str]
    data: Any

    @property
    def date(self) -> datetime:
        """By the server's clock, which is the one that stamps issues."""
        try:
            return parsedate_to_datetime(self.headers["date"]).replace(tzinfo=UTC)
        except (KeyError, ValueError):
            return datetime.now(UTC)

    @property
    def next_page(self) -> str | None:
        links = parse_header_links(self.headers.get("link", ""))
        return next((link["url"] for link in links if link.get("rel") == "next"), None)


class Patience:
    """Waits out the failures of one piece of work, and gives up when there are too many."""

    def __init__(self, config: GitHubConfig, say: Say, pause: Pause) -> None:
        self._config, self._say, self._pause = config, say, pause
        self._failures = self._limits = 0
        self._waited = 0.0

    def wait(self, error: UnsureError | LimitedError) -> None:
        if isinstance(error, UnsureError):
            self._failures += 1
            if self._failures >= self._config.tries:
                raise error
            seconds = self._config.retry_seconds * 2 ** (self._failures - 1)
        else:
            seconds = self._config.limit_seconds * 2**self._limits if error.seconds is None else error.seconds
            self._limits += 1
            self._waited += seconds
            if self._waited > self._config.longest_wait_seconds or self._limits > _MOST_LIMITS:
                raise QuotaError(seconds)
        self._say(f"{error} Waiting {duration(seconds)}.")
        self._pause(error, seconds)


def _sleep(_: GitHubError, seconds: float) -> None:
    time.sleep(seconds)


class Client:
    def __init__(self, config: GitHubConfig, say: Say, access: Access | None = None, pause: Pause = _sleep) -> None:
        access = access or find_access()
        self.url, self.has_token = access.url, bool(access.token)
        self._config, self._say, self._pause = config, say, pause
        self._requester = github.Github(
            auth=github.Auth.Token(access.token) if access.token else None,
            base_url=access.url,
            timeout=config.timeout_seconds,
            user_agent="torchscrub",
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    def patience(self) -> Patience:
        return Patience(self._config, self._say, self._pause)

    def get(self, path: str, **parameters: object) -> Response:
        patience = self.patience()
        while True:
            try:
                return self.send("GET", path, parameters=parameters)
            except (UnsureError, LimitedError) as error:
                patience.wait(error)

    def items(self, path: str, **parameters: object) -> Iterator[Json]:
        """All of a list. Page numbers stop working at 100, so this follows GitHub's own links."""
        reply = self.get(path, per_page=100, **parameters)
        yield from reply.data
        while reply.next_page:
            reply = self.get(reply.next_page)
            yield from reply.data

    def graphql(self, query: str, variables: Json, after_failure: Callable[[Json], None] | None = None) -> Json:
        """The data of a query, or of a mutation that may safely happen twice.

        ``after_failure`` may change the variables for the next try, so as to ask for less.
        """
        patience = self.patience()
        while True:
            try:
                return self._graphql(query, variables)
            except (UnsureError, LimitedError) as error:
                patience.wait(error)
                if after_failure and isinstance(error, UnsureError):
                    after_failure(variables)

    def send(self, verb: str, path: str, body: Json | None = None, parameters: Json | None = None) -> Response:
        """One request, sent once."""
        try:
            status, headers, text = self._requester.requestJson(verb, path, parameters, dict(_API_VERSION), body)
        except OSError as error:  # which all of requests' exceptions are
            raise UnsureError(f"No answer from {self.url} ({type(error).__name__}).") from error
        except RuntimeError as error:  # a redirect that PyGithub will not follow
            raise RefusedError(301, str(error)) from error
        try:
            reply = Response(headers, json.loads(text) if text else None)
        except ValueError:
            reply = Response(headers, None)
        if 200 <= status < 300 and (reply.data is not None or status == 204):
            return reply
        said = reply.data if isinstance(reply.data, dict) else {}
        message = f"GitHub answered {status}" + (f" ({str(said['message'])[:200]})." if "message" in said else ".")
        if status == 401:
            raise TokenError(
                "GitHub does not accept the token (401). Set GITHUB_TOKEN, or sign in with `gh auth login`."
            )
        held = "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0"
        says_limited = any(words in text.lower() for words in _LIMITED)
        if status == 429 or (status == 403 and held) or (status in (403, 422) and says_limited):
            raise LimitedError(_seconds_to_wait(reply))
        if 300 <= status < 500 or status == 501:
            raise RefusedError(status, message)
        raise UnsureError(message)

    def _graphql(self, query: str, variables: Json) -> Json:
        if not self.has_token:
            raise NoGraphQLError("GraphQL needs a token.")
        try:
            reply = self.send("POST", self._requester.graphql_url, {"query": query, "variables": variables})
        except RefusedError as error:
            raise NoGraphQLError(f"GraphQL is not available: {error}") from error
        errors = reply.data.get("errors") or []
        data: Json | None = reply.data.get("data")
        kinds = {str(error.get("type")) for error in errors}
        message = f"GitHub answered: {str(errors[0].get('message'))[:200]}" if errors else "GitHub sent no data."
        if any(kind.startswith("RATE_LIMIT") for kind in kinds):
            raise LimitedError(_seconds_to_wait(reply))
        if data is not None and all(map(_is_hidden_item, errors)):
            return data
        if "NOT_FOUND" in kinds:
            raise RefusedError(404, message)
        if kinds & {"FORBIDDEN", "INSUFFICIENT_SCOPES"} or any("extensions" in error for error in errors):
            raise NoGraphQLError(message)  # an error with extensions is one of validation, as by an older server
        raise UnsureError(message)  # partial data would pass for issues without comments


def _is_hidden_item(error: Json) -> bool:
    """A pull request that the token may not see comes as null, with an error beside the rest of the data."""
    path = error.get("path") or []
    # The way to an issue is one step in a query for more of a list, and four in one for a page of issues.
    within_issue = path[1:] if path[:1] == ["node"] else path[4:]
    return error.get("type") == "FORBIDDEN" and "nodes" in within_issue


def _seconds_to_wait(reply: Response) -> float | None:
    if (after := reply.headers.get("retry-after", "")).isdecimal():
        return float(after)
    reset = reply.headers.get("x-ratelimit-reset", "")
    if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0.0, int(reset) - reply.date.timestamp()) + 1
    return None
