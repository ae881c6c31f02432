"""Real bugs beside the easier failures that a reducer could slip to. Ray's actors make the runs."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.config import load_config
from pipeline.execution.cluster import ray_session
from pipeline.reduction.calibration import NotMinimizable, Original, calibrate
from pipeline.reduction.minimizer import minimize
from pipeline.sandbox.jobs import Job
from pipeline.scripts import checks, comparisons
from store.repros import Repro

pytestmark = pytest.mark.slow

PADDING = """\
import torch
from torch import nn
embed = nn.Linear(64, 32)
hidden = embed(torch.randn(16, 64)).relu().detach()
"""


@pytest.fixture(scope="module", autouse=True)
def one_cpu():
    with ray_session(cpus=1):
        yield


@pytest.fixture
def shrink(sandbox, config):
    return lambda *subject, settings=config: minimize(Original(*subject), sandbox, settings, thorough=True)


def test_the_result_still_passes_on_the_good_release_and_is_the_same_for_any_number_of_actors(shrink, ladder, sandbox):
    script = (
        PADDING + "prediction = hidden.to(torch.bfloat16)\nloss = nn.functional.mse_loss(prediction, prediction * 2)\n"
    )
    one, three = (shrink(script, ladder[0], ladder[-1], settings=load_config(minimize={"actors": n})) for n in (1, 3))
    assert one.script == three.script and "embed" not in one.script
    assert sandbox.run(Job(one.script, ladder[-1])).succeeded
    assert "bfloat16 (passes in float32)" in one.conditions


def test_a_wrong_result_keeps_its_assertion_and_its_cause(shrink, ladder):
    script = PADDING + (
        "broken = hidden[0] * float('nan')\nshrunk = nn.functional.softshrink(broken)\nassert shrunk.isnan().all()\n"
    )
    small = shrink(script, ladder[0], ladder[-1]).script
    assert all(word in small for word in ("softshrink", "nan", "assert ")) and "embed" not in small


def test_a_compiler_bug_does_not_become_a_wrong_call(shrink, current, sandbox):
    script = PADDING + (
        "def step(x):\n    y = x.sin() * 2\n    print('step')\n    return y.sum()\n"
        "torch.compile(step, backend='aot_eager', fullgraph=True)(hidden)\n"
    )
    result = shrink(script, current)
    assert 'backend="eager"' in result.script and "print(" in result.script and "sin" not in result.script
    assert "torch.compile (passes in eager mode)" in result.conditions


def test_a_comparison_that_holds_only_with_one_seed_is_refused(sandbox, config, current):
    script = (
        "import torch\ntorch.manual_seed(0)\nimage = torch.randn(8, 8)\n"
        "def peak(x):\n    return torch.tanh(x.t()).argmax()\n"
        "expected = peak(image)\ntorch.testing.assert_close(torch.compile(peak)(image), expected)\n"
    )
    seen = sandbox.run(Job(script.replace("torch.testing.", "print(int(expected))  # "), current)).stdout.strip()
    lucky = script.replace("expected = peak(image)", f"expected = torch.tensor({seen})")
    with ThreadPoolExecutor(2) as workers:
        oracle = calibrate(Original(script, current), sandbox, config, workers).oracle
    assert [oracle.check(lucky, index).holds for index in range(oracle.checks)] == [True, True, False]


def test_a_flaky_bug_keeps_its_rate(shrink, current, sandbox):
    def rate(text):
        return sum(not sandbox.run(Job(text, current, seed=seed)).succeeded for seed in range(20))

    script = (
        PADDING + "x = torch.randn(2, 64)\nsimilarity = torch.cosine_similarity(x, x)\nassert similarity.max() <= 1\n"
    )
    small = shrink(script, current).script
    assert "embed" not in small and "cosine_similarity" in small
    assert 20 > rate(small) >= 0.75 * rate(script)


@pytest.mark.parametrize(
    ("check", "plain"),
    [
        (comparisons.assert_actual_is_expected, "torch.testing.assert_close(actual, expected"),
        (lambda repro: checks.assert_output(repro, ["[0.0]"], ["[1.0]"]), 'assert "[0.0]" not in captured_output'),
    ],
    ids=["values", "output"],
)
def test_our_own_helpers_give_way_to_a_plain_assertion(shrink, ladder, check, plain):
    script = (
        "import torch\nactual = torch.nn.functional.rms_norm(torch.full((1,), 300.0).half(), (1,))\n"
        "expected = torch.ones(1).half()\nprint(actual.tolist())\n"
    )
    small = shrink(check(Repro.of(script, "")).script, ladder[0], ladder[-1]).script
    assert plain in small and "def " not in small


def test_results_that_are_no_numbers_are_compared_plainly_too(shrink, ladder):
    script = (
        "import torch\nx = torch.ones(2)\ndef entries(x):\n    return x + 1, {'a': 1}.items()\n"
        "actual = torch.compile(entries, backend='eager')(x)[1]\nexpected = entries(x)[1]\n"
    )
    checked = comparisons.assert_actual_is_expected(Repro.of(script, "")).script
    small = shrink(checked, ladder[0], ladder[-1]).script
    assert 'assert actual == expected, "wrong result"' in small and "assert_same" not in small


def test_a_pasted_output_is_asserted_as_it_is_printed_and_gives_no_conditions(shrink, current):
    script = "import torch\ntorch.manual_seed(0)\nprint('sum :', torch.randn(16).sum().dtype)\n"
    result = shrink(checks.assert_output(Repro.of(script, ""), ["sum : torch.float32"], []).script, current)
    assert "assert 'sum : torch.float32' not in" in result.script and "def " not in result.script
    assert result.conditions == ()  # it prints something else in float64, which says nothing about a bug


def test_imports_keep_their_order_if_the_failure_needs_it(shrink, current):
    script = PADDING + (
        "import colorsys\nimport sys\nloaded = list(sys.modules)\n"
        "assert loaded.index(colorsys.__name__) < loaded.index(torch.__name__)\n"
    )
    result = shrink(script, current)
    assert result.script.startswith("import torch\nimport colorsys\n") and "embed" not in result.script


def test_a_script_that_passes_is_refused_with_what_to_do(shrink, current):
    with pytest.raises(NotMinimizable, match="make the script assert"):
        shrink(PADDING, current)


def test_the_command_prints_json_and_leaves_the_file_alone(torchscrub, tmp_path, ladder):
    text = PADDING + "frames = hidden.to(torch.uint16)\nframes + 12\n"
    (tmp_path / "depth.py").write_text(text)
    result = json.loads(torchscrub("minimize", "depth.py", "--release", "2.13", "--thorough", "--json").stdout)
    assert {"script", "runs", "seconds", "conditions"} <= set(result)
    assert "uint16" in result["script"] and "embed" not in result["script"]
    assert (tmp_path / "depth.py").read_text() == text
