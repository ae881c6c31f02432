"""Scripts that are derived from a test's name, and tests that are derived from a script."""

import pytest

from pipeline.ci import stage
from pipeline.ci.regression import regression_test
from pipeline.execution.issue_runs import IssueRuns
from pipeline.sandbox.jobs import Job
from pipeline.verdict.scripted import investigate_scripts
from store.findings import Kind, Verdict
from store.repros import Repro, Source
from tests.findings import flat_finding


@pytest.fixture
def derive(settings_for, case_of, ladder, runner):
    def run(name, owner, body=""):
        config = settings_for()
        return stage.with_standalone_script(
            case_of(config, f"DISABLED {name} (__main__.{owner})", body), ladder, runner, config
        )

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("test_variant_consistency_eager_abs_cpu_float32", "TestCommonCPU"),
        ("test_fn_grad_tanh_cpu_float64", "TestBwdGradientsCPU"),
        ("test_out_bitwise_and_cpu_int64", "TestCommonCPU"),
        ("test_meta_outplace_logical_not_cpu_bool", "TestMetaCPU"),
        ("test_fake_sin_cpu_float32", "TestFakeTensorCPU"),
        ("test_comprehensive_ceil_cpu_float32", "TestInductorOpInfoCPU"),
    ],
)
def test_each_family_gives_a_script_that_passes_on_a_sound_operator(derive, runner, current, name, owner):
    repro = derive(name, owner).finding.repro
    assert repro.origin.source == Source.TEST_NAME and "_internal" not in repro.script
    [run] = runner([Job(repro.script, current)])
    assert run.succeeded, run.stderr


@pytest.mark.slow
def test_a_derived_script_proves_at_most_a_weak_fix(derive, ladder, runner, config):
    case = derive("test_out_i0_cpu_float32", "TestCommonCPU")
    assert investigate_scripts(case, IssueRuns(ladder[-1:], runner, None), config.verdict).verdict != Verdict.FIXED
    case = derive(
        "test_meta_outplace_special_i1_cpu_float16",
        "TestMetaCPU",
        "`RuntimeError: \"i1_cpu\" not implemented for 'Half'`",
    )
    finding = investigate_scripts(case, IssueRuns(ladder, runner, None), config.verdict)
    assert (finding.verdict, finding.trust.strong) == (Verdict.FIXED, False)


@pytest.mark.slow
def test_a_regression_test_fails_before_the_fix_and_passes_after(ladder, runner):
    script = "import torch\nx = torch.ones(2, dtype=torch.bfloat16)\ntorch.nn.functional.mse_loss(x, x)\n"
    text = regression_test(
        flat_finding("", 7, Kind.BUG, Verdict.FIXED, "", repro=Repro.of(script, ""), fixed_in="2.6.0")
    )
    before, after = runner([Job(text, each) for each in (ladder[0], ladder[-1])])
    assert "device=device" in text and "mse_cpu" in before.stderr
    assert after.succeeded and "Ran 1 test" in after.stderr
