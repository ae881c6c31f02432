"""The undecided issues that a better script could settle."""

from collections.abc import Sequence

from pipeline.notes import Code
from store.findings import Finding, Kind, Verdict
from store.issues import IssueKey
from store.store import Store

# How likely a script is to help, by what keeps the issue undecided.
_PROMISE = {
    Verdict.DIFFERENT_ERROR: 3,
    Verdict.NEEDS_REPRODUCTION: 2,
    Verdict.INCONCLUSIVE: 2,
    Verdict.NEEDS_FILES: 2,
    Verdict.NEEDS_PACKAGES: 1,
    Verdict.NO_BASELINE: -5,  # its script is mostly sound, and it waits for an older release
}
# These wait for a newer release, a checkout or a tool, whatever the script.
_HOPELESS = (Code.NEEDS_NEWER_RELEASE, Code.REPORT_IS_NEWER, Code.NEEDS_CHECKOUT, Code.NEEDS_TOOL)


def promise(finding: Finding) -> int | None:
    """Higher for an issue that is likelier to be settled. None if no script would."""
    if (
        finding.verdict not in _PROMISE
        or finding.kind != Kind.BUG
        or any(code.is_of(finding.reason) for code in _HOPELESS)
    ):
        return None
    signs = (
        (finding.reported.error, 4),  # only the reporter's own error makes a fix strong
        (finding.repro, 2),
        (finding.reported.release, 1),
        (finding.reported.device, -3),
        (finding.blocked.stale, -2),
    )
    return _PROMISE[finding.verdict] + sum(weight for sign, weight in signs if sign) - 2 * len(finding.attempts)


def needing_help(store: Store, keys: Sequence[IssueKey] | None = None) -> list[IssueKey]:
    """Among ``keys``, or among all. The most promising come first, and of equals the newest."""
    undecided = set(store.findings.keys(list(_PROMISE), [Kind.BUG]))
    wanted = undecided if keys is None else undecided.intersection(keys)
    findings = (finding for page in store.findings.pages(list(wanted)) for finding in page)
    scored = [(score, finding.number, finding.key) for finding in findings if (score := promise(finding)) is not None]
    return [key for _, _, key in sorted(scored, reverse=True)]
