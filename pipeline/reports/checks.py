"""The result of `check`, for a terminal, a program, a pull request and a CI server."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from xml.etree import ElementTree

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from pipeline.quantities import counted
from pipeline.reports.escaping import markdown_text, one_line
from store.checks import Check, Checked

_COLOURS = {"breaks": "red", "fixes": "green", "changes": "yellow", "unjudged": "dim"}
_HEADINGS = {"breaks": "Breaks", "fixes": "Fixes", "changes": "Fails differently", "unjudged": "Cannot be judged"}
_NOT_IN_XML = dict.fromkeys((0xFFFE, 0xFFFF), "\ufffd")


def sections(check: Check) -> Iterator[tuple[str, str, tuple[Checked, ...]]]:
    """The name, the heading and the issues of each list that has any. The worst news is first."""
    for name, heading in _HEADINGS.items():
        if listed := getattr(check, name):
            yield name, heading, listed


def summary(check: Check) -> str:
    total = check.judged + len(check.unjudged)
    if not check.judged:
        return f"No proven script could be judged on {check.build}, so nothing is known about it."
    lost = f" It cannot judge {len(check.lost):,} that the base could, and may break those too." if check.lost else ""
    return (
        f"Against {check.base or 'the latest sweep'}, {check.build} fixes {len(check.fixes):,} and breaks "
        f"{len(check.breaks):,} of {counted(total, 'proven script')}.{lost}"
    )


def closing_lines(check: Check, torch_repo: str) -> list[str]:
    """For the description of a pull request to ``torch_repo``."""
    return [f"Fixes {_reference(issue, check, torch_repo)}" for issue in check.fixes if not issue.closed]


def _reference(issue: Checked, check: Check, torch_repo: str) -> str:
    """With its repository only where the backlog has several, and it is not ``torch_repo``."""
    is_plain = issue.repo == torch_repo.lower() or len(check.repos) == 1
    return f"{'' if is_plain else issue.repo}#{issue.number}"


def print_table(check: Check, torch_repo: str, console: Console) -> None:
    console.print(Text(one_line(summary(check)), "bold"))
    for note in check.notes:
        console.print(Text(one_line(note)))
    for name, heading, listed in sections(check):
        console.print(Text(f"\n{heading}", f"bold {_COLOURS[name]}"))
        table = Table.grid(padding=(0, 2))
        for issue in listed:
            endings = Text(f"was: {one_line(issue.was)}\nnow: {one_line(issue.now)}", "dim")
            table.add_row(
                Text(_reference(issue, check, torch_repo)), Text.assemble(one_line(issue.title), "\n", endings)
            )
        console.print(Padding.indent(table, 2))
    if lines := closing_lines(check, torch_repo):
        console.print(Text("\n" + "\n".join(lines)))


def as_json(check: Check, torch_repo: str) -> str:
    answer = asdict(check) | {"base": check.base or None, "unchanged": len(check.unchanged)}
    return json.dumps(answer | {"conclusive": check.is_conclusive, "closing_lines": closing_lines(check, torch_repo)})


def as_markdown(check: Check, torch_repo: str) -> str:
    lines = [markdown_text(" ".join([summary(check), *check.notes]))]
    for _, heading, listed in sections(check):
        lines += ["", f"### {heading}", "", "| Issue | Title | Was | Now |", "| --- | --- | --- | --- |"]
        for issue in listed:
            cells = [_reference(issue, check, torch_repo), *map(markdown_text, (issue.title, issue.was, issue.now))]
            lines.append(f"| {' | '.join(cells)} |")
    closing = closing_lines(check, torch_repo)
    return "\n".join([*lines, *([""] if closing else []), *closing])


def as_junit(check: Check, torch_repo: str) -> str:
    """A test case for each script. One that the build breaks is a failure, and one that it has lost is an error."""
    suite = ElementTree.Element("testsuite", name=_xml(summary(check)))
    for name, heading, listed in [*sections(check), ("unchanged", "Unchanged", check.unchanged)]:
        for issue in listed:
            title = _xml(f"#{issue.number} {issue.title}")
            case = ElementTree.SubElement(suite, "testcase", classname=_xml(issue.repo or torch_repo), name=title)
            said = _xml(f"{heading}. Was: {issue.was}. Now: {issue.now}. {issue.url}")
            if tag := {"breaks": "failure", "unjudged": "error" if issue.lost else "skipped"}.get(name):
                ElementTree.SubElement(case, tag, message=said)
            else:
                ElementTree.SubElement(case, "system-out").text = said
    counts = {
        "tests": len(suite),
        "failures": len(check.breaks),
        "errors": len(check.lost),
        "skipped": len(check.unjudged) - len(check.lost),
    }
    suite.attrib |= {name: str(count) for name, count in counts.items()}
    ElementTree.indent(suite)
    written: bytes = ElementTree.tostring(suite, encoding="us-ascii", xml_declaration=True)
    return written.decode()


def _xml(text: str) -> str:
    return one_line(text).translate(_NOT_IN_XML)
