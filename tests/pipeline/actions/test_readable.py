import pytest

from pipeline.actions.readable import readable
from pipeline.scripts import checks, comparisons
from store.observations import Raised
from store.repros import Repro

PRINTS = Repro.of("import sys\nimport torch\n\n# Gives 3.\nprint(torch.ones(2).sum(), file=sys.stdout)\n")
COMPILES = Repro.of("import torch\n\nfast = torch.compile(abs)\nfor size in (1, 2):\n    fast(torch.ones(size))\n")


def lines(script):
    return [line for line in script.split("\n") if line]


@pytest.mark.parametrize(
    ("checked", "mark"),
    [
        (checks.assert_output(PRINTS, "tensor(3.)", "tensor(2.)"), checks.WRONG_OUTPUT),
        (checks.assert_no_warning(PRINTS, Raised("UserWarning", "old")), checks.WARNING),
    ],
)
def test_what_records_output_is_taken_out_again(checked, mark):
    assert sorted(lines(readable(checked.script, mark))) == sorted(lines(PRINTS.script))


def test_a_minimized_script_loses_its_capture_of_output_too():
    script = (
        "import io\nimport sys\nsys.stdout = captured_output = io.StringIO()\nprint(3)\nsys.stdout = sys.__stdout__\n"
        "assert '3' not in captured_output.getvalue(), 'wrong output, as reported'\n"
    )
    assert readable(script, checks.WRONG_OUTPUT) == "print(3)\n"


def test_our_comparison_gives_way_to_printing_both_sides():
    script = readable(comparisons.assert_compiled_matches_eager(COMPILES).script, comparisons.WRONG_RESULT)
    assert lines(script) == [
        *lines(COMPILES.script),
        '    print(fast(torch.ones(size)), "should be", abs(torch.ones(size)))',
    ]


def test_a_reporters_own_function_of_the_same_name_stays():
    script = "def assert_same(a, b):\n    assert a == b\n\nassert_same(1, 2)\n"
    assert readable(script, comparisons.WRONG_RESULT) == script
