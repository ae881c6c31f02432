"""The stage that tells each diagnosis which other issues of the store have the same bug."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime

from pipeline.actions.drafting import draft
from pipeline.config import Config
from pipeline.diagnosis.duplicates import Diagnosed, same_bugs
from pipeline.sweep.state import SweepState
from store.diagnoses import Duplicate
from store.issues import IssueKey
from store.store import Store


def find_duplicates(state: SweepState) -> None:
    update_duplicates(state.store, state.config, state.options.now())


def update_duplicates(store: Store, config: Config, now: datetime) -> None:
    """It also amends issues that the sweep does not cover, since a new report can be the duplicate of any."""
    found = _duplicates(store)
    with store.database.locked():
        keys = sorted({*found, *store.findings.likely_duplicates()})
        amended = [
            replace(finding, diagnosis=replace(finding.diagnosis, duplicates=found.get(finding.key, ())))
            for finding in store.findings.get(keys)
            if finding.diagnosis and finding.diagnosis.duplicates != found.get(finding.key, ())
        ]
        store.findings.amend(amended)
    draft(store, config, [finding.key for finding in amended], now)


def _duplicates(store: Store) -> dict[IssueKey, tuple[Duplicate, ...]]:
    """An issue that has been closed takes part with the last finding that its runs gave."""
    findings = store.findings.get(store.findings.still_broken(), counted=True)
    pairs = list(same_bugs([Diagnosed(finding, finding.diagnosis) for finding in findings if finding.diagnosis]))
    ruled_out = {key for key, guidance in store.issues.guidance().items() if guidance.not_duplicate}
    pairs = [pair for pair in pairs if max(pair[0].finding.key, pair[1].finding.key) not in ruled_out]  # the newer
    keys = sorted({side.finding.key for one, other, _ in pairs for side in (one, other)})
    issues = {issue.key: issue for issue in store.issues.get(keys)}
    found = defaultdict(list)
    for one, other, shared in pairs:
        for ours, theirs in ((one.finding, other.finding), (other.finding, one.finding)):
            issue, symptom = issues[theirs.key], theirs.symptom.description if theirs.symptom else ""
            is_older = theirs.number < ours.number
            found[ours.key].append(Duplicate(theirs.number, issue.title, not issue.closed, is_older, shared, symptom))
    return {key: tuple(sorted(others, key=lambda other: other.number)) for key, others in found.items()}
