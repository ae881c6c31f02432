"""The command that the dashboard gives for a run ends as that run did."""

import json

import pytest

from pipeline.execution.issue_runs import IssueRuns
from pipeline.execution.run_options import arguments_to_repeat
from pipeline.symptoms.failures import describe
from store.runs import Limit, Mode, Run, RunKey

# `bisect` would call the function, and take its error for the result.
PASSING = "import torch\ndef test_unused():\n    raise KeyError\nprint(torch.ones(2).sum())\n"
CRASH = "import faulthandler\nprint('about to', flush=True)\nfaulthandler._sigsegv()\n"
FLAKY = "import torch\ndrawn = torch.rand(()).item()\nprint(drawn)\nassert drawn > 0.3, 'unlucky'\n"


@pytest.mark.parametrize(
    ("script", "seed", "ending"),
    [(PASSING, 0, "exit code 0"), (CRASH, 0, "killed by SIGSEGV"), (FLAKY, 3, "AssertionError: unlucky")],
    ids=["passing", "crash", "flaky"],
)
def test_a_repeat_ends_as_the_run_did_and_leaves_nothing(torchscrub, sandbox, current, tmp_path, script, seed, ending):
    run = IssueRuns([current], sandbox, None).run(script, current.release, seed)
    assert describe(run) == ending
    (tmp_path / "run.py").write_text(script)
    done = torchscrub("run", "run.py", *arguments_to_repeat(run), "--allow", "--json")
    [repeat] = json.loads(done.stdout)["runs"]
    assert (repeat["stdout"], repeat["error"] or "exit code 0") == (run.stdout, ending), done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["run.py"]


def test_the_options_say_all_that_sets_a_run_apart():
    run = Run(RunKey("s", "e", Mode.COLD, 4, 4), "2.8.0", "", limit=Limit.TIME, limit_value=12.5)
    assert " ".join(arguments_to_repeat(run)) == "--releases 2.8.0 --seed 4 --cold --unobserved --seconds 12.5"
