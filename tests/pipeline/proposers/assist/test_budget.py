import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from pipeline.config import load_config
from pipeline.proposers.assist.budget import TokenBudget
from store.exchanges import Reply, ReplyEnding


def budget_of(stopping=None, **settings):
    return TokenBudget(load_config(assist=settings).assist, stopping or threading.Event())


def test_requests_side_by_side_never_overspend_and_what_they_leave_is_used():
    budget = budget_of(sweep_tokens=1000, at_once=8)

    def ask(_):
        if granted := budget.reserve(300):
            budget.settle(300, Reply(ReplyEnding.ANSWERED, "", 60, 40))
        return granted

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(ask, range(50))) == 8
    assert budget.spent == 800


@pytest.mark.parametrize("settings", [{"at_once": 1}, {"sweep_tokens": 150}], ids=["its turn", "room"])
def test_a_request_waits_for_one_that_is_under_way(settings):
    budget = budget_of(**settings)
    assert budget.reserve(100)
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(budget.reserve, 100)
        assert not wait([second], 0.1).done
        budget.settle(100, Reply(ReplyEnding.ANSWERED, "", 10, 10))
        assert second.result()


def test_after_a_rate_limit_others_wait_but_not_beyond_the_limit_or_the_sweeps_end():
    brief, long = budget_of(longest_pause_seconds=0.01), budget_of(stopping := threading.Event())
    for budget in (brief, long):
        budget.reserve(1)
        budget.settle(1, Reply(ReplyEnding.RATE_LIMITED, ""), pause=86400)
    assert brief.reserve(1)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(long.reserve, 1)
        assert not wait([waiting], 0.1).done
        stopping.set()
        assert not waiting.result()


@pytest.mark.parametrize(
    ("endings", "goes_on"),
    [
        (["unusable"] * 3, False),
        (["unusable", "unusable", "answered", "unusable", "unusable"], True),
        (["rate_limited", "timed_out", "failed", "refused"] * 3, True),
    ],
)
def test_asking_stops_only_when_the_server_cannot_be_used_at_all(endings, goes_on):
    budget = budget_of()
    for ending in endings:
        assert budget.reserve(1)
        budget.settle(1, Reply(ReplyEnding(ending), ""))
    assert budget.reserve(1) == goes_on
