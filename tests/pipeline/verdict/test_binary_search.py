import math

from hypothesis import given
from hypothesis import strategies as st

from pipeline.verdict.binary_search import BinarySearch, Side


def search(count, first_after, broken=(), most_skips=1000):
    found, tried = BinarySearch(count, most_skips), []
    while builds := found.next():
        [build] = builds
        tried.append(build)
        found.report(build, Side.NEITHER if build in broken else Side.AFTER if build >= first_after else Side.BEFORE)
    return found, tried


@given(st.integers(0, 3000), st.data())
def test_the_change_is_found_in_the_fewest_steps(count, data):
    first_after = data.draw(st.integers(0, count))
    found, tried = search(count, first_after)
    assert (found.low, found.high) == (first_after - 1, first_after)
    assert len(tried) <= math.ceil(math.log2(count + 1))


@given(st.integers(0, 60), st.sets(st.integers(0, 59)))
def test_only_broken_builds_are_left_undecided_and_none_is_tried_twice(first_after, broken):
    found, tried = search(60, first_after, broken)
    assert found.low < first_after <= found.high
    assert set(found.undecided) <= broken
    assert len(tried) == len(set(tried))


def test_a_stretch_of_broken_builds_is_left_by_a_wide_step():
    found, tried = search(1000, 100, broken=range(400, 600))
    assert (found.high, len(tried) <= 11) == (100, True)


def test_it_gives_up_when_too_many_builds_cannot_tell():
    assert len(search(1000, 100, broken=range(1000), most_skips=8)[1]) == 9


def test_several_builds_at_once_divide_the_range_evenly():
    assert BinarySearch(8, 0).next(2) == [5, 2]
    assert BinarySearch(1, 0).next(3) == [0]
