from pipeline.scripts import checks
from store.repros import Repro

SCRIPT = Repro.of("import torch\nprint('a', 1)\nprint('b', 1)\n", "")


def test_only_the_first_wrong_line_and_its_right_one_need_stay():
    both = checks.assert_output(SCRIPT, ["a 1", "b 1"], ["a 2", "b 2"]).script
    assert checks.with_one_line_checked(both) == checks.assert_output(SCRIPT, ["a 1"], ["a 2"]).script


def test_all_lines_stay_if_nothing_says_which_is_wrong():
    for right in ([], ["a 2"]):
        script = checks.assert_output(SCRIPT, ["a 1", "b 1"], right).script
        assert checks.with_one_line_checked(script) == script
