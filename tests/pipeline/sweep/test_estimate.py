import pytest

from pipeline.sweep.estimate import Estimate, Guess


def estimate_after(ended, guesses):
    estimate = Estimate({key: each if type(each) is Guess else Guess(each) for key, each in enumerate(guesses)})
    for key, seconds in ended.items():
        estimate.finish(key, seconds)
    return estimate


def test_nothing_is_said_before_a_few_issues_have_ended():
    assert estimate_after({0: 5}, [3] * 10).seconds_left({1: 2}) is None


def test_it_goes_by_what_alike_issues_cost_and_not_by_the_guess():
    assert estimate_after({0: 100, 1: 100, 2: 100}, [3] * 23).seconds_left({3: 0, 4: 0}) == pytest.approx(1000)


def test_cheap_issues_that_ended_do_not_make_the_costly_ones_look_cheap():
    estimate = estimate_after(dict.fromkeys(range(90), 3), [3] * 90 + [50] * 10)
    assert estimate.seconds_left({90: 0, 91: 0}) == pytest.approx(250)


def test_issues_with_a_past_cost_a_share_of_it_and_say_nothing_about_new_ones():
    with_past = [Guess(seconds, has_past=True) for seconds in (400, 200, 100, 40, 20)]
    estimate = estimate_after({0: 100, 1: 50, 2: 25}, [*with_past, 3, 3])
    assert estimate.seconds_left({3: 0}) == pytest.approx(10 + 5 + 3 + 3)


def test_issues_that_ended_while_layers_were_built_are_done_and_tell_nothing():
    assert estimate_after(dict.fromkeys(range(5)), [3] * 10).seconds_left({5: 0}) is None
    assert estimate_after(dict.fromkeys(range(5)) | {5: 4, 6: 4, 7: 4}, [3] * 10).seconds_left({8: 0}) == 8


def test_the_time_left_grows_while_an_issue_is_overdue():
    estimate = estimate_after({0: 3, 1: 3, 2: 3}, [3] * 4)
    assert estimate.seconds_left({3: 900}) == 450
