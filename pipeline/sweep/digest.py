"""The short Markdown digest of what a sweep changed."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pipeline.reports.escaping import markdown_text
from store.findings import Verdict
from store.store import Store

_MOST_LISTED = 15


def digest_file(store: Store, sweep: int) -> Path:
    return store.folder / "digests" / f"sweep-{sweep}.md"


def write_digest(store: Store, latest: int, sweep: int, releases: Sequence[str], runs: int) -> None:
    """``latest`` is what `FindingTables.latest` said before the sweep."""
    changes = store.findings.changes_since(latest, _MOST_LISTED)
    back = [change for change in changes if change.now.still_broken and change.was == Verdict.FIXED]
    sections = {
        "Was fixed, and is broken again": back,
        "Newly fixed": [change for change in changes if change.now == Verdict.FIXED],
        "Newly confirmed": [change for change in changes if change.now.still_broken and change not in back],
        "Waiting for a safety review": [change for change in changes if change.now == Verdict.NEEDS_REVIEW],
        "torchscrub failed": [change for change in changes if change.now == Verdict.ERROR],
    }
    totals = sum((Counter({change.now: change.issues}) for change in changes), Counter[Verdict]())
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in totals.most_common())
    lines = [f"# Sweep {sweep}", ""]
    lines.append(f"{runs:,} runs on torch {', '.join(releases)}." if releases else "No script was run.")
    lines.append(f"New or changed verdicts: {counts}." if changes else "No verdict changed.")
    for title, groups in sections.items():
        count = sum(group.issues for group in groups)
        shown = sorted(key for group in groups for key in group.first)[:_MOST_LISTED]
        titles = {issue.key: issue.title for issue in store.issues.get(shown)}
        lines += ["", f"## {title} ({count:,})", ""] if count else []
        for finding in store.findings.get(shown):
            release = f" (from {finding.span.fixed_in})" if finding.span.fixed_in else ""
            lines.append(f"- {markdown_text(str(finding.key))} {markdown_text(titles[finding.key])}{release}")
        lines += [f"- and {count - len(shown):,} more"] if count > len(shown) else []
    file = digest_file(store, sweep)
    file.parent.mkdir(exist_ok=True)
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")
