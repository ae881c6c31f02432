"""Scripts that judge their own result by an exit status or a printed word."""

import pytest

from pipeline.scripts import judging
from store.repros import Repro


@pytest.mark.parametrize(
    ("script", "asserted"),
    [
        (
            "if a != b:\n    print('bad')\n    sys.exit(1)\nprint('good')\n",
            "    raise AssertionError('it exits with 1')",
        ),
        ("if a != b: raise SystemExit('off')\n", "    raise AssertionError('it exits with off')"),
        ("if __name__ == '__main__':\n    sys.exit(main())\n", "    status = main()"),
        ("def main():\n    work()\n    exit(wrong)\nmain()\n", "    status = wrong"),
    ],
)
def test_an_exit_after_the_work_becomes_an_assertion(script, asserted):
    lines = judging.assert_exit_status(Repro.of(script)).script.replace('"', "'").split("\n")
    assert asserted in lines


@pytest.mark.parametrize(
    "script",
    [
        "if not ready():\n    sys.exit(1)\nwork()\n",
        "try:\n    work()\nexcept ImportError:\n    sys.exit(2)\n",
        "work()\nsys.exit(0)\n",
    ],
)
def test_a_guard_or_a_plain_end_is_no_check(script):
    assert not judging.assert_exit_status(Repro.of(script)).repairs


@pytest.mark.parametrize(
    ("script", "line", "is_check"),
    [
        ("print(torch.allclose(a, b))", 1, True),
        ("same = a.sum() == 3\nprint('OK' if same else 'BAD')", 2, True),
        ("if out.isnan().any():\n    print('BUG')\nelse:\n    print('fine')", 2, True),
        ("if out.isnan().any():\n    print('BUG')", 2, False),
        ("print(hasattr(torch, 'accelerator'))", 1, False),
        ("print('mkl' in config)", 1, False),
    ],
)
def test_a_check_prints_what_a_comparison_of_values_gave(script, line, is_check):
    assert judging.prints_a_check(script, line) == is_check
