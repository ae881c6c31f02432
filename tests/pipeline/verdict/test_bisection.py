from hypothesis import given
from hypothesis import strategies as st

from pipeline.verdict import bisection
from pipeline.verdict.chance import passes_needed
from store.findings import Outcome, Span

SIGNS = {"b": Outcome.BUG, "p": Outcome.PASS, "o": Outcome.OTHER_FAILURE, "-": Outcome.CANNOT_RUN}


def bisected(signs, start, width=2, batches=None):
    """The releases are named 0, 1, 2 and so on, and the search starts from the outcomes of ``start`` and the last."""
    ladder, known = [str(index) for index in range(len(signs))], {}

    def probe(releases):
        ([] if batches is None else batches).append(releases)
        known.update({release: SIGNS[signs[int(release)]] for release in releases})
        return [known[release] for release in releases]

    probe([str(start)]), probe(ladder[-1:])
    if signs[-1] == "p":
        bisection.probe_fixed(probe, ladder, dict(known), width)
    else:
        bisection.probe_broken(probe, ladder, str(start), width)
    return bisection.span_of(ladder, known)


@given(st.integers(0, 6), st.integers(1, 8), st.integers(1, 8), st.integers(1, 3), st.data())
def test_both_ends_of_one_stretch_are_found_from_anywhere_in_it(before, during, after, width, data):
    start, batches = data.draw(st.integers(before, before + during - 1)), []
    span = bisected("p" * before + "b" * during + "p" * after, start, width, batches)
    assert span == Span(str(before + during), str(before) if before else None)
    assert max(map(len, batches)) <= width


def test_a_fix_is_never_placed_on_a_release_that_fails_or_cannot_run():
    assert bisected("bo--pp", 0).fixed_in == "4"


def test_a_release_without_the_api_is_not_where_the_bug_came_in():
    assert bisected("--bb", 3).introduced_in is None


def test_a_lost_fix_is_a_regression():
    assert bisected("bppb", 0) == Span(None, "3", regressed=True)


def test_a_rarer_bug_needs_more_passes_than_its_plain_rate_would_say():
    always, half, rare = (passes_needed(shown, 20, 0.99, 200) for shown in (20, 10, 2))
    assert always < 7 <= half < 44 <= rare  # 0.5 ** 7 and 0.9 ** 44 are the first powers under 1%
    assert passes_needed(1, 200, 0.99, 200) is None
