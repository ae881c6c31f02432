"""One search, for the dashboard's lists and for `torchscrub report`."""

import json
from datetime import UTC, datetime

import pytest

from pipeline.errors import UserError
from pipeline.reports.choosing import choose
from store.browse import Browser, IssueFilter
from store.findings import Kind, Verdict
from store.issues import Issue
from store.store import Store
from tests.findings import flat_finding

REPORTED = "RuntimeError: \"fold_cpu\" not implemented for 'Half'"
LOAD = "UnpicklingError: Weights only load failed"
ARGUMENT = "RuntimeError: Expected tensor for argument #1 'indices' to have scalar type Long"


@pytest.fixture(scope="module")
def backlog(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("searched"))
    store.issues.save(
        [
            Issue("a/torch", 9, "fold is slow", labels=("module: nn", "triaged")),
            Issue("a/torch", 12, "Ünfold crashes", labels=("module: nn",)),
            Issue("a/torch", 40, "a kernel of 9 by 12 is wrong", labels=("triaged",)),
            Issue("a/torch", 90, "never swept", "It logs this:\n```\nW0412 could not lower the op\n```"),
            Issue("b/vision", 9, "resize blurs"),
            Issue("", 77, "from a file"),
        ]
    )
    findings = {
        ("a/torch", 9, Verdict.FIXED): {"fixed_in": "2.1.2", "reported_error": REPORTED},
        ("a/torch", 12, Verdict.FIXED): {"fixed_in": "2.10.0", "introduced_in": "2.1.2", "reported_error": LOAD},
        ("a/torch", 40, Verdict.REPRODUCES): {"observed_error": "IndexError: sizes 3, 4 differ by 100%"},
        ("b/vision", 9, Verdict.NOT_ACTIONABLE): {"reported_error": ARGUMENT},
        ("", 77, Verdict.NOT_ACTIONABLE): {},
    }
    made = [flat_finding(repo, n, Kind.BUG, verdict, "Why.", **more) for (repo, n, verdict), more in findings.items()]
    store.sweeps.start("", ["2.1.2", "2.10.0"], datetime.now(UTC))
    store.findings.save(made)
    return store


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ("https://github.com/a/torch/issues/9", "a/torch#9"),
        ("https://github.com/A/Torch/issues/12#issuecomment-40", "a/torch#12"),
        ("github.com/a/torch/issues/90/", "a/torch#90"),
        ("b/vision#9", "b/vision#9"),
        ("c/audio#9", ""),
        ("a/torch#77", "#77"),
        ("#9", "a/torch#9 b/vision#9"),
        ("12", "a/torch#12 a/torch#40"),
        ("12 9", "a/torch#12 a/torch#9 b/vision#9 a/torch#40"),
        ("#12, b/vision#9,90", "a/torch#12 b/vision#9 a/torch#90"),
        ("#9 #12 slow", "a/torch#9"),
        ("9 fold", "a/torch#9"),
        (REPORTED, "a/torch#9"),
        ("indexerror: sizes 3, 4 differ by 100%", "a/torch#40"),
        (f"_pickle.{LOAD}.", "a/torch#12"),
        ("_pickle.UnpicklingError", "a/torch#12"),
        (ARGUMENT, "b/vision#9"),
        ("argument #1", "b/vision#9"),
        (f'"{LOAD}"', "a/torch#12"),
        ("\u201cfold_cpu\u201d not implemented for `Half`", "a/torch#9"),
        ("https://github.com/a/torch/issues/9.", "a/torch#9"),
        ("(https://github.com/a/torch/issues/9),", "a/torch#9"),
        ("W0412 could not lower the op", "a/torch#90"),
        ("...", ""),
        ("üNFOLD", "a/torch#12"),
        ("9" * 40, ""),
        ("_ \\ $words {findings} \0", ""),
    ],
)
def test_a_search_finds_issues_by_name_first_and_then_by_text(backlog, search, expected):
    listing = Browser(backlog.database).listing(IssueFilter(search=search), 1, 10)
    assert " ".join(map(str, listing.keys)) == expected


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"labels": ["Module: NN"]}, [9, 12]),
        ({"labels": ["module: nn", "triaged"]}, [9]),
        ({"labels": ["caf\udce9"]}, []),
        ({"fixed_in": "2.1"}, [9]),
        ({"fixed_in": "v2.10.0"}, [12]),
        ({"fixed_in": "latest"}, [12]),
        ({"introduced_in": "2.1", "labels": ["module: nn"]}, [12]),
        ({"search": "40 12 90", "verdicts": [Verdict.FIXED, Verdict.REPRODUCES]}, [40, 12]),
    ],
)
def test_a_report_meets_all_of_its_filters(backlog, filters, expected):
    assert [key.number for key in choose(backlog, **filters)] == expected


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"fixed_in": "soon"}, "not a torch release"),
        ({"introduced_in": "nightly"}, "--introduced-in takes a release"),
        ({"search": "x" * 2001}, "up to 2,000 characters"),
    ],
)
def test_a_filter_that_means_nothing_is_refused(backlog, filters, message):
    with pytest.raises(UserError, match=message):
        choose(backlog, **filters)


def test_the_command_takes_the_filters(backlog, torchscrub):
    filters = ("--label", "module: nn", "--fixed-in", "2.10", "--introduced-in", "2.1.2", "--search", "crashes")
    done = torchscrub("report", "--format", "jsonl", *filters, "--store", backlog.folder)
    assert [json.loads(line)["number"] for line in done.stdout.splitlines()] == [12]
