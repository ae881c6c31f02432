"""What later findings do to an issue's history. A row of signs is one sweep: a blank is a release that it lacked."""

import json
from collections import defaultdict
from dataclasses import replace

import pytest

from pipeline.notes import Code
from store.analytics import Analytics
from store.analytics_records import EVERYTHING, ReleaseState
from store.browse import Browser, IssueFilter, Openness
from store.database import Database, apply_migrations
from store.findings import Verdict
from store.store import Store
from tests.store.test_analytics import LADDER, NOW, finding, issue

SIGNS = {ReleaseState.BROKEN: "b", ReleaseState.FIXED: "f", ReleaseState.UNAFFECTED: "u", ReleaseState.UNKNOWN: "?"}
# The findings of one issue in turn, and then the verdict by which it counts, with its row of the matrix.
CASES = {
    "closed while broken": ([("reproduces", "pb..b"), ("not_actionable", Code.CLOSED)], "reproduces ubbbb"),
    "closed while flaky": ([("flaky", "b...b"), ("not_actionable", Code.CLOSED)], "flaky bbbbb"),
    "closed when fixed": ([("fixed", "bp..p"), ("not_actionable", Code.CLOSED)], "fixed bffff"),
    "closed undecided": ([("different_error", "b...o"), ("not_actionable", Code.CLOSED)], "not_actionable "),
    "a duplicate": ([("reproduces", "b...b"), ("not_actionable", Code.LABELLED_DUPLICATE)], "reproduces bbbbb"),
    "confirmed": ([("reproduces", "b...b"), ("recently_confirmed", Code.CONFIRMED)], "reproduces bbbbb"),
    "our own fault": ([("fixed", "bp..p"), ("error", Code.FAULT)], "fixed bffff"),
    "not a bug after all": ([("reproduces", "b...b"), ("not_actionable", Code.NOT_A_BUG)], "not_actionable "),
    "overturned by runs": ([("fixed", "bp..p"), ("inconclusive", "p...p")], "inconclusive "),
    "overturned, then closed": (
        [("fixed", "bp..p"), ("inconclusive", "p...p"), ("not_actionable", Code.CLOSED)],
        "not_actionable ",
    ),
    "without the baseline": ([("fixed", "bp..p"), ("no_baseline", "  p.p")], "fixed bffff"),
    "without the fix": ([("fixed", "b.bpp"), ("reproduces", "bb   ")], "fixed bbbff"),
    "without the middle": ([("fixed", "bp..p"), ("fixed", "b   p")], "fixed bffff"),
    "without the other error": ([("different_error", "bb.oo"), ("reproduces", "bb   ")], "different_error "),
    "fewer, then all": ([("fixed", "bp..p"), ("reproduces", "b    "), ("reproduces", "bp.pb")], "reproduces bfffb"),
    "decided at last, with fewer": ([("needs_packages", "....."), ("reproduces", "   bb")], "reproduces ???bb"),
    "one more and one less": ([("fixed", "bp.p "), ("reproduces", " p.pb")], "reproduces bfffb"),
    "a newer ladder, past the fix": ([("fixed", "bbp  "), ("no_baseline", "  p.p")], "fixed bbfff"),
    "a newer ladder, with the fix": ([("reproduces", "bb   "), ("no_baseline", "  p.p")], "fixed bbfff"),
    "a newer ladder, and no way to judge": ([("reproduces", "bb   "), ("inconclusive", "  p.p")], "reproduces bb???"),
    "one more and the middle less": ([("fixed", "bp.p "), ("fixed", "b  pp")], "fixed bffff"),
}


def swept(number, verdict, how):
    """The releases of the sweep, and its finding."""
    if isinstance(how, Code):
        return LADDER, replace(finding(number, verdict), reason=replace(how(), text="Why."))
    releases = tuple(release for release, sign in zip(LADDER, how, strict=True) if sign != " ")
    return releases, finding(number, verdict, how.replace(" ", "."), current=releases[-1])


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("history"))
    store.issues.save([replace(issue(n, "2024-12-01"), closed="closed" in name) for n, name in enumerate(CASES)])
    sweeps = defaultdict(list)
    for number, (findings, _) in enumerate(CASES.values()):
        for turn, (verdict, how) in enumerate(findings):
            releases, made = swept(number, verdict, how)
            sweeps[turn, releases].append(made)
    for (_, releases), findings in sorted(sweeps.items()):
        store.findings.save(findings, store.sweeps.start("", releases, NOW))
    return store


def test_only_runs_on_all_of_its_releases_or_a_ruling_overturn_a_finding(told):
    rows = Browser(told.database).listing(IssueFilter(), 1, 100).rows
    cells = Analytics(told.database).matrix([row.key for row in rows])
    found = {
        list(CASES)[row.number]: f"{row.verdict} " + "".join(SIGNS[c.state] for c in cells if c.number == row.number)
        for row in rows
    }
    assert found == {name: expected for name, (_, expected) in CASES.items()}


def test_a_fix_keeps_the_date_of_the_release_that_an_earlier_sweep_found(told):
    with told.database.connect() as connection:
        connection.execute("INSERT INTO release_dates VALUES ('2.6.0', '2025-01-29'), ('2.10.0', '2026-01-21')")
        fixes = dict(connection.execute("SELECT number, fixed_in FROM fix_times").fetchall())
    assert fixes[list(CASES).index("one more and the middle less")] == "2.6.0"


def test_a_list_tells_the_counted_verdict_from_the_latest(told):
    browser, number = Browser(told.database), list(CASES).index("without the baseline")
    [row] = browser.listing(IssueFilter(only=(number,)), 1, 1).rows
    assert (row.verdict, row.latest) == (Verdict.FIXED, Verdict.NO_BASELINE)
    assert row.key in browser.current_matches(IssueFilter(verdict=(Verdict.NO_BASELINE,)))
    assert len(browser.listing(IssueFilter(verdict=(Verdict.ERROR,)), 1, 1).keys) == 1
    closed = IssueFilter(verdict=(Verdict.REPRODUCES, Verdict.FLAKY), openness=Openness.CLOSED)
    assert len(browser.listing(closed, 1, 1).keys) == Analytics(told.database).progress().closed_broken == 2


def test_a_store_of_format_3_gets_back_what_closing_and_a_nightly_took_from_its_history(tmp_path):
    findings = [(1, 1, "reproduces", "2.8.0"), (1, 2, "not_actionable", None)]
    findings += [(2, 1, "fixed", "2.8.0"), (2, 2, "reproduces", "2.9.0a0")]
    with Database(tmp_path).connect() as connection:
        apply_migrations(connection, 3)
        for sweep, releases in enumerate((["2.8.0"], ["2.8.0", "2.9.0a0"]), 1):
            connection.execute("INSERT INTO sweeps VALUES (?, '', '2026-01-01', NULL, ?, 2, 2)", [sweep, releases])
        for row, (number, sweep, verdict, current) in enumerate(findings):
            record = {"repo": "o/r", "number": number, "kind": "bug", "verdict": verdict, "reason": "Why."}
            connection.execute(
                """INSERT INTO findings
                   VALUES (?, 'o/r', ?, ?, 'bug', ?, '', true, false, NULL, [], ?,
                           NULL, NULL, false, NULL, '', '', ?)""",
                [row, number, sweep, verdict, current, json.dumps(record)],
            )
    store = Store(tmp_path)
    store.issues.save([replace(issue(1), closed=True), issue(2)])
    totals = Analytics(store.database).history(EVERYTHING).totals
    assert (totals.fixed, totals.broken) == (1, 1)
    assert [found.verdict for found in store.findings.get(store.findings.keys())] == ["not_actionable", "reproduces"]
