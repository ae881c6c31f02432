import csv
import io
import json

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from pipeline.reports import formats
from pipeline.reports.rows import Report
from store.findings import Kind, Outcome, Verdict
from store.issues import Issue
from tests.findings import flat_finding

TITLE = '=1+1 | <img src="x"> [a](b) **c** \x1b[2J [red] 形'


@pytest.fixture
def report(store):
    store.issues.save([Issue("example/torch", number, TITLE) for number in (1, 2, 3)])
    releases = (("2.6.0", Outcome.BUG), ("2.8.0", Outcome.PASS))
    store.findings.save(
        [
            flat_finding(
                "example/torch", 1, Kind.BUG, Verdict.FIXED, "It passes.", releases=releases, fixed_in="2.8.0"
            ),
            flat_finding("example/torch", 2, Kind.BUG, Verdict.NEEDS_PACKAGES, "It waits.", needs=("einops", "timm")),
            flat_finding("example/torch", 3, Kind.BUG, Verdict.NEEDS_PACKAGES, "It waits.", needs=("timm",)),
        ]
    )
    return Report(store, store.findings.keys())


def written(write, report):
    write(report, file := io.StringIO())
    return file.getvalue()


def test_jsonl_has_the_promised_keys_and_the_exact_text(report):
    first = json.loads(written(formats.write_jsonl, report).split("\n")[0])
    assert {"number", "kind", "verdict", "reason", "repro", "minimized", "introduced_in", "actions"} <= set(first)
    assert (first["title"], first["fixed_in"], first["releases"]) == (TITLE, "2.8.0", {"2.6.0": "bug", "2.8.0": "pass"})


def test_no_cell_of_the_csv_is_a_formula(report):
    rows = list(csv.DictReader(io.StringIO(written(formats.write_csv, report))))
    assert ([row["number"] for row in rows], rows[0]["title"][:5]) == (["1", "2", "3"], "'=1+1")


def test_a_title_stays_text_in_markdown(report):
    page = MarkdownIt("gfm-like", {"linkify": False}).render(written(formats.write_markdown, report))
    assert "=1+1 | &lt;img" in page
    assert not any(tag in page for tag in ("<img", "<a ", "<strong>"))


def test_the_table_commands_no_terminal_and_ranks_the_packages(report):
    formats.print_table(report, Console(file=(file := io.StringIO()), width=200))
    text = file.getvalue()
    assert "\x1b" not in text and "[red]" in text
    assert text.rindex("timm") < text.rindex("einops")
