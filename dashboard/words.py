"""How the records' values read on a page."""

from collections.abc import Sequence
from datetime import datetime

from markupsafe import Markup

from dashboard.markup import pill
from store.analytics_records import ReleaseState
from store.findings import Outcome, Verdict
from store.issues import IssueKey

MEANINGS = {
    Verdict.NO_BASELINE: "passes, but no release shows the bug",
    Verdict.DIFFERENT_ERROR: "fails, but not as reported",
    Verdict.INCONCLUSIVE: "nothing tells the bug from correct behaviour",
    Verdict.NEEDS_REVIEW: "held by the safety review",
    Verdict.NEEDS_HARDWARE: "needs a device or system that is not available here",
    Verdict.NEEDS_PACKAGES: "imports a package that is not installed",
    Verdict.NEEDS_FILES: "reads files that the issue does not give",
    Verdict.NEEDS_REPRODUCTION: "no script, or no symptom",
    Verdict.SCREENSHOT_ONLY: "its code is in a picture",
    Verdict.RECENTLY_CONFIRMED: "a recent comment confirms it",
    Verdict.NOT_ACTIONABLE: "closed, a duplicate or not a bug",
    Verdict.NOT_RUN: "no sweep has run it",
    Verdict.ERROR: "a fault of torchscrub's own",
}


DECIDED = "An issue is decided when runs have shown its bug, and that it is fixed or still reproduces."
INFERRED = "Inferred means that the release was not run, and lies between two that were run and agree."
COLD = "A cold run has a new Python process. The others are forks of one that has imported torch, which is quicker."


def spoken(value: str) -> str:
    """That a release has the bug is "reproduces" on every page, whichever record says so."""
    if value is Outcome.BUG or value is ReleaseState.BROKEN:
        return Verdict.REPRODUCES.value
    return "passes" if value is Outcome.PASS else value.replace("_", " ")


def verdict_pill(verdict: Verdict, strong: bool = True) -> Markup:
    if verdict == Verdict.FIXED:
        return pill("fixed" if strong else "fixed, weak evidence", "fixed")
    return pill(spoken(verdict), "broken" if verdict.still_broken else "warn" if verdict == Verdict.ERROR else "plain")


def when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC" if moment else ""


def numbers(keys: Sequence[IssueKey], most: int = 8) -> str:
    rest = f" and {len(keys) - most:,} more" if len(keys) > most else ""
    return ", ".join(f"#{key.number}" for key in keys[:most]) + rest
