import time

import pytest

from pipeline.scripts import source
from pipeline.scripts.safety import review


def repairs(candidate):
    return [repair.name for repair in candidate.repro.repairs]


@pytest.mark.parametrize(
    ("posted", "line"),
    [
        ("v = pt.zeros(2)", "import torch as pt"),
        ("layer = T.nn.Linear(2, 2)", "import torch as T"),
        ("t.tensor([1]).sum()", "import torch as t"),
        ("layer = N.Conv2d(1, 1, 1)", "import torch.nn as N"),
        ("fn.one_hot(torch.arange(2))", "import torch.nn.functional as fn"),
        ("v = torch.relu(randn(2))", "from torch import randn"),
        ("net = Sequential(ReLU())", "from torch.nn import ReLU"),
        ("net = torchvision.models.vgg11()", "import torchvision"),
        ("try:\n    torch.tensor(np.ones(2))\nexcept:\n    pass", "import numpy as np"),
        ("import torch\n%timeit -n 10 torch.ones(2)", "torch.ones(2)"),
        ("%env A=b\nimport torch\ntorch.ones(2)", "os.environ['A'] = 'b'"),
        ("import torch\nif True:\n    !ls\n    torch.ones(2)", "    torch.ones(2)"),
        ("import torch\nprint torch.ones(2)", "print(torch.ones(2))"),
        ("import torch\ntorch.ones(2).cuda(async=True)", "torch.ones(2).cuda(non_blocking=True)"),
        ("import torch\nfor _ in 1, 2:\n    ....\ntorch.ones(2)", "    ..."),
        ("import torch\ntorch.ones(1).neg()\n# tensor([1.])", "print(torch.ones(1).neg())"),
        (
            "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import torch\\ntorch.eye(2)'])",
            "torch.eye(2)",
        ),
        ("my file, bug.py\nimport torch\ntorch.ones(2)", "torch.ones(2)"),
        ("<code>v = torch.ones(2) &lt; 1</code>", "v = torch.ones(2) < 1"),
        ("import torch\ntorch.ones(int(input('size? ')))", "torch.ones(int(1))"),
        ("import torch\ninput('go on')\ntorch.ones(2)", '""'),
        ("import torch\n@torch.compile\ndef f():\n    breakpoint()\nf()", "    breakpoint()"),
        ("import torch\ninput = torch.nn.ReLU()\ninput(torch.ones(2))", "input(torch.ones(2))"),
        ("@skipIfRocm\n@dtypes(torch.half)\ndef test_a(self, dtype):\n    torch.ones(1)", "test_a(None, torch.half)"),
        ("@onlyCUDA\ndef test_a(self, device):\n    torch.ones(1, device=device)", 'test_a(None, "cuda")'),
        ("def test_a(self):\n    self.checkScript(torch.relu, (torch.ones(1),))", "test_a(JitTestCase())"),
        ("self.checkModule(nn.ReLU(), (torch.ones(1),))\nr = 1", "self = JitTestCase()"),
    ],
)
def test_reading_makes_a_script_complete(read, posted, line):
    candidate = read(posted)[0]
    assert line in candidate.repro.script.split("\n")
    assert not candidate.undefined and not candidate.idle


@pytest.mark.parametrize(
    "posted",
    [
        "r = torch.relu(t.float())",
        "r = torch.add(t, t.ones)",
        "import torch\nr = tf.ones(2)",
        "import torch\nr = lib.ones(2) + lib.array([1])",
        "import torch\nr = torch.relu(zeros)",
    ],
)
def test_a_name_that_may_be_something_else_is_not_imported(read, posted):
    assert len(read(posted)[0].undefined) == 1


@pytest.mark.parametrize("child", ["f'import torch; torch.eye({size})'", "'import torch; torch.eye(1)' + more"])
def test_a_child_whose_program_is_put_together_stays_a_child(read, child):
    posted = f"import subprocess, sys, torch\nsize, more = 1, ''\nsubprocess.run([sys.executable, '-c', {child}])"
    assert "lift_child" not in repairs(read(posted)[0])


PARSER = """
    import argparse, torch
    parser = argparse.ArgumentParser()
    parser.add_argument("--fast", action="store_true")
    {}
    torch.ones(2)
"""


@pytest.mark.parametrize(
    ("option", "commands", "arguments"),
    [
        ("", [], None),
        ("", ["python bug.py --fast"], ["--fast"]),
        ("", ["python other.py --slow"], None),
        ("parser.add_argument('--n')", ["python bug.py --n 1", "python bug.py --n 2"], None),
        ("parser.add_argument('size', type=int)", [], ["1"]),
        ("parser.add_argument('--mode', required=True, choices=['a', 'b'])", [], ["--mode", "a"]),
    ],
)
def test_argparse_gets_the_posted_command_line_or_the_least_that_it_needs(read, option, commands, arguments):
    script = read(PARSER.format(option), *commands)[0].repro.script
    assert f"sys.argv[1:] = {arguments}" in script if arguments else "sys.argv" not in script


def test_lines_from_a_test_class_compare_tensors_without_torchs_test_suite(read, run):
    checks = """
        one = torch.ones(2)
        self.assertEqual(one, one + 1e-7)
        self.assertEqual({"a": (one, 1.0, "b", None)}, {"a": [one, 1, "b", None]})
        self.assertEqual(one, [1, 1])
        self.assertEqual(one[:1], 1)
        self.assertEqual(one.shape, (2,))
        self.assertEqual(one, one + 0.1, atol=0.2, rtol=0)
        self.assertNotEqual(one, one.double())
        self.assertNotEqual(one.long()[0], 1.5)
        print("so far so good")
        self.assertEqual(one, one * 2)
    """
    [candidate] = read(checks)
    assert "_internal" not in candidate.repro.script and not review(candidate.repro.script)
    result = run(candidate.repro)
    assert (result.stdout, result.errors[0].type) == ("so far so good\n", "AssertionError")


def test_an_excerpt_of_a_method_is_no_test(read):
    assert read("out = torch.relu(self.conv(self.first))") == []


@pytest.mark.parametrize(
    "posted",
    [
        "def twice(v):\n    return torch.cat([v, v])",
        "def first(items: List[int]):\n    return items[0]",
        "class Net(nn.Module):\n    def forward(self, v):\n        return v",
    ],
)
def test_a_definition_alone_is_an_idle_candidate(read, posted):
    assert [candidate.idle for candidate in read(posted)] == [True]


@pytest.mark.parametrize(
    "posted", ["def f(v):\n    return unknown(v)", "def forward(self, v):\n    return self.conv(v)", "r = torch.f(cfg)"]
)
def test_a_fragment_that_no_guess_could_complete_is_no_candidate(read, posted):
    assert read(posted) == []


def test_parts_of_scripts_come_after_whole_ones(read):
    found = read("def g(v):\n    return torch.relu(v)", "r = torch.relu(x)", comments=["import torch\ntorch.ones(2)"])
    assert [(one.idle, one.undefined) for one in found] == [(False, ()), (True, ()), (False, ("x",))]


def test_a_script_that_a_commenter_repeats_stays_the_reporters(read):
    [found] = read("import torch\ntorch.ones(2)", comments=[">>> import torch\n>>> torch.ones(2)"])
    assert found.by_reporter


def test_a_definition_that_a_script_takes_in_is_no_candidate_of_its_own(read):
    assert len(read("def g(v):\n    return torch.relu(v)", "r = g(torch.ones(2))")) == 1


def test_the_last_step_comes_before_the_step_that_only_prepares_it(read):
    first = read("First:", "v = pt.ones(2)", "Then:", "pt.sort(v, dim=3)\npt.zeros(1)")[0]
    assert repairs(first) == ["join_blocks", "add_imports"] and not first.undefined


def test_a_definition_is_joined_without_the_rest_of_its_line(read):
    scripts = [one.repro.script for one in read("import torch; v = torch.ones(2); v.fails()", "torch.sort(v)")]
    assert "import torch\nv = torch.ones(2)\n\ntorch.sort(v)\n" in scripts


TYPED = """
    >>> import torch
    >>> v = torch.ones(2)
    >>> v.view(3,
    ...        1)
    Traceback (most recent call last):
    RuntimeError: no such shape
    >>> v.sum(
    SyntaxError: never closed
    >>> v + 1
    tensor([2., 2.])
    >>> v[5]
    IndexError: too far
"""


def test_each_input_at_a_prompt_stays_paired_with_its_output(read):
    [candidate] = read(TYPED)
    assert [output for _, output in candidate.transcript] == [
        "",
        "",
        "Traceback (most recent call last):\nRuntimeError: no such shape",
        "tensor([2., 2.])",
        "IndexError: too far",
    ]
    script = candidate.repro.script
    statements = {source.code_of(script, statement) for statement in source.simple_statements(script)}
    assert {statement for statement, _ in candidate.transcript[1:]} <= statements


def test_an_input_that_raised_does_not_stop_the_later_ones(read, run):
    result = run(read(TYPED)[0].repro)
    assert result.stdout.startswith("RuntimeError: shape") and "tensor([2., 2.])" in result.stdout
    assert result.errors[0].type == "IndexError"


def test_a_notebook_cell_shows_its_last_expression(read):
    [candidate] = read("In [1]: v = torch.ones(1)\n   ...: v * 2\nOut[1]: tensor([2.])\nIn [2]: %timeit v + 1\n3 us")
    assert candidate.transcript == (("print(repr(v * 2))", "tensor([2.])"), ("v + 1", ""))


def test_blocks_that_all_need_each_other_are_read_in_bounded_time(read):
    def block(number):
        return "import torch\n" + "".join(
            f"v{number}_{n} = f(v{number - 1}_{n}, v{number + 1}_{n})\n" for n in range(95)
        )

    started = time.process_time()
    read(*map(block, range(24)))
    assert time.process_time() - started < 3
