"""Finds the last good release of a bug that shows only in what the script prints."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pipeline.history.proven import Proven
from pipeline.sandbox.jobs import Runner
from pipeline.scripts import checks
from pipeline.symptoms.lines import has_come_right, lines_in, sides_agree, without
from pipeline.symptoms.words import Words
from pipeline.verdict.bisection import span_of
from store.findings import Finding, Outcome
from store.runs import Environment


def with_last_good_release(proven: Proven, ladder: Mapping[str, Environment], runner: Runner, words: Words) -> Finding:
    """A release that printed something else is good if that is what a mended bug would print, or the report expects."""
    finding, releases = proven.finding, list(ladder)
    outcomes = dict(finding.measured.releases)
    if proven.symptom.check != checks.WRONG_OUTPUT and not proven.symptom.output:
        return finding
    first_bad = min(releases.index(release) for release, outcome in outcomes.items() if outcome == Outcome.BUG)
    if not first_bad or finding.span.introduced_in or outcomes.get(releases[first_bad - 1]) != Outcome.OTHER_FAILURE:
        return finding
    earlier, bad = runner([proven.job(ladder[release]) for release in releases[first_bad - 1 : first_bad + 1]])
    if not earlier.succeeded or not _is_right(lines_in(earlier.stdout), lines_in(bad.stdout), words):
        return finding
    outcomes[earlier.release] = Outcome.PASS
    measured = replace(finding.measured, releases=tuple(outcomes.items()))
    return replace(finding, measured=measured, span=span_of(releases, outcomes))


def _is_right(earlier: Sequence[str], wrong: Sequence[str], words: Words) -> bool:
    changed = without(earlier, wrong)
    if not changed or len(earlier) != len(wrong):
        return False
    return has_come_right(wrong, earlier) or sides_agree(changed, earlier) or all(map(words.quotes_values, changed))
