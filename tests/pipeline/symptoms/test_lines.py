"""Which changes of an output look like a fix, where the report does not say what is right."""

import pytest

from pipeline.symptoms.lines import has_come_right, holding, outcome_in


@pytest.mark.parametrize(
    ("then", "now", "mended"),
    [
        (["torch tensor([2.5])", "numpy [4.]"], ["torch tensor([4.])", "numpy [4.]"], True),
        (["7 9"], ["9 9"], True),
        (["[1., 2.]", "[nan, nan]"], ["[1., 2.]", "[0., 3.]"], True),
        (["[nan, 1.]", "[nan, 2.]"], ["[0., 1.]", "[nan, 2.]"], False),
        (["[nan, 1.]"], ["[inf, 1.]"], False),
        (["7 9"], ["8 9"], False),
        (["a 4", "b 4"], ["a 5", "b 5"], False),
        (["a False", "b True"], ["a True", "b True"], False),
    ],
)
def test_sides_come_to_agree_or_every_nan_goes(then, now, mended):
    assert has_come_right(then, now) == mended


@pytest.mark.parametrize(
    ("value", "line", "holds"),
    [
        ("nan", "tensor([nan])", True),
        ("2", "size tensor(2.)", True),
        ("0", "tensor([1., 0.])", False),
        ("2", "12", False),
    ],
)
def test_a_lone_number_stands_for_a_tensor_that_holds_nothing_else(value, line, holds):
    assert bool(holding(value, [line])) == holds


@pytest.mark.parametrize(
    ("line", "outcome"), [("close: False", "False"), ("[eager] MISMATCH 0.25", "MISMATCH"), ("3", "")]
)
def test_a_check_ends_in_its_outcome(line, outcome):
    assert outcome_in(line) == outcome
