"""The reducer on plain Python of our own, with an oracle that runs it in this process."""

import ast
import contextlib
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import libcst as cst
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minimize import order, tidy
from minimize.edits import apply
from minimize.judge import Budget
from minimize.oracle import CheckResult
from minimize.passes.classes import dissolve_classes
from minimize.passes.model import skip_wrappers
from minimize.passes.tensors import isolate_failure
from minimize.passes.variables import inline_stray_self
from minimize.reducer import Options, reduce
from minimize.schedule import Limits, Stop
from minimize.script import ParsedScript
from minimize.values import Tensor, Trace
from tests.pipeline.sweep.sweeper import wait_for

PROGRAM = """\
import logging
import math

log = logging.getLogger("shapes")


class Scaler:
    def __init__(self, factor, verbose=False):
        self.factor = factor
        self.verbose = verbose

    def describe(self):
        return f"scales by {self.factor}"

    def apply(self, value):
        if self.verbose:
            log.info("applying")
        return math.sqrt(value * self.factor)


def main():
    scaler = Scaler(-1)
    results = []
    for value in [640, 480]:
        results.append(scaler.apply(value))
    print(results)


if __name__ == "__main__":
    main()
"""


@dataclass
class Raises:
    kind: type
    asked: list = field(default_factory=list)
    errors: list = field(default_factory=list)
    checks = 1

    def admits(self, script):
        return True

    def check(self, script, index):
        self.asked.append(script)
        try:
            exec(script, {"__name__": "__main__", "print": lambda *_: None})
        except Exception as error:  # noqa: BLE001 (a candidate may raise anything)
            self.errors.append(type(error))
            return CheckResult(type(error) is self.kind)
        return CheckResult(False)

    def observe(self, script):
        return subprocess.run([sys.executable, "-S", "-c", script], capture_output=True, text=True).stdout


def reduced(script, oracle, workers=1, runs=2000, **options):
    with ThreadPoolExecutor(workers) as pool, contextlib.redirect_stderr(io.StringIO()):
        return reduce(script, oracle, pool, Options(Budget(runs, 600), 4, workers=workers, **options))


def test_a_program_comes_down_to_its_failing_call():
    result = reduced(PROGRAM, Raises(ValueError))
    assert (result.script, result.stop) == ("import math\nmath.sqrt(-4)\n", Stop.EXHAUSTED)


def test_no_text_is_run_twice_and_none_with_an_undefined_name():
    reduced(PROGRAM, oracle := Raises(ValueError))
    assert len(set(oracle.asked)) == len(oracle.asked)
    assert NameError not in oracle.errors


@pytest.mark.parametrize("runs", [2000, 8], ids=["to the end", "within a budget"])
def test_the_number_of_workers_changes_nothing(runs):
    one, five = (reduced(PROGRAM, Raises(ValueError), workers, runs, speculate=True) for workers in (1, 5))
    assert one.history == five.history


def test_idle_workers_start_on_later_stages():
    class Slow(Raises):
        def check(self, script, index):
            if not self.asked:  # the first run ends only once two that depend on its answer have begun
                self.asked.append(script)
                wait_for(lambda: len(self.asked) > 2)
            return super().check(script, index)

    assert reduced(PROGRAM, Slow(ValueError), 2, speculate=True).script == "import math\nmath.sqrt(-4)\n"


def test_a_stage_that_slips_past_a_later_check_is_done_again_with_care():
    class Controlled(Raises):
        checks = 2

        def check(self, script, index):
            return CheckResult("factor" in script) if index else super().check(script, index)

    result = reduced(PROGRAM, Controlled(ValueError), first_checks=1)
    assert all("factor" in each for each in result.history)
    assert len(result.script) < len(PROGRAM) / 2


def test_the_failing_operation_is_tried_alone_although_a_cleanup_ran_after_it():
    script = "import torch\nx = torch.ones(3)\ntry:\n    x.add_(torch.dot(x, x[1:]))\nfinally:\n    print('done')\n"

    def trace(parsed):
        sizes = {"x": (3,), "x[1:]": (2,)}
        codes = {parsed.number(node): parsed.code(node) for node in parsed.find(cst.BaseExpression)}
        values = {number: [Tensor(sizes[code], "float32")] for number, code in codes.items() if code in sizes}
        return Trace(values, tuple(map(parsed.number, parsed.statements)))

    first = tidy.normalize(apply(script, next(isolate_failure(ParsedScript(script, trace)))))
    assert first == "import torch\nx = torch.randn(3)\nx_2 = torch.randn(2)\ntorch.dot(x, x_2)\n"


def test_a_chain_of_modules_that_each_only_call_the_next_gives_way_to_the_innermost():
    links = [
        ("size, name='cell'", "self.name = name; self.inner = Innermost(size)", "out = self.inner(x); return out"),
        ("size", "twice = size * 2; self.inner = Link0(twice)", "return self.inner(x=x)"),
        ("*given, **named", "self.inner = Link1(*given, **named)", "x = self.inner(x); return x"),
        ("inner", "self.inner = inner", "return self.inner(x)"),
    ]
    script = "class Innermost:\n def __init__(self, size):\n  self.size = size\n def __call__(self, x):\n  return x\n"
    for number, (parameters, making, calling) in enumerate(links):
        script += f"class Link{number}:\n def __init__(self, {parameters}):\n  {making}\n"
        script += f" def __call__(self, x):\n  {calling}\n"
    text = tidy.normalize(f"{script}model = Link3(Link2(4))\nassert model(1) == 1\n")
    while edit := next(skip_wrappers(ParsedScript(text)), None):
        text = tidy.normalize(apply(text, edit))
    assert text.count("class ") == 1
    exec(text, names := {})
    assert (type(names["model"]).__name__, names["model"].size) == ("Innermost", 8)


def test_a_class_with_two_instances_is_dissolved():
    script = (
        "import math\nclass Side:\n    def __init__(self, offset):\n        self.offset = offset\n"
        "    def at(self, x):\n        return x - self.offset\n"
        "left = Side(1)\nright = Side(3)\nmath.sqrt(right.at(5) - left.at(5))\n"
    )
    [edit] = dissolve_classes(ParsedScript(script))
    flat = tidy.normalize(apply(script, edit))
    assert "class" not in flat and "math.sqrt(right_at(5) - left_at(5))" in flat
    assert Raises(ValueError).check(flat, 0).holds


@pytest.mark.parametrize("imported", ["floor, sqrt, ceil", "(\n    sqrt,\n    ceil,\n)", "ceil, floor, sqrt"])
def test_an_unused_name_leaves_an_import_wherever_it_stands(imported):
    assert reduced(f"from math import {imported}\nsqrt(-1)\n", Raises(ValueError)).script == (
        "from math import sqrt\nsqrt(-1)\n"
    )


def test_a_search_that_stops_early_leaves_nothing_pointless():
    script = (
        "import math\nclass Root:\n    options = ('exact',)\n    kind: int\n"
        "def check(self, label):\n    math.sqrt(-len(Root.__annotations__))\n    print(label)\n"
        "check(None, 'first')\n"
    )
    small = reduced(script, Raises(ValueError), limits=Limits(1, 20, 2)).script
    assert not any(word in small for word in ("exact", "label", "first"))


def test_no_self_is_left_outside_a_class():
    script = "import unittest\ndef test(self):\n    a = [1]\n    self.assertIn(2, a)\ntest(unittest.TestCase())\n"
    [edit] = inline_stray_self(
        ParsedScript(flat := "import unittest\nself = unittest.TestCase()\na = 1\nself.fail(a)\n")
    )
    assert tidy.normalize(apply(flat, edit)) == "import unittest\na = 1\nunittest.TestCase().fail(a)\n"
    assert not list(inline_stray_self(ParsedScript(script)))


def test_the_layout_orders_imports_and_unfolds_long_text():
    text = tidy.normalize(f"import torch\nimport io\nassert all(x for x in {'a long line' * 6 + chr(10) + 'end'!r})\n")
    laid_out = tidy.formatted(text)
    assert laid_out.startswith("import io\n\nimport torch\n") and '\nend"""' in laid_out and "((" not in laid_out


@given(st.text("a \n\\\"'é\t", min_size=60))
@settings(max_examples=10)
def test_the_layout_keeps_the_value_of_a_string(value):
    assert ast.literal_eval(tidy.formatted(f"[{value!r}]\n")) == [value]


def test_a_budget_ends_the_search_with_the_best_so_far():
    result = reduced(PROGRAM, Raises(ValueError), runs=3)
    assert result.stop == Stop.BUDGET and len(result.script) < len(PROGRAM)
    assert Raises(ValueError).check(result.script, 0).holds


def test_a_script_that_is_small_already_costs_no_run():
    result = reduced("import math\nvalue = -1\nmath.sqrt(value)\n", Raises(ValueError), limits=Limits(8, 20, 2))
    assert (result.stop, result.runs) == (Stop.MINIMAL, 0)


@pytest.mark.parametrize(("base", "size"), [("torch.Tensor", 2), ("Other", 4)])
def test_what_a_tensor_subclass_must_define_does_not_count(base, size):
    script = f"import torch\n\nclass Mine({base}):\n    def __torch_function__(*given):\n        return 1\nMine()\n"
    assert order.size(script) == size


STATEMENTS = st.sampled_from(
    [
        "a = b + 1",
        "b = [a, 2][0] * 3",
        "for turn in range(2):\n    a += turn",
        "if a > 2:\n    b = a\nelse:\n    a = 7",
        "def twice(value, by=2):\n    return value * by\na = twice(b)",
        "class Box:\n    def __init__(self, item):\n        self.item = item\nb = Box(a).item",
        "try:\n    a = int('x')\nexcept ValueError:\n    b = 5",
        "a, b = b, a",
        "b = sum(each for each in (a, b))",
    ]
)


@settings(max_examples=15)
@given(st.lists(STATEMENTS, max_size=5))
def test_every_step_is_simpler_and_keeps_the_bug(statements):
    script = "\n".join(["a = 1", "b = 2", *statements, "divmod(a + b, 0)", ""])
    history = reduced(script, Raises(ZeroDivisionError)).history
    assert all(Raises(ZeroDivisionError).check(each, 0).holds for each in history)
    steps = [order.complexity(each) for each in history[1:]]
    assert steps == sorted(set(steps), reverse=True)
    assert order.size(history[-1]) <= 2


def test_a_function_that_ignores_its_arguments_is_inlined_whatever_they_are():
    script = "import math\ndef root(*given, **named):\n    return math.sqrt(-1)\nroot(4)\n"
    assert reduced(script, Raises(ValueError)).script == "import math\nmath.sqrt(-1)\n"
