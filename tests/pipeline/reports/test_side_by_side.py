"""The evidence of every recorded issue: the reporter's script, what it did on two releases, and the list of runs."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.reports.quoting import Quote, quotes
from pipeline.reports.run_list import grouped
from pipeline.reports.side_by_side import compare
from store.findings import Outcome, Verdict
from store.issues import Issue
from store.repros import Repro
from store.symptoms import SymptomKind
from tests.pipeline.verdict.recording import FILES, IssueFile

DECIDED = [
    path for path in FILES if IssueFile(path).record["expect"].get("verdict") in ("fixed", "reproduces", "flaky")
]
HELPERS = ("assert_same", "assert_matches_eager", "captured_output", "FRAME_COMPILE_COUNTER", "caught_warnings")


def evidence_of(path):
    file, made = IssueFile(path), {}
    finding = file.replayed(made)
    scripts = {run.key.script: script for run, script in made.items()}
    observed = scripts.get(finding.measured.observed_script, finding.repro.script)
    shown = compare(finding, finding.repro, list(made), observed, file.config.verdict.text_match)
    return finding, shown, grouped(finding, list(made), scripts, file.config.verdict.text_match)


def named(name):
    return evidence_of(next(path for path in FILES if path.stem == name))


@pytest.mark.parametrize("path", DECIDED, ids=lambda path: path.stem)
def test_a_decided_issue_shows_its_bug_on_the_reporters_script(path):
    finding, shown, groups = evidence_of(path)
    assert not any(helper in shown.repro.script for helper in HELPERS)
    assert all(side.outcome == dict(finding.measured.releases)[side.release] for side in shown.sides)
    assert shown.sides[-1].release == finding.measured.current
    with_bug = shown.sides[0 if finding.verdict == Verdict.FIXED else -1]
    assert with_bug.outcome == Outcome.BUG and any(line.is_bug for line in with_bug.lines)
    has_no_line = finding.symptom.kind in (SymptomKind.WARNING, SymptomKind.HANG, SymptomKind.MEMORY)
    assert shown.deciding or has_no_line or not shown.symptom.lines
    assert Outcome.BUG in [group.outcome for group in groups]


@pytest.mark.parametrize(
    ("name", "code", "before", "after"),
    [
        ("missing_error", "linalg.cross", ("ends", "with no error"), ("raises", "RuntimeError")),
        ("graph_break_is_read_from_the_counters", "(torch.", ("Dynamo", "a graph break"), ("Dynamo", "no graph break")),
    ],
)
def test_the_deciding_line_is_the_reporters_and_each_side_says_what_happened(name, code, before, after):
    _, shown, _ = named(name)
    assert all(code in shown.repro.script.split("\n")[number - 1] for number in shown.deciding)
    for side, (label, text) in zip(shown.sides, (before, after), strict=True):
        assert any(line.label == label and text in line.text for line in side.lines), side.lines


LINES = st.lists(st.sampled_from(["a", "b", "", "-c", "+d", "@@ e", "  f"]), min_size=1, max_size=14)


@given(LINES, LINES, LINES)
def test_the_checks_come_off_a_script_and_its_other_repairs_stay(posted, repaired, checked):
    first, second, third = ("\n".join([*lines, "end\n"]) for lines in (posted, repaired, checked))
    repro = Repro.of(first).repaired(second, "add_imports", "")
    assert repro.repaired(third, "assert_output", "").without_checks() == repro


SCRIPT = "import torch\nprint(torch.ones(2).cumsum(0))\n"
FILLER = "\n\n".join(f"Our team has used this library since {year}." for year in range(2017, 2025))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            f"### Bug\n```python\n{SCRIPT}```\nExpected:\n```\ntensor([1., 2.])\n```\n### Versions\n2.4\ncc @ann",
            [Quote("tensor([1., 2.])", True, "Expected:")],
        ),
        (
            '```\n>>> torch.ones(2).cumsum(0)\nTraceback (most recent call last):\n  File "<stdin>", line 1\n'
            "RuntimeError: cumsum_cpu is not implemented\n```",
            [Quote("RuntimeError: cumsum_cpu is not implemented", True)],
        ),
        (f"{FILLER}\n\nI expected no error from cumsum_cpu.", [Quote("I expected no error from cumsum_cpu.")]),
        (
            "**Bug**\n\n> The kernel sums the elements of its input in the wrong order, and so\n> it **fails** here.",
            [Quote("The kernel sums the elements of its input in the wrong order, and so it fails here.")],
        ),
    ],
    ids=[
        "an output with its lead",
        "the error of a traceback",
        "the sentence that matters in a long report",
        "wrapped",
    ],
)
def test_the_quotes_are_what_the_report_says_about_the_runs(body, expected):
    found = quotes(replace(Issue("", 1), body=body), SCRIPT, ["RuntimeError: cumsum_cpu is not implemented"])
    assert found[-1:] == expected and len(found) <= 6
