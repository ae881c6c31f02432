import math

import pytest

from pipeline.execution.issue_runs import IssueRuns
from pipeline.sandbox.sandbox import limit_value
from store.runs import Limit, Run

SCRIPT = "print(1)"


@pytest.fixture
def runs(ladder, sandbox):
    return IssueRuns(ladder, sandbox, None)


def test_only_a_repeat_in_the_same_release_and_mode_gets_less_time(runs):
    assert runs.job(SCRIPT, runs.current).patience == math.inf
    took = runs.now(SCRIPT).seconds
    assert runs.job(SCRIPT, runs.current, 1).patience == 10 + 5 * took
    others = [
        runs.job(SCRIPT, runs.current, 1, cold=True),
        runs.job(SCRIPT, runs.releases[0]),
        runs.job("print(2)", runs.current),
    ]
    assert [each.patience for each in others] == [math.inf] * 3


def test_a_report_of_a_hang_always_gets_the_full_time(runs):
    runs.expects_hang = True
    runs.now(SCRIPT)
    assert runs.job(SCRIPT, runs.current, 1).patience == math.inf


def test_patience_never_lengthens_the_configured_limit(runs, config):
    runs.now(SCRIPT)
    strict = config.sandbox.model_copy(update={"seconds": 3})
    assert limit_value(Limit.TIME, runs.job(SCRIPT, runs.current, 1), strict) == 3


def test_once_a_script_has_hung_its_runs_are_made_one_at_a_time(ladder):
    batches = []

    def hanging(jobs):
        batches.append(len(jobs))
        return [Run(job.key, job.environment.release, "", limit=Limit.TIME) for job in jobs]

    runs = IssueRuns(ladder, hanging, None)
    runs.now(SCRIPT)
    runs.make([runs.job(SCRIPT, runs.current, attempt) for attempt in (1, 2, 3)])
    assert batches == [1, 1, 1, 1]
