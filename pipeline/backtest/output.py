"""The result of a backtest, for a terminal and for a program."""

import json
import math
from collections import Counter

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from pipeline.backtest.cases import describe
from pipeline.backtest.results import Backtest, BacktestedIssue
from pipeline.quantities import counted
from pipeline.reports.escaping import one_line
from store.findings import Finding


def as_json(backtest: Backtest) -> str:
    answer = {
        "issues": len(backtest.tested),
        "closed_too_early": sorted(issue.before.number for issue in backtest.closed_too_early),
        "broken_after_fix": sorted(issue.after.number for issue in backtest.broken_after_fix),
        "seen_before": backtest.seen_before,
        "fixed_after": backtest.fixed_after,
        "bound": _rounded_up(backtest.bound, 4),
        "bound_issues": backtest.bound_issues,
        "releases": backtest.releases,
        "left_out": backtest.left_out,
        "rows": [_row(issue, backtest.releases[-1]) for issue in backtest.tested],
    }
    return json.dumps(answer)


def _rounded_up(number: float, digits: int) -> float:
    return float(math.ceil(number * 10**digits) / 10**digits)


def _row(issue: BacktestedIssue, newest: str) -> dict[str, object]:
    def side(finding: Finding, current: str) -> dict[str, object]:
        return {"current": current, "verdict": finding.verdict, "reason": finding.reason.text}

    return {
        **issue.case.issue.key._asdict(),
        "title": issue.case.issue.title,
        "fix_pr": issue.case.pull,
        "fix_commit_at": issue.case.fixed_at.isoformat(),
        "before": side(issue.before, issue.case.releases_before[-1]),
        "after": side(issue.after, newest),
    }


def print_table(backtest: Backtest, console: Console) -> None:
    total = len(backtest.tested)
    console.print(f"Backtest of {counted(total, 'fixed issue')} on torch {', '.join(backtest.releases)}\n")
    console.print(_counts(backtest))
    console.print(Text(f"\n{_about_bound(backtest)}", "bold"))
    early = [(issue, issue.before.reason.text + _about_cherry_pick(issue)) for issue in backtest.closed_too_early]
    late = [(issue, issue.after.reason.text) for issue in backtest.broken_after_fix]
    for heading, listed in (("Closed too early", early), ("Still called broken after the fix", late)):
        if listed:
            console.print(Text(f"\n{heading}", "bold red"))
            console.print(Padding.indent(_mistakes(listed), 2))
    undecided = Counter(issue.after.verdict for issue in backtest.tested if not issue.after.verdict.decided)
    if undecided:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in undecided.most_common())
        console.print(f"\nUndecided after the fix: {counts}.")
    if backtest.left_out:
        console.print(f"\nLeft out: {describe(backtest.left_out)}.")


def _counts(backtest: Backtest) -> Table:
    table = Table("", box=None, pad_edge=False)
    for heading in ("Right", "Wrong", "Undecided"):
        table.add_column(heading, justify="right")
    total = len(backtest.tested)
    for name, right, wrong in (
        ("Before the fix (should reproduce)", backtest.seen_before, len(backtest.closed_too_early)),
        ("After the fix (should be fixed)", backtest.fixed_after, len(backtest.broken_after_fix)),
    ):
        table.add_row(name, *(f"{count:,} ({count / total:.0%})" for count in (right, wrong, total - right - wrong)))
    return table


def _about_bound(backtest: Backtest) -> str:
    if not backtest.bound_issues:
        return "Wrong closures were not tested: that takes two releases before a fix. Add an older one."
    return (
        f"It closed {len(backtest.closed_too_early):,} of {backtest.bound_issues:,} too early. With 95% confidence, "
        f"it would close at most {_rounded_up(backtest.bound, 3):.1%} of such bugs while they are still there."
    )


def _about_cherry_pick(issue: BacktestedIssue) -> str:
    release = issue.case.releases_before[-1]
    return f" {release} came out after the fix, and may have it as a cherry-pick." if issue.may_be_cherry_picked else ""


def _mistakes(listed: list[tuple[BacktestedIssue, str]]) -> Table:
    table = Table.grid(padding=(0, 2))
    for issue, reason in listed:
        case = issue.case
        details = Text(f"Fixed by #{case.pull} on {case.fixed_at:%Y-%m-%d}.\n{one_line(reason)}", "dim")
        table.add_row(Text(f"#{case.issue.number}"), Text.assemble(one_line(case.issue.title), "\n", details))
    return table
