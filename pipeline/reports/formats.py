"""The four formats of a report. Each writes as it reads, so a backlog of any size takes little memory."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import IO
from urllib.parse import quote

from rich.console import Console
from rich.text import Text

from pipeline.reports.escaping import csv_text, markdown_text, one_line
from pipeline.reports.rows import FIELDS, Report, ReportRow
from pipeline.reports.summary import COLOURS, print_builds, print_summary
from pipeline.reports.wording import MEANINGS, ORDER, build_overviews, evidence, overviews

_MOST_UNLOCKS = 10
_MOST_DUPLICATES = 10


def write_jsonl(report: Report, file: IO[str]) -> None:
    for row in report.rows():
        file.write(json.dumps(row.fields()) + "\n")


def write_csv(report: Report, file: IO[str]) -> None:
    write_figures(FIELDS, (row.fields().values() for row in report.rows()), file)


def write_figures(columns: Sequence[str], rows: Iterable[Iterable[object]], file: IO[str]) -> None:
    """Any table as CSV. A cell that is not a number stays text in a spreadsheet."""
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    for row in rows:
        writer.writerow(value if type(value) in (int, float) else csv_text(_flat(value)) for value in row)


def _flat(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_flat(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(map(_flat, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def write_markdown(report: Report, file: IO[str]) -> None:
    findings = report.store.findings
    found = overviews(findings.tallies(report.keys), findings.unlocks(report.keys), _MOST_UNLOCKS)
    found += build_overviews(report.store.builds.compared(report.keys))
    file.write("# torchscrub report\n" + ("" if found else "\nNo findings.\n"))
    for overview in found:
        file.write(f"\n## {overview.title}\n\n{_markdown_head(overview.columns)}")
        file.writelines(_markdown_row([markdown_text(str(cell)) for cell in row]) for row in overview.rows)
    for verdict, rows in report.by_verdict(ORDER):
        file.write(f"\n## `{verdict}`: {MEANINGS[verdict]}\n\n")
        file.write(_markdown_head(("Issue", "Title", "Evidence", "Reason")))
        for row in rows:
            link = markdown_text(report.name(row.finding.key))
            if row.url.startswith(("https://", "http://")):
                link = f"[{report.name(row.finding.key)}]({quote(row.url, safe=':/')})"
            cells = (row.title, evidence(row.finding), " ".join(_remarks(row)))
            file.write(_markdown_row([link, *map(markdown_text, cells)]))


def _markdown_head(columns: Sequence[str]) -> str:
    return _markdown_row(columns) + _markdown_row(["---"] * len(columns))


def _markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _remarks(row: ReportRow) -> Iterator[str]:
    yield row.finding.reason.text
    yield from (note.text for note in row.finding.notes)
    for found in row.builds:
        if found.finding.verdict != row.finding.verdict:
            yield f"With {found.release}, which is not a release, it is {found.finding.verdict}."
    if others := row.likely_duplicates:
        more = f" and {len(others) - _MOST_DUPLICATES} more" if len(others) > _MOST_DUPLICATES else ""
        yield f"Likely the same bug as {', '.join(f'#{number}' for number in others[:_MOST_DUPLICATES])}{more}."


def print_table(report: Report, console: Console) -> None:
    # Laid out here, since a Rich table measures all its cells before it prints one.
    width = max((len(report.name(key)) for key in report.keys), default=0) + 2
    for verdict, rows in report.by_verdict(ORDER):
        console.print(Text.assemble("\n", (verdict, f"bold {COLOURS.get(verdict, '')}"), ": ", MEANINGS[verdict]))
        for row in rows:
            gist = one_line(evidence(row.finding))
            entry = Text(report.name(row.finding.key).ljust(width) + one_line(row.title))
            entry.append(f"  [{gist}]" if gist else "", COLOURS.get(verdict, "cyan"))
            entry.append("".join(f"\n{' ' * width}{one_line(remark)}" for remark in _remarks(row)), "dim")
            console.print(entry, soft_wrap=True)
    print_summary(console, report.store, report.keys, _MOST_UNLOCKS)
    print_builds(console, report.store, report.keys)
