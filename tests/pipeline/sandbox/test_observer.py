"""What a run records without being told what to look for, and that recording it changes nothing."""

import pytest

from pipeline.sandbox.jobs import Job
from store.observations import Difference
from store.runs import Mode

# A function that does otherwise when it is traced, which stands for a compiler's bug.
TRACED = """\
import torch
def f(x):
    if torch.jit.is_tracing():
        return {}
    return {}
x = torch.arange(4.0).view(2, 2).requires_grad_({})
torch.jit.trace(f, x.detach().clone(), check_trace=False)(x)
# Gradients are compared only in a script that has .backward(
"""


@pytest.fixture
def observe(sandbox, current):
    return lambda script, mode=Mode.WARM: sandbox.run(Job(script, current, mode, observing=True))


@pytest.mark.parametrize(
    ("traced", "eager", "difference"),
    [
        ("x * 2", "x + x", Difference.NONE),
        ("x + 1e-7", "x + 0", Difference.ROUNDING),
        ("x + torch.rand(2)", "x + torch.rand(3)[1:]", Difference.RANDOM_NUMBERS),
        ("x + 0", "(x + 2**23 + 0.4) - 2**23 - 0.4", Difference.ROUNDING),
        ("(x + 1).to_sparse_csr()", "(x + 2).to_sparse_csr()", Difference.VALUES),
        ("x.long() + 2**60", "x.long() + 2**60 + 1", Difference.VALUES),
        ("x.new_empty(2).fill_(1)", "x.new_empty(2).fill_(2)", Difference.UNKNOWN),
        ("x.new_empty(2).fill_(1)", "x.new_ones(2)", Difference.NONE),
        ("x.new_zeros(1).expand(5_000_000)", "x.new_ones(1).expand(5_000_000)", Difference.UNKNOWN),
        ("x + 1", "x + 2", Difference.VALUES),
        ("x.double()", "x.clone()", Difference.DTYPE),
        ("x.flatten()", "x", Difference.SHAPE),
        ("x.t().contiguous().t()", "x.clone()", Difference.STRIDES),
        ("x.clone()", "x", Difference.ALIASING),
        ("x + 1", "x.add_(1).clone()", Difference.INPUTS),
        ("x.detach() + x * 0", "x * 1", Difference.GRADIENTS),
        ("x + 0", "x.view(3)", Difference.ONLY_EAGER_RAISED),
    ],
)
def test_a_call_is_compared_with_its_eager_twin(observe, traced, eager, difference):
    run = observe(TRACED.format(traced, eager, difference == Difference.GRADIENTS))
    assert [(twin.line, twin.difference) for twin in run.observed.twins] == [(7, difference)], run.stderr


def test_the_ragged_dimension_of_a_nested_tensor_is_no_difference(observe):
    run = observe(
        "import torch\n"
        "nest = torch.compile(lambda *parts: torch.nested.nested_tensor_from_jagged(*parts) * 2, backend='eager')\n"
        "for ends in [0, 1, 4], [0, 3, 4]:\n    nest(torch.ones(4, 2), torch.tensor(ends))\n"
    )
    assert {twin.difference for twin in run.observed.twins} == {Difference.UNKNOWN}, run.stderr


def test_everything_compiled_scripted_traced_or_exported_has_a_twin(observe):
    run = observe(
        "import torch\nx, layer = torch.ones(2), torch.nn.Linear(2, 2)\n"
        "@torch.jit.script\ndef scripted(x):\n    return x + 1\n"
        "@torch.compile(backend='eager')\ndef compiled(x):\n    return x + 1\n"
        "exported = torch.export.export(layer, (x,)).module()\n"
        "modules = torch.compile(layer, backend='eager'), torch.fx.symbolic_trace(layer)\n"
        "for call in scripted, compiled, exported, *modules:\n"
        "    call(x)\n"
        "compiled(None)\n"
    )
    assert [twin.difference for twin in run.observed.twins] == [Difference.NONE] * 5 + [Difference.BOTH_RAISED]


@pytest.mark.parametrize("mode", Mode)
def test_observing_calls_nothing_twice_and_draws_no_numbers(observe, sandbox, current, mode):
    script = (
        "import torch\ncalls = []\ndef f(x):\n    calls.append(1)\n    return x.add_(torch.rand(1))\n"
        "x = torch.zeros(1)\ntorch.jit.trace(f, x, check_trace=False)(x)\nprint(calls, x, torch.rand(1))\n"
    )
    observed = observe(script, mode)
    assert observed.observed.twins and observed.stdout == sandbox.run(Job(script, current, mode)).stdout


def test_a_compiler_sees_the_code_that_the_author_wrote(observe):
    run = observe(
        "import torch\ndef helper(x):\n    return x.sin()\ndef f(x):\n    return helper(x) + 1\n"
        "def main():\n    helper(torch.ones(1))\n"
        "    torch.compile(f, backend='eager', fullgraph=True)(torch.ones(2))\nmain()\n"
    )
    assert run.succeeded and not run.observed.graph_breaks
    assert {statement.line for statement in run.observed.statements} == {1, 2, 4, 6, 7, 8, 9}


def test_a_function_that_is_fetched_by_its_name_may_be_compiled(observe):
    run = observe(
        "import torch\ndef case(x):\n    return x.sin()\n"
        "torch.compile(globals()['case'], backend='eager', fullgraph=True)(torch.ones(2))\n"
    )
    assert run.succeeded, run.stderr


HARNESSES = """\
import functools, torch
traced = torch.jit.trace(lambda x: x + 1, torch.ones(1))
x = torch.ones(1)
(lambda: x.neg(), lambda: traced(x))[1]()
def passed_around(x, *, scale=2):
    return traced(x * scale)
[case(x) for case in [passed_around]]
class Base:
    def check(self):
        return traced(x)
class Suite(Base):
    def check(self):
        return super().check(), traced(x)
Suite().check()
@torch.no_grad()
def without_gradients():
    return traced(x)
without_gradients()
def reported(case):
    @functools.wraps(case)
    def wrapper():
        try:
            case()
        except RuntimeError:
            pass
    return wrapper
@reported
def decorated():
    traced(x).view(5)
decorated()
"""


def test_lambdas_methods_and_decorated_functions_are_watched(observe):
    run = observe(HARNESSES)
    assert [twin.line for twin in run.observed.twins] == [4, 6, 10, 13, 17, 29], run.stderr
    assert [[frame.line for frame in chain[0].frames] for chain in run.observed.caught] == [[23, 29]]
    assert [
        (run.observed.statement_at(line).ended, run.observed.statement_at(line).swallowed) for line in (23, 30)
    ] == [
        (0, 0),
        (1, 1),
    ]


def test_what_a_compiled_function_catches_is_its_own_business(observe):
    run = observe(
        "import torch\ndef helper(x):\n    try:\n        return x + {}['a']\n    except Exception:\n        return x\n"
        "for f in [lambda x: helper(x)]:\n    f(torch.ones(1))\n    torch.compile(f, backend='eager')(torch.ones(1))\n"
    )
    assert run.succeeded and not run.observed.caught
    assert {statement.line for statement in run.observed.statements} == {1, 2, 7, 8, 9}


def test_a_change_to_a_list_that_was_passed_in_is_compared(observe):
    run = observe(
        "from typing import List\nimport torch\ndef f(sizes: List[int]):\n    sizes.append(2)\n"
        "torch.jit.script(f)([1])\n"
    )
    assert [twin.difference for twin in run.observed.twins] == [Difference.INPUTS], run.stderr


def test_errors_are_recorded_wherever_they_are_swallowed(observe):
    run = observe(
        "import contextlib, threading, unittest, torch\n"
        "with contextlib.suppress(RuntimeError):\n    torch.ones(2).view(3)\n"
        "def work():\n    torch.ones(2).view(4)\n"
        "thread = threading.Thread(target=work); thread.start(); thread.join()\n"
        "class Views(unittest.TestCase):\n    def test_view(self):\n        torch.ones(2).view(5)\n"
        "unittest.main(exit=False)\n"
        "torch.ones(2).view(6)\n"
    )
    assert [(chain[0].frames[-1].line, chain[0].message[8]) for chain in run.observed.caught] == [
        (3, "3"),
        (5, "4"),
        (9, "5"),
    ]
    assert run.errors[0].frames[-1].line == 11


def test_each_statement_says_how_often_it_ended_and_what_it_printed(observe):
    observed = observe("for word in 'ab':\n    print(word)\nraise SystemExit\nprint('never')\n").observed
    assert [(observed.statement_at(line).ended, observed.statement_at(line).printed) for line in (2, 4)] == [
        (2, "a\nb\n"),
        (0, ""),
    ]


def test_graph_breaks_and_recompiles_come_with_their_reasons(observe):
    observed = observe(
        "import torch\n@torch.compile(backend='eager')\ndef f(x, name):\n"
        "    x = x * len(name)\n    print()\n    return x\n"
        "f(torch.ones(1), 'a'), f(torch.ones(1), 'bb')\n"
    ).observed
    assert "print" in observed.graph_breaks[0] and "name" in observed.recompiles[0]


def test_recompiles_are_counted_once_each(observe):
    observed = observe(
        "import torch\nf = torch.compile(lambda x, name: x * len(name), backend='eager')\n"
        "for name in ('a', 'bb', 'ccc', 'dddd', 'a'):\n    f(torch.ones(1), name)\n"
    ).observed
    assert observed.times_recompiled == 3


def test_a_plain_run_is_another_run_and_records_nothing(observe, sandbox, current):
    plain = sandbox.run(Job("pass", current))
    assert plain.observed is None and plain.id != observe("pass").id


def test_calls_past_the_limit_are_unknown(observe):
    run = observe(
        "import torch\nf = torch.jit.trace(lambda x: x + 1, torch.ones(1))\nfor _ in range(9):\n    f(torch.ones(1))"
    )
    assert [twin.difference for twin in run.observed.twins] == [Difference.NONE] * 6 + [Difference.UNKNOWN]


def test_an_error_that_only_a_fork_raises_is_no_observation(observe):
    only_in_fork = "if os.getpid() != FIRST:\n        raise RuntimeError('cannot be used in a forked subprocess')"
    script = f"import os, torch\nFIRST = os.getpid()\ndef f(x):\n    {only_in_fork}\n    return x + 1\n"
    run = observe(f"{script}torch.jit.trace(f, torch.ones(1))(torch.ones(1))")
    assert [twin.difference for twin in run.observed.twins] == [Difference.UNKNOWN]
    run = observe("import sys\nif 'torch' in sys.modules:\n    raise RuntimeError('this does not survive a fork')")
    assert (run.succeeded, run.key.mode) == (True, Mode.COLD)


def test_a_run_does_not_name_the_folders_of_this_machine(observe, current):
    run = observe(
        "import torch, warnings\nprint(f'-I{torch.__file__}')\nwarnings.warn(torch.__file__)\nopen(torch.__path__[0])"
    )
    assert run.stdout.startswith("-I/env/lib/python3") and "'/env/lib/" in run.errors[0].message
    assert not any(folder in repr(run) for folder in current.folders)
