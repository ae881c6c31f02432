import math

import pytest
from pipeline.verdict.lab import Lab

from pipeline.sandbox.sandbox import limit_value
from store.runs import Limit

SCRIPT = "print(1)"


@pytest.fixture
def lab(ladder, sandbox):
    return Lab(ladder, sandbox, None)


def test_only_a_repeat_in_the_same_release_and_mode_gets_less_time(lab):
    assert lab.job(SCRIPT, lab.current).patience == math.inf
    took = lab.now(SCRIPT).seconds
    assert lab.job(SCRIPT, lab.current, 1).patience == 10 + 5 * took
    others = [lab.job(SCRIPT, lab.current, 1, cold=True), lab.job(SCRIPT, 0), lab.job("print(2)", lab.current)]
    assert [each.patience for each in others] == [math.inf] * 3


def test_a_report_of_a_hang_always_gets_the_full_time(lab):
    lab.expects_hang = True
    lab.now(SCRIPT)
    assert lab.job(SCRIPT, lab.current, 1).patience == math.inf


def test_patience_never_lengthens_the_configured_limit(lab, config):
    lab.now(SCRIPT)
    strict = config.sandbox.model_copy(update={"seconds": 3})
    assert limit_value(Limit.TIME, lab.job(SCRIPT, lab.current, 1), strict) == 3
