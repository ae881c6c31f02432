from hypothesis import given
from hypothesis import strategies as st
from pipeline.verdict.repeats import passes_needed

from pipeline.verdict import bisection
from store.findings import Outcome

SIGNS = {"b": Outcome.BUG, "p": Outcome.PASS, "o": Outcome.OTHER_FAILURE, "-": Outcome.CANNOT_RUN}


def probe_of(signs, batches):
    def probe(places):
        batches.append(list(places))
        return [SIGNS[signs[place]] for place in places]

    return probe


@given(st.integers(0, 6), st.integers(1, 8), st.integers(1, 8), st.integers(1, 3), st.data())
def test_both_ends_of_one_stretch_are_found_from_anywhere_in_it(before, during, after, width, data):
    signs, batches = "p" * before + "b" * during + "p" * after, []
    known = {data.draw(st.integers(before, before + during - 1)): Outcome.BUG}
    span = bisection.span_of_fixed(probe_of(signs, batches), known, len(signs) - 1, width)
    assert (span.introduced, span.fixed) == (before or None, before + during)
    assert max(map(len, batches), default=0) <= width


def test_a_fix_is_never_placed_on_a_release_that_fails_or_cannot_run():
    assert bisection.span_of_fixed(probe_of("bo--pp", []), {0: Outcome.BUG}, 5, 2).fixed == 4


def test_a_release_without_the_api_is_not_where_the_bug_came_in():
    assert bisection.span_of_broken(probe_of("--bb", []), 3, 3, 2).introduced is None


def test_a_lost_fix_is_a_regression():
    assert bisection.span_of_broken(probe_of("bppb", []), 0, 3, 2) == bisection.Span(3, regressed=True)


def test_a_rarer_bug_needs_more_passes_than_its_plain_rate_would_say():
    always, half, rare = (passes_needed(shown, 20, 0.99, 200) for shown in (20, 10, 2))
    assert always < 7 <= half < 44 <= rare  # 0.5 ** 7 and 0.9 ** 44 are the first powers under 1%
    assert passes_needed(1, 200, 0.99, 200) is None
