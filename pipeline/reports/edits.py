"""Why a maintainer's script did not decide its issue. An edit meets the same proof as any other script."""

from pipeline.notes import Code
from store.findings import Finding, Verdict
from store.repros import Source


def why_discounted(script: str, finding: Finding) -> str | None:
    """None if ``finding`` is decided and rests on ``script``."""
    if Code.CLOSED.is_of(finding.reason):
        return "The issue is closed, and a sweep runs a closed issue only if it was once found fixed."
    if not finding.repro or finding.repro.original != script:
        if finding.ci.test_result and finding.verdict.still_broken:
            return "The test that the issue names still fails, and that comes before any script."
        if finding.repro and finding.repro.origin.source == Source.SUBMITTED:
            return "The verdict rests on a submitted script, which stands until a sweep finds that an edit decides."
        return "No sweep has run it yet. The verdict is from before it was saved."
    if finding.verdict.decided:
        return None
    if Code.FAILS_UNREPORTED.is_in((finding.reason, *finding.notes)):
        return _why_another_failure(finding)
    if finding.verdict == Verdict.NO_BASELINE:
        return "It shows the bug on none of the releases that were tried, so its passing is no sign of a fix."
    if Code.NOTHING_TELLS.is_of(finding.reason):
        return "It exits 0, and checks nothing. Add an assertion that fails where the bug shows."
    return finding.reason.text


def _why_another_failure(finding: Finding) -> str:
    observed, reported = finding.measured.observed_error or "", finding.reported.error
    if reported:
        return (
            f"It ends with “{observed}”, and the report quotes “{reported}”. "
            "Only the reported failure counts as the bug, whoever wrote the script."
        )
    if observed.startswith("AssertionError"):
        return (
            "Its assertion fails, but was not taken for the bug. For that it must fail on the release of the report "
            "too, and in a report about the compiler it must hold with nothing compiled."
        )
    return f"It ends with “{observed}”, which the report does not describe. To show a wrong result, use an assertion."
