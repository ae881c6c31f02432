import pytest

from pipeline.actions.spans import ChangeSpan, narrowing
from store.findings import Outcome
from tests.pipeline.actions.specimens import BUG, PASS, finding


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("2.5.1", "2.6.0", "in 2.6.0"),
        ("2.7.0", "2.7.1", "in 2.7.1"),
        ("2.6.0", "2.7.1", "between 2.6.0 and 2.7.1"),
        ("2.9.1", "2.13.0", "between 2.9.1 and 2.13.0"),
        ("9.0.0", "9.1.0", "between 9.0.0 and 9.1.0"),
    ],
)
def test_a_release_is_named_alone_only_if_none_was_skipped(before, after, words):
    assert ChangeSpan(before, after).words == words


def test_the_release_that_would_narrow_a_span_is_an_installed_one_if_possible():
    fixed = finding("fixed", releases=(("2.9.1", BUG), ("2.13.0", PASS)), fixed_in="2.13.0")
    began = finding("reproduces", releases=(("2.9.1", PASS), ("2.13.0", BUG)), introduced_in="2.13.0")
    assert narrowing([fixed, began], ["2.6.0", "2.12.1"]) == {"2.12.1": 2}
    assert narrowing([fixed], ["2.6.0"]) == {"2.11": 1}


def test_a_release_that_was_tried_in_vain_narrows_nothing():
    releases = (("2.6.0", BUG), ("2.7.1", Outcome.CANNOT_RUN), ("2.8.0", PASS))
    assert not narrowing([finding("fixed", releases=releases), finding("no_baseline")], ["2.7.1"])
