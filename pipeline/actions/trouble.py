"""What holds posting up, and what a maintainer should do about it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Cause(StrEnum):
    TOKEN = "token"
    OUTAGE = "outage"
    RATE_LIMIT = "rate_limit"
    REFUSALS = "refusals"
    DIED = "died"
    PACE = "pace"  # our own, which keeps clear of the rate limits


@dataclass(frozen=True)
class Trouble:
    cause: Cause
    what: str
    next_step: str

    def __str__(self) -> str:
        return f"{self.what} {self.next_step}"


_NOTHING_LOST = "What is not posted stays in the queue, and nothing is sent twice."


def waiting(cause: Cause, what: str, until: datetime) -> Trouble:
    return Trouble(cause, what, f"Posting goes on by itself at {until:%H:%M:%S} UTC.")


def bad_token() -> Trouble:
    return Trouble(
        Cause.TOKEN,
        "GitHub does not accept the token (401). It may have expired or been revoked.",
        "Set GITHUB_TOKEN to a new one, or sign in with `gh auth login`, and post again. A dashboard needs a restart "
        f"to see a new GITHUB_TOKEN. {_NOTHING_LOST}",
    )


def outage(what: str) -> Trouble:
    return Trouble(
        Cause.OUTAGE, what, f"The fault is GitHub's or the network's. Post again in a few minutes. {_NOTHING_LOST}"
    )


def died() -> Trouble:
    return Trouble(Cause.DIED, "The process that was posting has ended unexpectedly.", f"Post again. {_NOTHING_LOST}")


def long_limit(until: datetime) -> Trouble:
    return Trouble(
        Cause.RATE_LIMIT,
        "GitHub's rate limit was reached, for longer than posting waits.",
        f"Post again after {until:%H:%M} UTC. {_NOTHING_LOST}",
    )


def refusals(last: str) -> Trouble:
    return Trouble(
        Cause.REFUSALS,
        f"GitHub refused one issue after another. The last: {last}",
        f"Check that the token may triage in this repository, and retry what failed. {_NOTHING_LOST}",
    )
