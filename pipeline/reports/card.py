"""A diagnosis as a few labelled lines that fit a screen. Backticks set off names. Any text may be a stranger's."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from pipeline.actions.escaping import prose
from pipeline.diagnosis import wording
from pipeline.reports.escaping import one_line
from store.diagnoses import Diagnosis, Variation
from store.findings import Finding

_MOST_DUPLICATES = 4


class CardLine(NamedTuple):
    label: str
    text: str


def card(finding: Finding) -> list[CardLine]:
    """Empty for a finding that has no diagnosis."""
    diagnosis = finding.diagnosis
    if not diagnosis:
        return []
    lines = [
        CardLine("Since", wording.since(finding)),
        CardLine("Layer", wording.layer(diagnosis)),
        CardLine("Trigger", " ".join([*wording.triggers(diagnosis), *_static_shapes(diagnosis)])),
        CardLine("Where", f"{wording.blame(diagnosis)} {wording.frame(diagnosis)}".strip()),
        CardLine("Numerics", wording.numerics(diagnosis)),
    ]
    for other in diagnosis.duplicates[:_MOST_DUPLICATES]:
        lines.append(CardLine("Same bug", f"#{other.number}{'' if other.is_open else ' (closed)'}: {other.shared}."))
    if more := diagnosis.duplicates[_MOST_DUPLICATES:]:
        lines.append(CardLine("Same bug", f"And {len(more):,} more."))
    return [line for line in lines if line.text]


def summary(finding: Finding, actions: Sequence[str]) -> list[CardLine]:
    """The card of any finding, between its verdict and what is proposed."""
    releases = ", ".join(f"{release} {outcome}" for release, outcome in finding.measured.releases)
    lines = [
        CardLine("Verdict", f"{finding.verdict}. {finding.reason.text}"),
        CardLine("Releases", releases),
        *card(finding),
        CardLine("Proposed", f"{', '.join(actions)}. Nothing is posted until you approve it." if actions else ""),
    ]
    return [line for line in lines if line.text]


def print_card(console: Console, title: str, lines: Sequence[CardLine]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for line in lines:
        table.add_row(line.label, Text(one_line(line.text)))
    console.print(Panel(table, title=Text(one_line(title), "bold"), title_align="left", expand=False))


def as_markdown(title: str, lines: Sequence[CardLine]) -> str:
    return f"### {prose(title)}\n\n" + "".join(f"- **{line.label}:** {prose(line.text)}\n" for line in lines)


def _static_shapes(diagnosis: Diagnosis) -> list[str]:
    return ["Dynamic shapes do not matter."] if diagnosis.shows(Variation.STATIC_SHAPES) else []
