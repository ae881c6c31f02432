"""The analytics, against a backlog small enough to work out on paper.

issue  2.4.1  2.6.0  2.8.0  2.10.0  2.13.0   verdict       opened      labels
1      bug    .      bug    pass    pass     fixed         2025-11-22  module: a, oncall: x
2      pass   bug    .      .       bug      reproduces    2025-02-01  module: a
3      bug    pass   .      pass    bug      reproduces    2024-08-01  module: b   (regressed)
4      .      bug    other  .       pass     fixed         2025-07-08  module: a
5      pass   bug    pass   .       pass     fixed         2026-01-01  module: b   (fixed before its report)
6      bug    can't  .      bug     .        flaky         undated                 (not swept on 2.13.0)
7      pass   .      .      .       pass     no_baseline
8 needs a package, 9 a reproduction, 10 is not actionable, and no sweep has reached 11.
"""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow.parquet
import pytest

from pipeline.stats import date_releases
from store.analytics import Analytics
from store.analytics_records import EVERYTHING, Dimension, Group, RateBasis, ReleaseChange, ReleaseState
from store.browse import Browser, IssueFilter, Order
from store.findings import Kind, Outcome, Verdict
from store.issues import Issue, IssueKey
from store.proposals import Actions, CloseReason, Proposal, ProposalKind, Redraft
from store.proposals import State as ProposalState
from store.repros import Repro
from store.store import Store
from store.symptoms import Symptom, SymptomKind
from tests.findings import flat_finding

LADDER = ("2.4.1", "2.6.0", "2.8.0", "2.10.0", "2.13.0")
NOW = datetime(2026, 8, 1, tzinfo=UTC)
OUTCOMES = {"b": Outcome.BUG, "p": Outcome.PASS, "o": Outcome.OTHER_FAILURE, "c": Outcome.CANNOT_RUN}
REPRO = Repro.of("import torch", "the report")


def issue(number, opened=None, *labels):
    created = opened and datetime.fromisoformat(opened).replace(tzinfo=UTC)
    return Issue("o/r", number, f"Issue {number}", labels=labels, created_at=created)


def finding(number, verdict, row="", symptom=None, **more):
    releases = tuple((release, OUTCOMES[sign]) for release, sign in zip(LADDER, row, strict=False) if sign != ".")
    more = {"repro": REPRO if row else None, "symptom": symptom and Symptom(symptom, ""), **more}
    return flat_finding("o/r", number, Kind.BUG, Verdict(verdict), f"Reason {number}.", releases=releases, **more)


def fill(store):
    store.issues.save(
        [
            issue(1, "2025-11-22", "module: a", "oncall: x", "triaged"),
            issue(2, "2025-02-01", "module: a"),
            issue(3, "2024-08-01", "module: b"),
            issue(4, "2025-07-08", "module: a"),
            issue(5, "2026-01-01", "module: b"),
            *map(issue, range(6, 12)),
        ]
    )
    findings = [
        finding(1, "fixed", "b.bpp", SymptomKind.EXCEPTION, fixed_in="2.10.0"),
        finding(2, "reproduces", "pb..b", SymptomKind.EXCEPTION),
        finding(3, "reproduces", "bp.pb", SymptomKind.CRASH),
        finding(4, "fixed", ".bo.p", SymptomKind.EXCEPTION, fixed_in="2.13.0"),
        finding(5, "fixed", "pbp.p", SymptomKind.CRASH, fixed_in="2.8.0"),
        finding(6, "flaky", "bc.b."),
        finding(7, "no_baseline", "p...p", needs=("1.13",)),
        finding(8, "needs_packages", repro=REPRO, needs=("timm",)),
        finding(9, "needs_reproduction"),
        finding(10, "not_actionable"),
    ]
    store.findings.save(findings, store.sweeps.start("paper", LADDER, NOW))
    date_releases(store)
    return store


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    return fill(Store(tmp_path_factory.mktemp("paper")))


@pytest.fixture
def analytics(paper):
    return Analytics(paper.database)


def test_the_matrix_infers_only_between_runs_that_agree(analytics):
    signs = {ReleaseState.BROKEN: "b", ReleaseState.FIXED: "f", ReleaseState.UNAFFECTED: "u", ReleaseState.UNKNOWN: "?"}
    rows = {}
    for cell in analytics.matrix([IssueKey("o/r", number) for number in range(1, 12)]):
        sign = signs[cell.state].upper() if cell.basis == RateBasis.MEASURED else signs[cell.state]
        rows[cell.number] = rows.get(cell.number, "") + sign
    assert rows == {1: "BbBFF", 2: "UBbbB", 3: "BFfFB", 4: "?B??F", 5: "UBFfF", 6: "B?bB?"}


def test_each_release_has_its_counts_and_a_rate_over_the_affected(analytics):
    releases = analytics.history(EVERYTHING).releases
    assert [
        (r.release, r.fixed_measured, r.fixed_inferred, r.broken_measured, r.broken_inferred, r.unknown, r.affected)
        for r in releases
    ] == [
        ("2.4.1", 0, 0, 3, 0, 1, 3),
        ("2.6.0", 1, 0, 3, 1, 1, 5),
        ("2.8.0", 1, 1, 1, 2, 1, 5),
        ("2.10.0", 2, 1, 1, 1, 1, 5),
        ("2.13.0", 3, 0, 2, 0, 1, 5),
    ]
    assert [each.fixed_rate for each in releases] == [0, 0.2, 0.4, 0.6, 0.6]
    assert [each.unaffected_measured for each in releases] == [2, 0, 0, 0, 0]


def test_a_change_counts_for_the_first_release_that_shows_it(analytics):
    changes = [(r.newly_fixed, r.newly_broken, r.inexact_changes) for r in analytics.history(EVERYTHING).releases]
    assert changes == [(0, 0, 0), (0, 2, 0), (1, 0, 0), (1, 0, 0), (1, 1, 1)]


def test_a_regression_needs_a_fix_before_it(analytics):
    regressions = analytics.history(EVERYTHING).regressions
    assert [(each.number, each.fixed_in, each.broke_in) for each in regressions] == [(3, "2.6.0", "2.13.0")]


def test_time_to_fix_leaves_a_fix_that_came_before_its_report_out_of_the_median(analytics):
    history = analytics.history(EVERYTHING)
    spans = [(each.span, each.issues) for each in history.fix_spans]
    assert spans == [("before the report", 1), ("under 3 months", 1), ("1 to 2 years", 1)]
    assert (history.totals.timed_fixes, history.totals.median_days_to_fix) == (2, (60 + 365) / 2)


@pytest.mark.parametrize(
    ("dimension", "expected"),
    [
        (Dimension.MODULE, [("module: a", 3, 2, 1, 0), ("module: b", 2, 1, 1, 1)]),
        (Dimension.ONCALL, [("oncall: x", 1, 1, 0, 0)]),
        (Dimension.SYMPTOM, [("exception", 3, 2, 1, 0), ("crash", 2, 1, 1, 1)]),
        (
            Dimension.AGE,
            [
                ("6 to 12 months", 2, 2, 0, 0),
                ("1 to 2 years", 2, 1, 1, 0),
                ("2 to 4 years", 1, 0, 1, 1),
                ("undated", 6, 0, 1, 0),
            ],
        ),
    ],
)
def test_groups_count_their_own_issues(analytics, dimension, expected):
    groups = analytics.breakdown(dimension).groups
    assert [(each.name, each.issues, each.fixed, each.broken, each.regressed) for each in groups] == expected


def test_a_group_has_its_own_figures_for_each_release(analytics):
    history = analytics.history(Group(Dimension.MODULE, "module: a"))
    assert [(each.fixed, each.affected) for each in history.releases] == [(0, 1), (0, 3), (0, 2), (1, 2), (2, 3)]
    assert history.regressions == []


def test_the_funnel_accounts_for_every_issue(analytics):
    progress = analytics.progress()
    assert [each.issues for each in progress.funnel] == [11, 9, 8, 7, 6]
    assert [(each.stage, each.verdict, each.issues) for each in progress.blockers] == [
        (1, "not_actionable", 1),
        (1, "not_run", 1),
        (2, "needs_reproduction", 1),
        (3, "needs_packages", 1),
        (4, "no_baseline", 1),
    ]
    assert [each.need for each in progress.unlocks] == ["1.13", "timm"]


def test_a_sweep_lists_only_the_verdicts_that_it_changed(store):
    sweep = fill(store).sweeps.start("again", LADDER, NOW)
    changed = [finding(2, "flaky", "pb..b"), finding(2, "fixed", "pb..p"), finding(3, "reproduces", "bp.pb")]
    store.findings.save([*changed, finding(11, "needs_files")], sweep)
    changes = Analytics(store.database).changes(sweep)
    assert [(each.before, each.after, each.issues) for each in changes] == [
        ("reproduces", "fixed", 1),
        (None, "needs_files", 1),
    ]
    assert numbers(store, IssueFilter(sweep=sweep, before="new")) == [11]


def test_a_group_says_what_blocks_it(analytics):
    blockers = [(each.name, each.verdict, each.issues) for each in analytics.breakdown(Dimension.AGE).blockers]
    waiting = ("needs_packages", "needs_reproduction", "no_baseline", "not_run")
    assert blockers == [("undated", verdict, 1) for verdict in waiting]


def test_releases_sort_as_versions(store):
    ordered = ["1.13.1", "2.9.0.dev9", "2.9.0.dev20250101", "2.9.0a0", "2.9.0rc1", "2.9.0", "2.9.1", "2.10.0"]
    store.sweeps.start("", sorted(ordered), NOW)
    assert Browser(store.database).listing_of([]).ladder == ordered


def test_the_record_counts_a_closure_as_reopened_only_when_a_later_sync_says_so(store):
    later = NOW.replace(day=9)
    closed, reopened = (replace(issue(number), closed=number == 1, updated_at=later) for number in (1, 2))
    store.issues.save([closed, reopened, *(replace(issue(n), updated_at=NOW.replace(month=1)) for n in range(3, 8))])
    states = ["posted", "posted", "posted", "undone", "rejected", "approved", "proposed"]
    closing = Proposal("o/r", 0, ProposalKind.FIXED, Verdict.FIXED, ProposalState.POSTED)
    closing = replace(closing, actions=Actions(close=CloseReason.COMPLETED), posted_at=NOW)
    proposals = [replace(closing, number=number, state=state) for number, state in enumerate(states, 1)]
    store.proposals.redraft([Redraft(each.key, "", None, each) for each in proposals], "", NOW)
    (record,) = Analytics(store.database).track_record()
    assert (record.approved, record.rejected, record.posted, record.undone) == (5, 1, 4, 1)
    assert (record.closed, record.reopened) == (3, 1)


def numbers(store, chosen):
    return [key.number for key in Browser(store.database).listing(chosen, 1, 5).keys]


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        (IssueFilter(verdict=(Verdict.FIXED, Verdict.FLAKY)), [6, 5, 4, 1]),
        (IssueFilter(verdict=(Verdict.FIXED,), order=Order.FIXING_RELEASE), [4, 1, 5]),
        (IssueFilter(release="2.8.0", state=ReleaseState.BROKEN, basis=RateBasis.INFERRED), [6, 2]),
        (IssueFilter(release="2.6.0", change=ReleaseChange.BROKE, label="module: b"), [5]),
        (IssueFilter(regressed=True), [3]),
        (IssueFilter(span="under 3 months"), [1]),
        (IssueFilter(age="1 to 2 years", order=Order.OLDEST), [2, 4]),
        (IssueFilter(reached=3, stopped=3, need="timm"), [8]),
        (IssueFilter(search="MODULE: b reason"), [5, 3]),
        (IssueFilter(search="#11"), [11]),
        (IssueFilter(search="%' OR 1=1 --"), []),
    ],
)
def test_a_filter_finds_the_issues_behind_a_figure(paper, chosen, expected):
    assert numbers(paper, chosen) == expected


def test_a_page_past_the_end_is_the_last_page(paper):
    listing = Browser(paper.database).listing(IssueFilter(), 9, 5)
    assert (listing.page, [row.number for row in listing.rows]) == (3, [1])
    assert listing.rows[0].outcomes == {"2.4.1": "bug", "2.8.0": "bug", "2.10.0": "pass", "2.13.0": "pass"}


def test_stats_prints_rates_with_their_denominator(paper, torchscrub):
    printed = torchscrub("stats", "--store", paper.folder).stdout
    assert "Fixed: 3 of 6 (50%)." in printed
    assert "2 of 5 (40%)" in next(line for line in printed.splitlines() if line.startswith("2.8.0"))


def test_stats_as_json_and_the_export_hold_the_same_rows(paper, torchscrub, tmp_path):
    printed = json.loads(torchscrub("stats", "--json", "--store", paper.folder).stdout)
    paper.export(tmp_path)
    exported = pyarrow.parquet.read_table(tmp_path / "release_stats.parquet").sort_by("position").to_pylist()
    assert [row["fixed_rate"] for row in exported] == [row["fixed_rate"] for row in printed["releases"]]
    assert pyarrow.parquet.read_table(tmp_path / "release_matrix.parquet").num_rows == 6 * 5


def test_stats_on_an_empty_store_says_how_to_fill_it(store, torchscrub):
    result = torchscrub("stats", "--store", store.folder)
    assert (result.returncode, result.stdout) == (0, "The store has no issues yet. Fill it with torchscrub sweep.\n")
