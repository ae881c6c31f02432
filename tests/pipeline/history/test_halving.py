import math

from hypothesis import given
from hypothesis import strategies as st
from pipeline.history.halving import Halving, Side


def search(count, first_after, broken=(), most_skips=1000):
    halving, tried = Halving(count, most_skips), []
    while (build := halving.next()) is not None:
        tried.append(build)
        halving.report(build, Side.NEITHER if build in broken else Side.AFTER if build >= first_after else Side.BEFORE)
    return halving, tried


@given(st.integers(0, 3000), st.data())
def test_the_change_is_found_in_the_fewest_steps(count, data):
    first_after = data.draw(st.integers(0, count))
    halving, tried = search(count, first_after)
    assert (halving.low, halving.high) == (first_after - 1, first_after)
    assert len(tried) <= math.ceil(math.log2(count + 1))


@given(st.integers(0, 60), st.sets(st.integers(0, 59)))
def test_only_broken_builds_are_left_untold_and_none_is_tried_twice(first_after, broken):
    halving, tried = search(60, first_after, broken)
    assert halving.low < first_after <= halving.high
    assert set(halving.untold) <= broken
    assert len(tried) == len(set(tried))


def test_a_stretch_of_broken_builds_is_left_by_a_wide_step():
    halving, tried = search(1000, 100, broken=range(400, 600))
    assert (halving.high, len(tried) <= 11) == (100, True)


def test_it_gives_up_when_too_many_builds_cannot_tell():
    assert len(search(1000, 100, broken=range(1000), most_skips=8)[1]) == 9
