"""Diagnoses of bugs that are planted in one layer of a real torch, or that it really has."""

from datetime import UTC, datetime

import pytest

from pipeline.diagnosis import wording
from pipeline.execution.cache import CachedRunner, NewRun, RunCache
from pipeline.sources.records import issue_from
from pipeline.sweep.investigation import Investigation
from pipeline.triage.triage import Context, triage
from store.diagnoses import Variation

COMPARED = """
def f(x):
    return x.cos() + torch.nn.functional.hardswish(x)
x = torch.linspace(-2, 2, 8)
torch.testing.assert_close(torch.compile(f{})(x), f(x))
"""
NOT_CLOSE = "AssertionError: Tensor-likes are not close!"
IN_INDUCTOR = """
from torch._inductor import lowering
lowering.lowerings[torch.ops.aten.cos.default] = lowering.lowerings[torch.ops.aten.sin.default]
"""
IN_DECOMPOSITION = """
from torch._inductor import compile_fx, decomposition
decomposition.decompositions[torch.ops.aten.hardswish.default] = lambda x: x * 2
decomposition.fast_random_decomps.cache_clear()
"""


@pytest.fixture
def investigate(config, ladder, sandbox):
    def investigated(script, said, releases=slice(-1, None), version="2.13.0"):
        body = f"```python\nimport torch\n{script}\n```\n{said}\n\nPyTorch version: {version}"
        issue = issue_from({"number": 1, "title": "Wrong result or error", "body": body})
        case = triage(issue, Context(datetime(2026, 8, 1, tzinfo=UTC)), config)
        cache = RunCache(config.sandbox, set(), lambda script: [])
        runner = CachedRunner(cache, lambda jobs: [NewRun(job, sandbox.run(job), job.environment) for job in jobs])
        finding = Investigation(case, ladder[releases], ladder[releases], 0).carry_out(runner, config)
        assert finding.verdict == "reproduces", finding.reason
        return finding

    return investigated


def quoted(text):
    return f"```\n{text}\n```"


def test_an_error_of_eager_mode_is_not_blamed_on_the_compiler_around_it(investigate):
    script = "x = torch.ones(2, dtype=torch.uint16) + 1\ntorch.compile(abs, backend='eager')(x)"
    diagnosis = investigate(script, quoted("RuntimeError: \"add_stub\" not implemented for 'UInt16'")).diagnosis
    assert (diagnosis.layer, diagnosis.shows(Variation.NO_COMPILE)) == ("eager", True)


def test_a_wrong_result_of_dynamo_shows_with_the_simplest_backend(investigate):
    script = COMPARED.format(", backend='aot_eager'").replace("x.cos()", "x * torch.compiler.is_dynamo_compiling()")
    diagnosis = investigate(script, quoted(NOT_CLOSE)).diagnosis
    assert diagnosis.layer == "dynamo"
    assert wording.layer(diagnosis).endswith("It passes without `torch.compile`. It shows with the backend `eager`.")
    assert not diagnosis.numerics.expected
    assert diagnosis.numerics.compiled_error > 1000 * diagnosis.numerics.eager_error


def test_an_error_of_aot_autograd_has_its_frame(investigate):
    script = """
x = torch.ones(2, requires_grad=True)
y = torch.compile(lambda x: x.sin().sum(), backend="aot_eager")(x)
torch.autograd.grad(y, x, create_graph=True)[0].sum().backward()
"""
    said = quoted("RuntimeError: torch.compile with aot_autograd does not currently support double backward")
    diagnosis = investigate(script, said).diagnosis
    assert diagnosis.layer == "aot_autograd"
    assert diagnosis.frame.startswith("torch/_functorch/")


def test_dynamic_shapes_matter_if_static_ones_cure_it(investigate):
    script = """
from torch.fx.experimental.symbolic_shapes import has_static_value
def f(x):
    return x + (0 if has_static_value(x.shape[0]) else 1)
torch.testing.assert_close(torch.compile(f, backend="eager", dynamic=True)(torch.ones(3)), f(torch.ones(3)))
"""
    assert list(wording.triggers(investigate(script, quoted(NOT_CLOSE)).diagnosis)) == [
        "It passes with `dynamic=False`."
    ]


@pytest.mark.parametrize(
    ("call", "error", "layer"),
    [
        ("torch.jit.script(Model())", "RuntimeError: Tried to set nonexistent attribute: last", "torchscript"),
        ("torch.fx.symbolic_trace(Model())", "TraceError: symbolically traced variables cannot be used", "fx"),
        ("torch.export.export(Model(), (torch.ones(1),))", "GuardOnDataDependentSymNode: Could not guard on", "export"),
    ],
)
def test_the_other_tools_are_layers_too(investigate, call, error, layer):
    model = "class Model(torch.nn.Module):\n def forward(self, x):\n  self.last = 1\n  return x if x > 0 else -x"
    assert investigate(f"{model}\n{call}", quoted(error)).diagnosis.layer == layer


@pytest.mark.slow
@pytest.mark.parametrize(
    ("planted", "layer", "subsystem", "operator"),
    [(IN_INDUCTOR, "inductor", "lowerings", "cos"), (IN_DECOMPOSITION, "decomposition", "decomposition", "hardswish")],
    ids=["lowering", "decomposition"],
)
def test_the_bisector_names_the_planted_operator(investigate, planted, layer, subsystem, operator):
    diagnosis = investigate(planted + COMPARED.format(""), quoted(NOT_CLOSE)).diagnosis
    assert (diagnosis.layer, diagnosis.subsystem, diagnosis.operator) == (layer, subsystem, operator)


@pytest.mark.slow
def test_other_random_numbers_are_probably_expected(investigate):
    script = """
def f(x):
    torch.manual_seed(0)
    return x + torch.rand(8)
torch.testing.assert_close(torch.compile(f)(torch.ones(8)), f(torch.ones(8)))
"""
    numerics = investigate(script, quoted(NOT_CLOSE)).diagnosis.numerics
    assert (numerics.expected, numerics.cause) == (True, "random_numbers")


@pytest.mark.parametrize(("expected", "began"), [("It should be 0.4375.", "2.13.0"), ("", None)])
def test_an_older_release_that_prints_what_the_report_expects_is_the_last_good_one(investigate, expected, began):
    script = "print('mean', 0.9375 if hasattr(torch.nn.functional, 'scaled_mm') else 0.4375)"
    finding = investigate(script, f"It prints:\n{quoted('mean 0.9375')}\n{expected}", slice(-2, None))
    assert finding.span.introduced_in == began
    assert wording.since(finding).startswith("A regression: it passes on 2.8.0" if began else "It shows from 2.13.0")
