from datetime import datetime

import pytest

from pipeline.backtest.cases import Unusable, choose
from pipeline.backtest.results import upper_bound
from store.issues import Comment, Issue, LinkedPull

# They left main about 2025-03-12, on 2026-04-13 and on 2026-08-10.
RELEASES = ("2.7.1", "2.12.1", "2.14.1")


def at(day):
    return datetime.fromisoformat(f"{day}T12:00:00Z")


def fixed_on(*days, **fields):
    pulls = tuple(LinkedPull("", 100 + place, True, at(day)) for place, day in enumerate(days))
    return Issue("", 1, **{"closed": True, "pulls": pulls, **fields})


@pytest.mark.parametrize(
    ("issue", "expected"),
    [
        (fixed_on("2026-04-20"), ("2.7.1", "2.12.1")),
        (fixed_on("2026-08-02"), ("2.7.1", "2.12.1")),
        (fixed_on("2026-04-14"), ("2.7.1",)),
        (fixed_on("2026-06-01", "2026-01-01"), ("2.7.1",)),
        (fixed_on("2026-06-01", "2026-09-01"), Unusable.FIX_TOO_NEW),
        (fixed_on("2026-08-05"), Unusable.FIX_TOO_NEW),
        (fixed_on("2025-03-20"), Unusable.FIX_TOO_OLD),
        (fixed_on("2026-06-01", created_at=at("2026-06-02")), Unusable.FILED_AFTER_FIX),
        (fixed_on(pulls=(LinkedPull("", 7, False, at("2026-06-01")), LinkedPull("", 8, True))), Unusable.NO_FIX),
    ],
)
def test_a_release_is_before_a_fix_only_if_it_clearly_left_main_earlier(issue, expected):
    chosen, left_out = choose([issue], RELEASES, None)
    assert [*(case.releases_before for case in chosen), *left_out] == [expected]


def test_a_release_that_is_newer_than_the_calendar_has_the_fixes_that_the_calendar_covers():
    [case], _ = choose([fixed_on("2026-06-01")], ("2.12.1", "9.0.0"), None)
    assert case.releases_before == ("2.12.1",)


def test_nothing_that_tells_of_the_fix_is_left():
    before, after = Comment("Same here", created_at=at("2026-05-31")), Comment("Fixed", created_at=at("2026-06-02"))
    issue = fixed_on("2026-06-01", locked=True, comments=(before, Comment("Undated"), after), comment_count=3)
    [case], _ = choose([issue], RELEASES, None)
    assert case.issue == Issue("", 1, comments=(before,), comment_count=1)


def test_the_limit_counts_usable_issues_and_no_more_are_read():
    issues = iter([fixed_on(), fixed_on("2026-06-01"), fixed_on("2026-06-02")])
    chosen, left_out = choose(issues, RELEASES, 1)
    assert (len(chosen), left_out, len(list(issues))) == (1, {Unusable.NO_FIX: 1}, 1)


@pytest.mark.parametrize(
    ("failures", "trials", "bound"),
    [(0, 48, 1 - 0.05 ** (1 / 48)), (1, 10, 0.3942), (5, 100, 0.1023), (9, 10, 0.95**0.1), (3, 3, 1), (0, 0, 1)],
)
def test_the_bound_is_clopper_and_pearsons(failures, trials, bound):
    assert upper_bound(failures, trials) == pytest.approx(bound, abs=1e-4)


def test_the_bound_of_a_large_backtest_does_not_overflow():
    assert 0.05 < upper_bound(250, 5000) < 0.056
