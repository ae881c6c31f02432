"""The short Markdown digest of what a sweep changed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from pipeline.reports.escaping import markdown_text
from store.finding_tables import Standing
from store.findings import Verdict
from store.issues import IssueKey
from store.store import Store

_MOST_LISTED = 15


def digest_file(store: Store, sweep: int) -> Path:
    return store.folder / "digests" / f"sweep-{sweep}.md"


def write_digest(
    store: Store, before: Mapping[IssueKey, Standing], sweep: int, releases: Sequence[str], runs: int
) -> None:
    was = {key: standing.verdict for key, standing in before.items()}
    changed = {key: now.verdict for key, now in store.findings.standings().items() if was.get(key) != now.verdict}
    back = [key for key, now in changed.items() if now.still_broken and was.get(key) == Verdict.FIXED]
    sections = {
        "Was fixed, and is broken again": back,
        "Newly fixed": [key for key, now in changed.items() if now == Verdict.FIXED],
        "Newly confirmed": [key for key, now in changed.items() if now.still_broken and key not in back],
        "Waiting for a safety review": [key for key, now in changed.items() if now == Verdict.NEEDS_REVIEW],
        "torchscrub failed": [key for key, now in changed.items() if now == Verdict.ERROR],
    }
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in Counter(changed.values()).most_common())
    lines = [f"# Sweep {sweep}", ""]
    lines.append(f"{runs:,} runs on torch {', '.join(releases)}." if releases else "No script was run.")
    lines.append(f"New or changed verdicts: {counts}." if changed else "No verdict changed.")
    for title, keys in sections.items():
        shown = sorted(keys)[:_MOST_LISTED]
        titles = {issue.key: issue.title for issue in store.issues.get(shown)}
        lines += ["", f"## {title} ({len(keys):,})", ""] if keys else []
        for finding in store.findings.get(shown):
            release = f" (from {finding.fixed_in})" if finding.fixed_in else ""
            lines.append(f"- {markdown_text(str(finding.key))} {markdown_text(titles[finding.key])}{release}")
        lines += [f"- and {len(keys) - len(shown):,} more"] if len(keys) > len(shown) else []
    file = digest_file(store, sweep)
    file.parent.mkdir(exist_ok=True)
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")
