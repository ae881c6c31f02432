"""Findings, explained in the terminal."""

import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from pipeline.environments.history import REPOSITORY
from pipeline.history import wording as culprits
from pipeline.reports.escaping import one_line
from pipeline.reports.summary import COLOURS
from pipeline.reports.wording import evidence
from pipeline.textfiles import printable
from store.findings import Finding, Outcome, Verdict
from store.issues import IssueKey
from store.store import Store

_OUTCOME_COLOURS = {Outcome.BUG: "red", Outcome.PASS: "green", Outcome.OTHER_FAILURE: "yellow"}


def print_finding(
    console: Console, finding: Finding, title: str, torch_repo: str = REPOSITORY, *, script: bool = True
) -> None:
    def section(name: str, *lines: str | Text) -> None:
        if lines:
            console.print(Text(f"\n{name}", "bold"))
        for line in lines:
            console.print(Padding.indent(line if isinstance(line, Text) else Text(printable(line)), 2))

    def code(name: str, text: str, language: str = "python") -> None:
        console.print(Text(f"\n{name}", "bold"))
        console.print(
            Syntax(textwrap.indent(printable(text).rstrip(), "  "), language, theme="ansi_dark", word_wrap=True)
        )

    console.print(Text(one_line(title), "bold"))
    console.print(Text(f"{finding.verdict} {evidence(finding)}".rstrip(), COLOURS.get(finding.verdict, "")))
    console.print(Text(one_line(finding.reason.text)))
    section("Notes", *(one_line(note.text) for note in finding.notes))
    marks = {finding.span.introduced_in: "  <- introduced", finding.span.fixed_in: "  <- fixed"}
    section("Releases", *(
        Text.assemble(f"{release:<10}", (outcome, _OUTCOME_COLOURS.get(outcome, "dim")), marks.get(release, ""))
        for release, outcome in finding.measured.releases
    ))  # fmt: skip
    for culprit in finding.culprits:
        section(
            f"Where it {'began' if culprit.began else 'ended'}", *map(one_line, culprits.lines(culprit, torch_repo))
        )
    errors = {"reported": finding.reported.error, f"on {finding.measured.current}": finding.measured.observed_error}
    section("Errors", *(f"{where}: {one_line(error)}" for where, error in errors.items() if error))
    section("Held by the safety review", *(f"line {flag.line}: {flag.reason}" for flag in finding.blocked.flags))
    for release, output in finding.measured.outputs:
        section(f"Output on {release}", output.rstrip())
    section("The bug needs", *finding.reduced.conditions)
    if finding.repro:
        section("Repairs", *(repair.note for repair in finding.repro.repairs))
        if finding.reduced.minimized:
            code(f"Script, minimized from {finding.repro.origin.label}", finding.reduced.minimized)
        elif script or finding.repro.repairs:
            code(f"Script, from {finding.repro.origin.label}", finding.repro.script)


def print_highlights(console: Console, store: Store, keys: Sequence[IssueKey]) -> None:
    """A line for each decided issue."""
    decided = [finding for finding in store.findings.get(keys) if finding.verdict.decided]
    titles = {issue.key: issue.title for issue in store.issues.get([finding.key for finding in decided])}
    table = Table.grid(padding=(0, 2))
    for finding in sorted(decided, key=lambda other: other.verdict != Verdict.FIXED):
        verdict = Text(f"{finding.verdict} {evidence(finding)}".rstrip(), COLOURS[finding.verdict])
        table.add_row(f"#{finding.number}", verdict, Text(one_line(titles[finding.key])))
    console.print(Padding(table, (1, 0, 0, 0), expand=False))
