"""What the audit makes of code that only a compiler reaches. The compiler here is TorchScript, which starts at once."""

import pytest

from pipeline.execution.issue_runs import IssueRuns
from pipeline.proposers.audit import audit

SCRIPT = """\
import torch

@torch.jit.script
def halved(x):
    if x.sum() > 0:
        return x / 2
    return {}

halved(torch.ones(2)).view(3)
"""


@pytest.mark.parametrize(("branch", "gap"), [("-x", ""), ("x.cos()", "line 7 does not run with the compilers off")])
def test_a_call_that_eager_mode_never_makes_is_a_gap(sandbox, current, branch, gap):
    runs, script = IssueRuns([current], sandbox, None), SCRIPT.format(branch)
    audited = audit(script, runs.now(script), None, runs, compares=True, may_raise=False)
    assert (audited.gap, audited.refusal, audited.called_torch) == (gap, None, True)
