"""What it means that a script ends one way on the base and another on a build. Pure."""

from dataclasses import dataclass
from enum import StrEnum

from pipeline.symptoms import failures, matching
from pipeline.symptoms.obstacles import Lack, obstacle
from store.findings import Outcome
from store.runs import Run


class CheckDifference(StrEnum):
    """Each is the name of a list in a `Check`."""

    FIXES = "fixes"
    BREAKS = "breaks"
    CHANGES = "changes"
    UNJUDGED = "unjudged"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class BuildOutcome:
    outcome: Outcome
    run: Run | None = None  # None where a finding stands for the base


def difference(before: BuildOutcome, after: BuildOutcome, *, is_older: bool) -> CheckDifference:
    """``is_older`` says that the build is older than the base, and so may lack an API without being at fault."""
    if before.outcome == Outcome.PASS and after.outcome == Outcome.CANNOT_RUN:
        stopped = after.run and obstacle(after.run)
        has_lost_api = stopped and stopped.lack == Lack.API and not is_older
        return CheckDifference.BREAKS if has_lost_api else CheckDifference.UNJUDGED
    if Outcome.CANNOT_RUN in (before.outcome, after.outcome):
        return CheckDifference.UNJUDGED
    if before.outcome == after.outcome:
        is_same = before.outcome != Outcome.OTHER_FAILURE or _fail_alike(before.run, after.run)
        return CheckDifference.UNCHANGED if is_same else CheckDifference.CHANGES
    if before.outcome == Outcome.PASS:
        return CheckDifference.BREAKS
    is_fix = (before.outcome, after.outcome) == (Outcome.BUG, Outcome.PASS)
    return CheckDifference.FIXES if is_fix else CheckDifference.CHANGES


def _fail_alike(one: Run | None, other: Run | None) -> bool:
    if not one or not other:
        return True
    same_words = failures.describe(one) == failures.describe(other)
    return same_words or matching.same_failure(failures.failure(one), failures.failure(other))
